load("//tools/build:rules.bzl", "onnx_opt_test")

onnx_opt_test(
    name = "diagnose",
    deps = [
        "//diagnose",
        "//tests/support:run",
    ],
)
