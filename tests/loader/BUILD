load("//tools/build:rules.bzl", "onnx_opt_test")

# With --config=tsan it runs under ThreadSanitizer.
onnx_opt_test(
    name = "loader",
    deps = [
        "//runtime",
        "//tests/support:run",
    ],
)
