load("@tensorflow//:config.bzl", "XLA")

cc_library(
    name = "xla",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    tags = [] if XLA else ["manual"],
    visibility = ["//:__pkg__"],
    deps = [
        "//cc/ops:headers",
        "@tensorflow//:xla",
    ],
    alwayslink = True,
)
