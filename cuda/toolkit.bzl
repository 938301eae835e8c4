"""Finds the CUDA toolkit through nvcc on PATH. ONNX_OPT_CUDA=0 leaves it out."""

_BUILD = """
cc_library(
    name = "runtime",
    srcs = ["libcudart_static.a"],
    hdrs = glob(["include/*.h", "include/crt/*.h"]),
    includes = ["include"],
    linkopts = ["-ldl", "-lrt", "-pthread"],
    visibility = ["//visibility:public"],
)
"""

def _cuda_toolkit(ctx):
    nvcc = ctx.which("nvcc") if ctx.os.environ.get("ONNX_OPT_CUDA") != "0" else None
    version = ""
    if nvcc:
        root = nvcc.realpath.dirname.dirname
        target = root.get_child("targets", "x86_64-linux")
        if not target.exists:
            fail("{} is not in a CUDA toolkit; set ONNX_OPT_CUDA=0 to do without".format(nvcc))
        ctx.symlink(target.get_child("include"), "include")
        ctx.symlink(target.get_child("lib", "libcudart_static.a"), "libcudart_static.a")
        version = ctx.execute([nvcc, "--version"]).stdout
    ctx.file("BUILD", _BUILD if nvcc else "")
    ctx.file("toolkit.bzl", "NVCC = {}\nNVCC_VERSION = {}\nHOST_COMPILER = {}\n".format(
        repr(str(nvcc.realpath) if nvcc else None),
        repr(version),
        repr(ctx.os.environ["CC"].removesuffix("gcc") + "g++"),
    ))

cuda_toolkit = repository_rule(
    implementation = _cuda_toolkit,
    environ = ["CC", "ONNX_OPT_CUDA", "PATH"],
    local = True,
)
