load("//build_deps:family.bzl", "op_family")

op_family(
    name = "stock",
    deps = [
        "//cc/common/rounding",
        "//cc/ops/pad",
        "//cc/ops/projection",
        "//cc/ops/resize",
    ],
)

cc_library(
    name = "register",
    srcs = ["register.cc"],
    visibility = ["//:__pkg__"],
    deps = ["//cc/runtime:register"],
    alwayslink = True,
)
