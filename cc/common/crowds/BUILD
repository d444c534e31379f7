# Only the families that scatter need this, so it stands apart, and changing it compiles no others again.
package(default_visibility = ["//cc:__subpackages__"])

cc_library(
    name = "headers",
    hdrs = [
        "crowds.cuh",
        "crowds.h",
    ],
)

alias(
    name = "crowds",
    actual = ":headers",
)
