load("//build_deps:cuda.bzl", "cuda_objects", "if_cuda")

package(default_visibility = ["//cc/primitives:__pkg__"])

cc_library(
    name = "headers",
    hdrs = [
        "device.h",
        "launchers.h",
    ],
    defines = if_cuda(["WARP_CUDA=1"]),
    deps = ["//cc/core"],
)

cuda_objects(
    name = "objects",
    srcs = if_cuda(glob(["*.cu"])),
    hdrs = glob(["*.cuh"]),
    deps = [":headers"],
)

cc_library(
    name = "cuda",
    srcs = if_cuda([":objects"]),
    linkstatic = True,
    deps = [":headers"] + if_cuda(["@cuda//:runtime"]),
)
