load("//build_deps:family.bzl", "op_family")

op_family(
    name = "addons",
    deps = [
        "//cc/ops/correlation",
        "//cc/ops/sampling",
    ],
)

cc_library(
    name = "register",
    srcs = ["register.cc"],
    visibility = ["//:__pkg__"],
    deps = ["//cc/runtime:register"],
    alwayslink = True,
)
