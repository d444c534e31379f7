"""Cost volumes over a window of displacements."""
