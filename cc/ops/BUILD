FAMILIES = [
    "boxes",
    "cameras",
    "convex",
    "correlation",
    "deform",
    "lookup",
    "pad",
    "projection",
    "resize",
    "sampling",
    "similarity",
    "stereo",
    "weighted",
]

cc_library(
    name = "ops",
    visibility = ["//:__pkg__"],
    deps = ["//cc/ops/" + family for family in FAMILIES],
)

cc_library(
    name = "sweeps",
    testonly = True,
    visibility = ["//cc/tests:__pkg__"],
    deps = ["//cc/ops/%s:sweep" % family for family in FAMILIES] + ["//cc/stock:sweep"],
)
