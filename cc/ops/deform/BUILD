load("//build_deps:family.bzl", "op_family")

op_family(
    name = "deform",
    deps = ["//cc/ops/weighted"],
)
