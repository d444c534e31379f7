package(default_visibility = ["//cc:__subpackages__"])

# Arithmetic whose rounding matters, for the families that name this folder among their deps.
cc_library(
    name = "headers",
    hdrs = glob(["*.h", "*.cuh"]),
    deps = ["//cc/common:headers"],
)

alias(
    name = "rounding",
    actual = ":headers",
)
