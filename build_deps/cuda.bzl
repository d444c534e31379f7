"""Compiles CUDA sources with nvcc."""

load("@cuda//:config.bzl", "ARCHS", "NVCC", "VARIABLES")

def if_cuda(items):
    """`items` in a build with CUDA, else nothing."""
    return select({"//build_deps:cuda_off": [], "//conditions:default": items if NVCC else []})

def _source_of(arch):
    """The PTX that `arch` is made from: sm_XY is machine code, and compute_XY is PTX.

    The kernels use nothing newer than sm_90. Later GPUs share its PTX if that is built anyway, which saves compiling.
    """
    kind, number = arch.split("_")
    return "compute_90" if kind == "sm" and int(number) > 90 and "compute_90" in ARCHS else "compute_" + number

def _cuda_objects(ctx):
    headers = depset(ctx.files.hdrs, transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    flags = ["-std=c++17", "-O3", "--expt-relaxed-constexpr", "-Wno-deprecated-gpu-targets", "-Xfatbin=-compress-all", "-Xcompiler=-fPIC", "-I."]

    flags += ["-gencode=arch={},code={}".format(_source_of(arch), arch) for arch in ARCHS]
    objects = []
    for source in ctx.files.srcs:
        objects.append(ctx.actions.declare_file(source.short_path.removeprefix(ctx.label.package + "/") + ".pic.o"))
        ctx.actions.run(
            executable = NVCC,
            arguments = flags + ["-c", source.path, "-o", objects[-1].path],
            inputs = depset([source], transitive = [headers]),
            outputs = [objects[-1]],
            mnemonic = "Nvcc",
            progress_message = "Compiling " + source.short_path,
            env = VARIABLES,
            use_default_shell_env = True,
        )
    return [DefaultInfo(files = depset(objects))]

cuda_objects = rule(
    implementation = _cuda_objects,
    attrs = {
        "srcs": attr.label_list(allow_files = [".cu"]),
        "hdrs": attr.label_list(allow_files = True),
        "deps": attr.label_list(providers = [CcInfo]),
    },
)
