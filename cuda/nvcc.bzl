"""Compiles a .cu file into an object file for a cc_library's srcs."""

load("@cuda_toolkit//:toolkit.bzl", "HOST_COMPILER", "NVCC", "NVCC_VERSION")

_FLAGS = [
    "-std=c++20",
    "-O3",
    "-DNDEBUG",
    # As on the CPU, a fused multiply-add is asked for by name.
    "--fmad=false",
    "-gencode=arch=compute_80,code=sm_80",
    "-gencode=arch=compute_90,code=[sm_90,compute_90]",
    "-Xcompiler=-fPIC",
    "-Werror=all-warnings",
]

def _compile(ctx):
    headers = cc_common.merge_compilation_contexts(
        compilation_contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps],
    )
    output = ctx.actions.declare_file(ctx.label.name + ".pic.o")
    ctx.actions.run(
        executable = NVCC,
        arguments = _FLAGS + ["-I" + folder for folder in headers.includes.to_list()] +
                    ["-ccbin", HOST_COMPILER, "-c", ctx.file.src.path, "-o", output.path],
        inputs = depset([ctx.file.src], transitive = [headers.headers]),
        outputs = [output],
        # The version is here only so that another toolkit invalidates the cache.
        env = {"NVCC_VERSION": NVCC_VERSION, "PATH": "/usr/bin:/bin"},
        mnemonic = "Nvcc",
    )
    return [DefaultInfo(files = depset([output]))]

_nvcc_object = rule(
    implementation = _compile,
    attrs = {
        "deps": attr.label_list(providers = [CcInfo]),
        "src": attr.label(allow_single_file = [".cu"]),
    },
)

def nvcc_object(name, **kwargs):
    """Declares nothing where nvcc is not found."""
    if NVCC:
        _nvcc_object(name = name, **kwargs)
