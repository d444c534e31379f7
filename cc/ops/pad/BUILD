load("//build_deps:family.bzl", "op_family")

op_family(
    name = "pad",
    baseline_only = ["cpu/pad.cc"],
    deps = ["//cc/common/rounding"],
)
