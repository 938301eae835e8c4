load("//tools/build:rules.bzl", "onnx_opt_pytest")

# It fetches Firefox, so only CI runs it unasked.
onnx_opt_pytest(
    name = "report_test",
    data = ["//tools:onnx-opt"],
    runner = "@browser_pytest//:pytest.sh",
    tags = ["manual"],
)
