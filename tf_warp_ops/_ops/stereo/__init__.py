"""RAFT-Stereo's correlation along rows."""
