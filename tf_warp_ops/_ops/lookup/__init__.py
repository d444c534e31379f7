"""RAFT's correlation lookup, computed on demand or read from a stored volume."""
