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

# A test looks for a case for each reason that a rule gives.
filegroup(
    name = "rule_sources",
    srcs = glob(["rules/*.cc"]),
    visibility = ["//tests/passes:__pkg__"],
)
