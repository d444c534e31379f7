package(default_visibility = ["//build_deps:sees_tensorflow"])

cc_library(
    name = "headers",
    hdrs = ["bridge.h"],
    deps = [
        "//cc/primitives:headers",
        "@tensorflow//:framework",
    ],
)

cc_library(
    name = "ops",
    srcs = [
        "bridge.cc",
        "warp_ops.cc",
    ],
    deps = [":headers"],
    alwayslink = True,
)

cc_library(
    name = "addons",
    srcs = ["addons_ops.cc"],
    deps = [
        ":headers",
        "//cc/kernels:headers",
    ],
    alwayslink = True,
)
