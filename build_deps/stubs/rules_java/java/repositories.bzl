"""Bazel calls these in every workspace. Nothing here is Java."""

def rules_java_dependencies():
    pass

def rules_java_toolchains():
    pass
