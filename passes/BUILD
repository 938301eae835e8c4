load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "passes",
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "//ir/io",
        "//ops",
        "//runtime",
        "//third_party:abseil",
    ],
)
