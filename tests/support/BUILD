load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "support",
    testonly = True,
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//ir",
        "//ir/io",
        "//third_party:catch2",
    ],
)
