load("@cuda//:config.bzl", "ARCHS", CUDA_VERSION = "VERSION")
load("@tensorflow//:config.bzl", "XLA", TENSORFLOW_VERSION = "VERSION")

LINK = [
    "-Wl,-z,defs",
    "-Wl,--strip-all",
]

# Every kernel, planner and op definition, and no symbol of TensorFlow's. libtensorflow_framework exports
# cuda* symbols that tensorflow-cpu lacks. The static runtime stays hidden, so ours never bind to those.
cc_binary(
    name = "libwarp_kernels.so",
    linkopts = LINK + [
        "-Wl,--exclude-libs,libcudart_static.a",
        "-Wl,-soname,libwarp_kernels.so",
    ],
    linkshared = True,
    deps = [
        "//cc/addons",
        "//cc/ops",
    ],
)

# The three thin libraries serve one minor version of TensorFlow. Each finds those that it calls by their
# names, since the loader opens them in this order.
cc_binary(
    name = "libwarp_ops.so",
    srcs = [":libwarp_kernels.so"],
    linkopts = LINK + ["-Wl,-soname,libwarp_ops.so"],
    linkshared = True,
    deps = ["//cc/runtime:op_kernel"],
)

cc_binary(
    name = "libwarp_addons.so",
    srcs = [":libwarp_ops.so"],
    linkopts = LINK,
    linkshared = True,
    deps = ["//cc/addons:register"],
)

cc_binary(
    name = "libwarp_xla.so",
    srcs = [
        ":libwarp_kernels.so",
        ":libwarp_ops.so",
    ],
    linkopts = LINK,
    linkshared = True,
    tags = [] if XLA else ["manual"],
    deps = ["//cc/runtime:xla"],
)

# What the loader reads before it opens a library.
genrule(
    name = "manifest",
    outs = ["build.json"],
    cmd = "echo '%s' > $@" % json.encode({
        "tensorflow": TENSORFLOW_VERSION,
        "cuda_version": CUDA_VERSION,
        "cuda_archs": ARCHS,
    }),
)

filegroup(
    name = "package",
    srcs = [
        ":libwarp_addons.so",
        ":libwarp_kernels.so",
        ":libwarp_ops.so",
        ":manifest",
    ] + ([":libwarp_xla.so"] if XLA else []),
)
