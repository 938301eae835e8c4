"""The project's kinds of target."""

def onnx_opt_library(name, srcs = None, hdrs = None, **kwargs):
    """A library, by default of its whole package, with headers included as onnx_opt/..."""
    native.cc_library(
        name = name,
        srcs = native.glob(["**/*.cc"]) if srcs == None else srcs,
        hdrs = native.glob(["**/*.h"]) if hdrs == None else hdrs,
        linkstatic = True,
        include_prefix = "onnx_opt/" + native.package_name(),
        strip_include_prefix = "/" + native.package_name(),
        # libonnx_opt.so needs all objects. Executables still drop what they do not call.
        alwayslink = True,
        **kwargs
    )

def onnx_opt_test(name, deps, **kwargs):
    """One Catch2 binary of all the sources in a package."""
    native.cc_test(
        name = name,
        srcs = native.glob(["**/*.cc"]) + native.glob(["**/*.h"], allow_empty = True),
        deps = deps + ["//tests/support"],
        **kwargs
    )

def onnx_opt_pytest(name, data, runner = "@pytest//:pytest.sh", **kwargs):
    """Runs pytest on a package, with onnx and ONNX Runtime at hand as referees."""
    native.sh_test(
        name = name,
        srcs = [runner],
        args = [native.package_name()],
        data = data + native.glob(["*.py"]),
        **kwargs
    )
