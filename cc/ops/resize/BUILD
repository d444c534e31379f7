load("//build_deps:family.bzl", "op_family")

op_family(
    name = "resize",
    deps = ["//cc/common/rounding"],
)
