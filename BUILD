load("@cuda//:config.bzl", "ARCHS", CUDA_VERSION = "VERSION")
load("@tensorflow//:config.bzl", TENSORFLOW_VERSION = "VERSION")
load("//build_deps:layout.bzl", "layout")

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
        "//cc/stock",
    ],
)

# The four thin libraries serve one minor version of TensorFlow. So that a host can load any of them by its path alone,
# each looks for the others in its own folder, for the kernels in the one above, and for TensorFlow beside the package.
THIN_LINK = LINK + ["-Wl,--enable-new-dtags,-rpath,$$ORIGIN:$$ORIGIN/..:$$ORIGIN/../../../tensorflow"]

cc_binary(
    name = "libwarp_ops.so",
    srcs = [":libwarp_kernels.so"],
    linkopts = THIN_LINK + ["-Wl,-soname,libwarp_ops.so"],
    linkshared = True,
    deps = ["//cc/runtime:op_kernel"],
)

cc_binary(
    name = "libwarp_addons.so",
    srcs = [":libwarp_ops.so"],
    linkopts = THIN_LINK + ["-Wl,-soname,libwarp_addons.so"],
    linkshared = True,
    deps = ["//cc/addons:register"],
)

cc_binary(
    name = "libwarp_accelerate.so",
    srcs = [":libwarp_ops.so"],
    linkopts = THIN_LINK + ["-Wl,-soname,libwarp_accelerate.so"],
    linkshared = True,
    deps = ["//cc/stock:register"],
)

cc_binary(
    name = "libwarp_xla.so",
    srcs = [
        ":libwarp_kernels.so",
        ":libwarp_ops.so",
    ],
    linkopts = THIN_LINK + ["-Wl,-soname,libwarp_xla.so"],
    linkshared = True,
    deps = ["//cc/runtime:xla"],
)

THIN = [
    ":libwarp_ops.so",
    ":libwarp_addons.so",
    ":libwarp_accelerate.so",
    ":libwarp_xla.so",
]

# The thin libraries' folder of tf_warp_ops/lib.
layout(
    name = "thin",
    files = THIN,
    folder = "tensorflow-" + ".".join(TENSORFLOW_VERSION.split(".")[:2]),
    manifest = json.encode({"tensorflow": TENSORFLOW_VERSION}),
)

# All of tf_warp_ops/lib. With the thin libraries' sources, the package can compile them for another TensorFlow.
layout(
    name = "package",
    files = [":libwarp_kernels.so"],
    manifest = json.encode({
        "cuda_version": CUDA_VERSION,
        "cuda_archs": ARCHS,
    }),
    parts = [":thin"] if TENSORFLOW_VERSION else [],
    sources_of = THIN,
)
