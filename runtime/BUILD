load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "runtime",
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "//ir/io",
        "//ops",
        "//third_party:abseil",
        "//third_party:libzip",
        "//third_party:lmdb",
        "//third_party:onnx",
        "//third_party:re2",
        "//third_party:xxhash",
    ],
)
