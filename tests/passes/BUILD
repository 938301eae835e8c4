load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "rule_cases",
    srcs = ["cases.cc"],
    hdrs = ["cases.h"],
    data = glob(["cases/*"]),
    visibility = ["//tools/docs:__pkg__"],
    deps = ["//ir"],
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
    data = ["//passes:rule_sources"] + glob(["traps/*"]),
    deps = [
        ":rule_cases",
        "//passes",
        "//runtime",
        "//tests/support",
        "//tests/support:run",
    ],
)
