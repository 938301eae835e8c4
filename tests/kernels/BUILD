load("//tools/build:rules.bzl", "onnx_opt_test")

onnx_opt_test(
    name = "kernels",
    data = ["pad_batch_examples.json"],
    deps = [
        "//cuda",
        "//cuda:kernels",
        "//ops",
        "//runtime",
        "//tests/support:one_op",
    ],
)
