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
    name = "avx",
    define_values = {"avx": "on"},
    values = {"cpu": "k8"},
)

package_group(
    name = "sees_tensorflow",
    packages = [
        "//",
        "//cc/runtime",
    ],
)
