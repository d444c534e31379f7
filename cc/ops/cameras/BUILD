load("//build_deps:family.bzl", "op_family")

op_family(
    name = "cameras",
    baseline_only = ["cpu/reproject.cc"],
)
