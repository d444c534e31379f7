# The standard library alone. The kernels' headers compile for host and device.
package(default_visibility = ["//cc:__subpackages__"])

cc_library(
    name = "headers",
    hdrs = glob(["*.h"]),
)

cc_library(
    name = "plan",
    srcs = ["plan.cc"],
    deps = [":headers"],
    alwayslink = True,
)
