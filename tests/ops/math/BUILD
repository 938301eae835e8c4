load("//tools/build:rules.bzl", "onnx_opt_test")

onnx_opt_test(
    name = "math",
    deps = [
        "//ops",
        "//tests/support:one_op",
    ],
)
