"""The installed TensorFlow and CUDA toolkit, as configure.py found them."""

_TENSORFLOW_BUILD = """
package(default_visibility = ["@tf_warp_ops//build_deps:sees_tensorflow"])

cc_library(
    name = "framework",
    hdrs = glob(["include/**"], exclude = ["include/external/llvm-project/**", "include/external/cuda_*/**", "include/external/local_config_cuda/**"], allow_empty = True),
    defines = {defines},
    includes = ["include"],
    linkopts = ["-L{directory}", "-l:libtensorflow_framework.so.2"] + {search},
)

cc_library(
    name = "xla",
    hdrs = glob(["include/external/llvm-project/**"], allow_empty = True),
    includes = ["include/external/highwayhash", "include/external/farmhash_archive/src"],
    linkopts = ["-l:libtensorflow_cc.so.2"],
    deps = [":framework"],
)
"""

def _tensorflow_repository(ctx):
    directory = ctx.os.environ.get("WARP_TF_DIR")
    if directory == None:
        fail("TensorFlow is not configured: run `python configure.py` first.")

    # With no TensorFlow, the kernels build and the thin libraries' sources can still be listed.
    if directory:
        ctx.symlink(directory + "/include", "include")
    defines = [name for name in ctx.os.environ["WARP_TF_DEFINES"].split(",") if name]

    # A wheel finds TensorFlow beside the package. On another machine, anyone might own a folder of this one's name.
    search = [] if ctx.os.environ.get("WARP_WHEEL") else ["-Wl,-rpath," + directory]
    ctx.file("BUILD", _TENSORFLOW_BUILD.format(directory = directory, defines = defines, search = search))
    ctx.file("config.bzl", "VERSION = {}\n".format(repr(ctx.os.environ["WARP_TF_VERSION"])))

tensorflow_repository = repository_rule(
    implementation = _tensorflow_repository,
    environ = ["WARP_TF_DIR", "WARP_TF_DEFINES", "WARP_TF_VERSION", "WARP_WHEEL"],
)

_CUDA_BUILD = """
cc_library(
    name = "runtime",
    srcs = glob(["libcudart_static.a"], allow_empty = True),
    hdrs = glob(["include/*.h", "include/crt/*"], allow_empty = True),
    includes = ["include"],
    linkopts = ["-ldl", "-lrt", "-lpthread"],
    visibility = ["//visibility:public"],
)
"""

def _cuda_repository(ctx):
    nvcc = ctx.os.environ.get("WARP_NVCC", "")
    if nvcc:
        ctx.symlink(ctx.os.environ["WARP_CUDART"], "libcudart_static.a")
        ctx.symlink(ctx.os.environ["WARP_CUDA_INCLUDE"], "include")
    ctx.file("BUILD", _CUDA_BUILD)
    ctx.file("config.bzl", "NVCC = {}\nVARIABLES = {}\nVERSION = {}\nARCHS = {}\n".format(
        repr(nvcc),
        json.decode(ctx.os.environ.get("WARP_NVCC_VARIABLES") or "{}"),
        repr(ctx.os.environ.get("WARP_CUDA_VERSION", "")),
        [arch for arch in ctx.os.environ.get("WARP_CUDA_ARCHS", "").split(",") if arch],
    ))

cuda_repository = repository_rule(
    implementation = _cuda_repository,
    environ = ["WARP_NVCC", "WARP_NVCC_VARIABLES", "WARP_CUDART", "WARP_CUDA_INCLUDE", "WARP_CUDA_VERSION", "WARP_CUDA_ARCHS"],
)
