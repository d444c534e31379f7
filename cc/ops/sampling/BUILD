load("//build_deps:family.bzl", "op_family")

op_family(
    name = "sampling",
    deps = ["//cc/common/crowds"],
)
