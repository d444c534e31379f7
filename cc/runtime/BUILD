package(default_visibility = ["//:__subpackages__"])

cc_library(
    name = "registry_headers",
    hdrs = [
        "op_builder.h",
        "registry.h",
    ],
    deps = [
        "//cc/common/cpu:headers",
        "//cc/common/cuda:device",
    ],
)

# In the library of kernels.
cc_library(
    name = "registry",
    srcs = ["registry.cc"],
    deps = [
        ":registry_headers",
        "//cc/common:plan",
        "//cc/common/cpu",
    ],
    alwayslink = True,
)

# The rest is in the thin libraries, which are built for each version of TensorFlow.

cc_library(
    name = "register",
    hdrs = ["register.h"],
)

cc_library(
    name = "llvm_stand_ins",
    hdrs = glob(["llvm_stand_ins/**/*.h"]),
    includes = ["llvm_stand_ins"],
)

cc_library(
    name = "bridge_headers",
    hdrs = [
        "bridge.h",
        "gpu.h",
    ],
    deps = [
        ":llvm_stand_ins",
        ":registry_headers",
        "@tensorflow//:framework",
    ],
)

cc_library(
    name = "op_kernel",
    srcs = [
        "bridge.cc",
        "host_pool.cc",
        "host_pool.h",
        "op_kernel.cc",
    ],
    deps = [
        ":bridge_headers",
        ":register",
    ],
    alwayslink = True,
)

cc_library(
    name = "xla",
    srcs = glob(["xla_*"]),
    deps = [
        ":bridge_headers",
        "@tensorflow//:xla",
    ],
    alwayslink = True,
)
