workspace(name = "tf_warp_ops")

local_repository(
    name = "rules_cc",
    path = "build_deps/stubs/rules_cc",
)

load("//build_deps:repositories.bzl", "cuda_repository", "tensorflow_repository")

tensorflow_repository(name = "tensorflow")

cuda_repository(name = "cuda")
