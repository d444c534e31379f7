load("//build_deps:cuda.bzl", "if_cuda")

cc_library(
    name = "harness",
    testonly = True,
    hdrs = [
        "harness.h",
        "random_cases.h",
    ],
    defines = if_cuda(["WARP_CUDA=1"]),
    visibility = ["//cc:__subpackages__"],
    deps = ["//cc/runtime:registry"] + if_cuda(["@cuda//:runtime"]),
)

cc_test(
    name = "buffer_pool",
    srcs = ["buffer_pool_test.cc"],
    deps = [":harness"],
)

cc_library(
    name = "sweep",
    testonly = True,
    srcs = ["sweep_test.cc"],
    deps = [
        ":harness",
        "//cc/ops:sweeps",
    ],
    alwayslink = True,
)

[cc_test(
    name = "sweep_" + isa,
    env = {"TF_WARP_OPS_CPU_ISA": isa},
    deps = [":sweep"],
) for isa in [
    "baseline",
    "avx2",
    "avx512",
]]
