load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "rule_cases",
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    data = glob(["cases/*"]),
    visibility = ["//tools/docs:__pkg__"],
    deps = ["//ir"],
)

filegroup(
    name = "trap_files",
    srcs = glob(["traps/*"]),
    visibility = ["//tests/tools:__pkg__"],
)

cc_test(
    name = "passes",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["cases.*"],
    ),
    data = [
        ":trap_files",
        "//passes:rule_sources",
    ],
    deps = [
        ":rule_cases",
        "//passes",
        "//runtime",
        "//tests/support",
        "//tests/support:run",
    ],
)
