load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "bindings",
    copts = ["-fvisibility=hidden"],
    deps = [
        "//cuda",
        "//diagnose",
        "//ir",
        "//ir/io",
        "//ops",
        "//passes",
        "//runtime",
        "//third_party:abseil",
        "//tools:version",
        "@nanobind",
    ],
)

cc_binary(
    name = "onnx_opt/_core.so",
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    deps = [
        "exports.lds",
        ":bindings",
    ],
)

filegroup(
    name = "python",
    srcs = [":onnx_opt/_core.so"] + glob(["onnx_opt/*.py"]),
    visibility = ["//tests:__subpackages__"],
)
