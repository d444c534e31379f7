load("@cuda//:config.bzl", "ARCHS", CUDA_VERSION = "VERSION")
load("@tensorflow//:config.bzl", "XLA", TENSORFLOW_VERSION = "VERSION")

LINK = [
    "-Wl,-z,defs",
    "-Wl,--strip-all",
]

# libtensorflow_framework exports cuda* symbols that tensorflow-cpu lacks. The
# static runtime comes first and stays hidden, so ours never bind to those.
cc_binary(
    name = "libwarp_ops.so",
    linkopts = LINK + [
        "-Wl,--exclude-libs,libcudart_static.a",
        "-Wl,-soname,libwarp_ops.so",
    ],
    linkshared = True,
    deps = [
        "//cc/kernels",
        "//cc/ops",
        "//cc/primitives",
    ],
)

# These two call into libwarp_ops.so, which is always loaded first.
cc_binary(
    name = "libwarp_addons.so",
    srcs = [":libwarp_ops.so"],
    linkopts = LINK,
    linkshared = True,
    deps = ["//cc/ops:addons"],
)

cc_binary(
    name = "libwarp_xla.so",
    srcs = [":libwarp_ops.so"],
    linkopts = LINK,
    linkshared = True,
    tags = [] if XLA else ["manual"],
    deps = ["//cc/xla"],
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
        ":libwarp_ops.so",
        ":manifest",
    ] + ([":libwarp_xla.so"] if XLA else []),
)
