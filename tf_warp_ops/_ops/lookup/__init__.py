"""RAFT's correlation lookup, computed on demand."""
