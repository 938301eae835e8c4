load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "ir",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//third_party:abseil",
        "//third_party:xxhash",
    ],
)
