package(default_visibility = ["//cc:__subpackages__"])

# It needs neither CUDA nor nvcc.
cc_library(
    name = "device",
    hdrs = ["device.h"],
)

cc_library(
    name = "cuda",
    hdrs = glob(["*.cuh"]),
    deps = [
        ":device",
        "//cc/common:headers",
    ],
)
