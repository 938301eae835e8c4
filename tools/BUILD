load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//tests/fuzz:__pkg__"],
    deps = [
        "//cuda",
        "//diagnose",
        "//ir",
        "//ir/io",
        "//ops",
        "//passes",
        "//runtime",
        "//third_party:abseil",
    ],
)

cc_library(
    name = "version",
    defines = ['ONNX_OPT_VERSION=\\"0.1.0\\"'],
    visibility = ["//python:__pkg__"],
)

cc_binary(
    name = "onnx-opt",
    srcs = ["main.cc"],
    # Parsing flags takes no time, but optimizing CLI11 does.
    copts = ["-O1"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":commands",
        ":version",
    ],
)
