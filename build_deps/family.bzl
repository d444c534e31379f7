"""Builds a family of ops from the files of its folder."""

load(":cuda.bzl", "cuda_objects", "if_cuda")

OPTIMIZE = select({
    "//build_deps:optimize_off": [],
    "//conditions:default": ["-O3"],
})

# The bytes of a vector in each instruction set; see cc/common/cpu/target.h.
_INSTRUCTION_SETS = {"baseline": 16, "avx2": 32, "avx512": 64}

def if_avx(items):
    """`items` where the CPU kernels are also compiled for AVX2 and AVX-512, else nothing."""
    return select({"//build_deps:avx": items, "//conditions:default": []})

def op_family(name, deps = [], baseline_only = []):
    """Defines `name`, which registers the family's ops, and `sweep`, which adds its cases to the C++ sweep.

    Args:
      name: The folder's name.
      deps: The folders of the families that it calls, and of any other code that only some families share.
      baseline_only: The files of cpu/ that gain nothing from wider vectors, and are compiled once.
    """
    native.cc_library(
        name = "headers",
        hdrs = native.glob(["*.h"]),
        visibility = ["//cc:__subpackages__"],
        deps = ["//cc/common/cuda:device"] + [dep + ":headers" for dep in deps],
    )
    for isa, width in _INSTRUCTION_SETS.items():
        baseline = isa == "baseline"
        sources = native.glob(["cpu/*.cc", "cpu/*.h"], exclude = [] if baseline else baseline_only, allow_empty = True)
        native.cc_library(
            name = isa,
            srcs = sources if baseline else if_avx(sources),
            copts = OPTIMIZE + ["-ffp-contract=fast"],
            local_defines = ["WARP_ISA=" + isa, "WARP_VECTOR_BYTES=%d" % width] + if_avx(["WARP_AVX"]),
            deps = [":headers", "//cc/common/cpu"],
            alwayslink = True,
        )
    cuda_sources = native.glob(["cuda/*.cu"], allow_empty = True)
    cuda_objects(
        name = "cuda",
        srcs = if_cuda(cuda_sources),
        hdrs = native.glob(["cuda/*.cuh"], allow_empty = True),
        deps = [":headers", "//cc/common/cuda"],
    )
    native.cc_library(
        name = name,
        srcs = native.glob(["*.cc"], exclude = ["sweep.cc", "register.cc"]) + if_cuda([":cuda"] if cuda_sources else []),
        copts = OPTIMIZE,
        local_defines = if_cuda(["WARP_CUDA=1"]),
        visibility = ["//cc:__subpackages__", "//:__pkg__"],
        deps = [":" + isa for isa in _INSTRUCTION_SETS] + deps + ["//cc/common/cuda:runtime", "//cc/runtime:registry"],
        linkstatic = True,
        alwayslink = True,
    )
    native.cc_library(
        name = "sweep",
        testonly = True,
        srcs = native.glob(["sweep.cc"], allow_empty = True),
        visibility = ["//cc:__subpackages__"],
        deps = [":" + name, "//cc/tests:harness"],
        alwayslink = True,
    )
