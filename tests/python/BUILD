load("//tools/build:rules.bzl", "onnx_opt_pytest")

onnx_opt_pytest(
    name = "python_test",
    data = [
        "//:docs/data-sets.md",
        "//:docs/kernels.md",
        "//:docs/python.md",
        "//examples:models",
        "//python",
    ],
)
