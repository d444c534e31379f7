load("//build_deps:cuda.bzl", "cuda_objects", "if_cuda")

package(default_visibility = ["//cc:__subpackages__"])

# It needs neither CUDA nor nvcc.
cc_library(
    name = "device",
    hdrs = ["device.h"],
    deps = ["//cc/common:headers"],
)

cc_library(
    name = "cuda",
    hdrs = glob(["*.cuh"]),
    deps = [":device"],
)

cuda_objects(
    name = "objects",
    srcs = if_cuda(glob(["*.cu"])),
    deps = [":cuda"],
)

cc_library(
    name = "runtime",
    srcs = if_cuda([":objects"]),
    linkstatic = True,
    deps = if_cuda(["@cuda//:runtime"]),
)
