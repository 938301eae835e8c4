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

def _real_nvcc(ctx, nvcc):
    """The one on PATH may be a script that starts it, so it is asked where it is."""
    steps = ctx.execute([nvcc.realpath, "--dryrun", "-E", "-x", "cu", "/dev/null"]).stderr
    folder = steps.partition("_HERE_=")[2].partition("\n")[0]
    if not folder:
        fail("{} does not work; set ONNX_OPT_CUDA=0 to do without\n{}".format(nvcc, steps))
    return ctx.path(folder).get_child("nvcc").realpath

def _cuda_toolkit(ctx):
    nvcc = ctx.which("nvcc") if ctx.os.environ.get("ONNX_OPT_CUDA") != "0" else None
    root, version = "", ""
    if nvcc:
        nvcc = _real_nvcc(ctx, nvcc)
        root = nvcc.dirname.dirname
        target = root.get_child("targets", "x86_64-linux")
        if not target.exists:
            fail("{} is not in a CUDA toolkit; set ONNX_OPT_CUDA=0 to do without".format(nvcc))
        ctx.symlink(target.get_child("include"), "include")
        ctx.symlink(target.get_child("lib", "libcudart_static.a"), "libcudart_static.a")
        version = ctx.execute([nvcc, "--version"]).stdout
    ctx.file("BUILD", _BUILD if nvcc else "")
    ctx.file("root.txt", str(root))  # For the packages, which take the licence from there.
    ctx.file("toolkit.bzl", "NVCC = {}\nNVCC_VERSION = {}\nHOST_COMPILER = {}\n".format(
        repr(str(nvcc) if nvcc else None),
        repr(version),
        repr(ctx.os.environ["CC"].removesuffix("gcc") + "g++"),
    ))

cuda_toolkit = repository_rule(
    implementation = _cuda_toolkit,
    environ = ["CC", "ONNX_OPT_CUDA", "PATH"],
    local = True,
)
