load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "ops",
    visibility = [
        "//passes:__pkg__",
        "//runtime:__pkg__",
        "//tests:__subpackages__",
        "//tools:__subpackages__",
    ],
    deps = [
        "//ir",
        "//third_party:abseil",
        "//third_party:blas",
        "//third_party:highway",
        "//third_party:re2",
    ],
)
