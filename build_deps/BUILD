package(default_visibility = ["//visibility:public"])

config_setting(
    name = "cuda_off",
    define_values = {"cuda": "off"},
)

config_setting(
    name = "optimize_off",
    define_values = {"optimize": "off"},
)

config_setting(
    name = "x86_64",
    values = {"cpu": "k8"},
)

package_group(
    name = "sees_tensorflow",
    packages = [
        "//",
        "//cc/kernels",
        "//cc/ops",
        "//cc/xla",
    ],
)
