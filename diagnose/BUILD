load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "diagnose",
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "//ir/io",
        "//ops",
        "//passes",
        "//runtime",
        "//third_party:abseil",
        "//third_party:xxhash",
    ],
)
