load("//tools/build:rules.bzl", "onnx_opt_pytest")

onnx_opt_pytest(
    name = "command_test",
    data = [
        "//:README.md",
        "//:docs/cli.md",
        "//examples:models",
        "//examples/converter",
        "//examples/converter:network.txt",
        "//tests/passes:trap_files",
        "//tools:onnx-opt",
        "//tools/bench:scripts",
    ],
)
