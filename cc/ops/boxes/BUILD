load("//build_deps:family.bzl", "op_family")

op_family(
    name = "boxes",
    deps = ["//cc/ops/weighted"],
)
