"""Blur, and the measures that compare two images window by window."""
