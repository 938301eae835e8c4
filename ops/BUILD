load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "ops",
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "//third_party:abseil",
        "//third_party:highway",
        "//third_party:re2",
    ],
)
