# The standard library alone. The kernel headers compile for host and device.
package(default_visibility = ["//cc:__subpackages__"])

cc_library(
    name = "core",
    hdrs = glob(
        ["*.h"],
        exclude = ["plan.h"],
    ),
    textual_hdrs = ["launchers.inc"],
)

cc_library(
    name = "plan_headers",
    hdrs = ["plan.h"],
    deps = [":core"],
)

cc_library(
    name = "plan",
    srcs = glob(["plan*.cc"]),
    deps = [":plan_headers"],
)
