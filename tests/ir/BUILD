load("//tools/build:rules.bzl", "onnx_opt_test")

onnx_opt_test(
    name = "ir_test",
    deps = [
        "//ir",
        "//ir/io",
        "//third_party:onnx",
    ],
)
