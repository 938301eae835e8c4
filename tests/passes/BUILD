load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "rule_cases",
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    data = glob(["cases/*"]),
    visibility = [
        "//tests/fuzz:__pkg__",
        "//tools/docs:__pkg__",
    ],
    deps = ["//ir"],
)

cc_library(
    name = "sketch",
    srcs = glob(["sketch_*.cc"]),
    hdrs = ["sketch.h"],
    visibility = ["//tests/fuzz:__pkg__"],
    deps = ["//ops"],
)

filegroup(
    name = "trap_files",
    srcs = glob(["traps/*"]),
    visibility = ["//tests:__subpackages__"],
)

cc_test(
    name = "passes",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = [
            "cases.*",
            "sketch*",
        ],
    ),
    data = [
        ":trap_files",
        "//passes:rule_sources",
    ],
    deps = [
        ":rule_cases",
        ":sketch",
        "//passes",
        "//runtime",
        "//tests/support",
        "//tests/support:run",
    ],
)
