load("//tools/build:rules.bzl", "onnx_opt_library")

package(default_visibility = ["//tests:__subpackages__"])

onnx_opt_library(
    name = "support",
    testonly = True,
    srcs = ["support.cc"],
    hdrs = ["support.h"],
    deps = [
        "//ir",
        "//ir/io",
        "//third_party:catch2",
    ],
)

onnx_opt_library(
    name = "run",
    testonly = True,
    srcs = [
        "run.cc",
        "shape_audit.cc",
    ],
    hdrs = [
        "run.h",
        "shape_audit.h",
    ],
    deps = [
        ":support",
        "//ops",
        "//runtime",
    ],
)

onnx_opt_library(
    name = "one_op",
    testonly = True,
    srcs = ["one_op.cc"],
    hdrs = ["one_op.h"],
    deps = [
        ":run",
        "//ops",
        "//third_party:highway",
    ],
)
