"""The native C++ rules, under the names that Bazel's own toolchain files load."""

cc_library = native.cc_library
cc_toolchain = native.cc_toolchain
cc_toolchain_suite = native.cc_toolchain_suite
