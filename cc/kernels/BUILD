package(default_visibility = ["//build_deps:sees_tensorflow"])

cc_library(
    name = "headers",
    hdrs = ["register.h"],
)

cc_library(
    name = "kernels",
    srcs = [
        "host_pool.cc",
        "host_pool.h",
        "kernels.cc",
    ],
    deps = [
        ":headers",
        "//cc/ops:headers",
    ],
    alwayslink = True,
)
