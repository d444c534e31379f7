"""Bazel calls this in every workspace. Nothing here is Java."""

def local_java_repository(**_kwargs):
    pass
