package(default_visibility = ["//cc/primitives:__pkg__"])

OPTIMIZE = select({
    "//build_deps:optimize_off": [],
    "//conditions:default": ["-O3"],
})

cc_library(
    name = "headers",
    hdrs = [
        "buffer_pool.h",
        "device.h",
        "launchers.h",
        "pad_rows.h",
        "prefetch.h",
        "writer.h",
    ],
    deps = ["//cc/core"],
)

# One source for every instruction set; see target.h.
[cc_library(
    name = isa,
    srcs = [
        "coord_grad.cc",
        "coord_grad.h",
        "dots.h",
        "lookup.cc",
        "pad_adjoint.cc",
        "pixel_pairs.h",
        "plane_products.h",
        "point_block.h",
        "resize.cc",
        "resize_columns.h",
        "sample.cc",
        "shuffles.h",
        "simd.h",
        "slabs.cc",
        "slabs.h",
        "splat.cc",
        "target.h",
        "window.h",
        "window_dot.cc",
        "window_planes.h",
        "window_sum.cc",
        "window_sum_planes.h",
    ],
    copts = OPTIMIZE + ["-ffp-contract=fast"],
    local_defines = [
        "WARP_ISA=" + isa,
        "WARP_VECTOR_BYTES=%d" % width,
    ],
    target_compatible_with = [] if isa == "baseline" else select({
        "//build_deps:avx": [],
        "//conditions:default": ["@platforms//:incompatible"],
    }),
    deps = [":headers"],
) for isa, width in [
    ("baseline", 16),
    ("avx2", 32),
    ("avx512", 64),
]]

cc_library(
    name = "cpu",
    srcs = [
        "buffer_pool.cc",
        "device.cc",
        "dispatch.cc",
        "pad.cc",
    ],
    copts = OPTIMIZE,
    linkopts = ["-lpthread"],
    local_defines = select({
        "//build_deps:avx": ["WARP_AVX"],
        "//conditions:default": [],
    }),
    deps = [
        ":baseline",
        ":headers",
    ] + select({
        "//build_deps:avx": [
            ":avx2",
            ":avx512",
        ],
        "//conditions:default": [],
    }),
)
