"""RAFT-Stereo's correlation along rows, composed from stock ops."""
