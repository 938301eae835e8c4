load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "io",
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "//third_party:abseil",
        "//third_party:onnx",
        "//third_party:xxhash",
    ],
)
