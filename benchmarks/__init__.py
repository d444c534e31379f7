"""Timings of tf_warp_ops beside its peers: `python -m benchmarks --help`."""
