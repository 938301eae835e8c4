load("//tools/build:rules.bzl", "onnx_opt_pytest")

cc_binary(
    name = "fault_injector.so",
    srcs = ["fault_injector.cc"],
    linkopts = ["-ldl"],
    linkshared = True,
)

onnx_opt_pytest(
    name = "command_test",
    data = [
        ":fault_injector.so",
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
