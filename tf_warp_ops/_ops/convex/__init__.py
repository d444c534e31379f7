"""RAFT's learned upsampling, composed from `pad` and stock ops."""
