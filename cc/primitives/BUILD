package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "headers",
    hdrs = ["primitives.h"],
    deps = [
        "//cc/core:plan_headers",
        "//cc/cpu:headers",
        "//cc/cuda:headers",
    ],
)

cc_library(
    name = "primitives",
    srcs = ["primitives.cc"],
    deps = [
        ":headers",
        "//cc/core:plan",
        "//cc/cpu",
        "//cc/cuda",
    ],
)
