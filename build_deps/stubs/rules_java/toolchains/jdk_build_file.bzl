"""Bazel loads this in every workspace. Nothing here is Java."""

JDK_BUILD_TEMPLATE = ""
