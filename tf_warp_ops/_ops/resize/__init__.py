"""Resizing images and flows."""
