load("//build_deps:family.bzl", "op_family")

op_family(
    name = "projection",
    deps = [
        "//cc/common/rounding",
        "//cc/ops/sampling",
    ],
)
