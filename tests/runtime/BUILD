load("//tools/build:rules.bzl", "onnx_opt_test")

onnx_opt_test(
    name = "runtime",
    deps = [
        "//runtime",
        "//tests/support:run",
    ],
)
