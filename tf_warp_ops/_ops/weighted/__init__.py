"""Weighted sampling, and the blocks made of it: deformable attention and convolution, RoIAlign and plane sweeps."""
