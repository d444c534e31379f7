load("//build_deps:family.bzl", "OPTIMIZE", "if_avx")

package(default_visibility = ["//cc:__subpackages__"])

cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = ["//cc/common:headers"],
)

cc_library(
    name = "cpu",
    srcs = glob(["*.cc"]),
    copts = OPTIMIZE,
    linkopts = ["-lpthread"],
    local_defines = if_avx(["WARP_AVX"]),
    deps = [":headers"],
    alwayslink = True,
)
