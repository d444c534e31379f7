cc_library(
    name = "sweep",
    testonly = True,
    srcs = [
        "harness.h",
        "random_cases.h",
        "sweep_test.cc",
    ],
    deps = ["//cc/primitives"],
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
