cc_library(
    name = "harness",
    testonly = True,
    hdrs = ["harness.h"],
    deps = ["//cc/primitives"],
)

cc_test(
    name = "buffer_pool",
    srcs = ["buffer_pool_test.cc"],
    deps = [":harness"],
)

cc_library(
    name = "sweep",
    testonly = True,
    srcs = [
        "random_cases.h",
        "sweep_test.cc",
    ],
    deps = [":harness"],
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
