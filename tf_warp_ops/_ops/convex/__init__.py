"""RAFT's convex upsampling."""
