load("//tools/build:rules.bzl", "onnx_opt_library")

package(default_testonly = True)

# For each fuzzer, its function and what that calls.
TARGETS = {
    "flags": ("TryFlags", "//tools:commands"),
    "model": ("TryModel", "//diagnose"),
    "tensor": ("TryTensorFile", "//runtime"),
}

onnx_opt_library(
    name = "seeds",
    srcs = [
        "seeds.cc",
        "target.cc",
    ],
    hdrs = [
        "seeds.h",
        "target.h",
    ],
    data = glob(["cases/*"]) + ["//tests/passes:trap_files"],
    deps = [
        "//runtime",
        "//tests/passes:rule_cases",
        "//tests/passes:sketch",
    ],
)

[
    onnx_opt_library(
        name = name + "_target",
        srcs = [name + "_target.cc"],
        hdrs = [],
        deps = [
            ":seeds",
            library,
        ],
    )
    for name, (_, library) in TARGETS.items()
]

cc_test(
    name = "replay_test",
    srcs = ["replay_test.cc"],
    deps = [name + "_target" for name in TARGETS] + ["//third_party:catch2"],
)

# These link only with the sanitizers; see ./dev fuzz.
[
    cc_binary(
        name = name,
        srcs = ["fuzzer.cc"] + glob(
            [name + "_mutator.cc"],
            allow_empty = True,
        ),
        linkopts = ["-fsanitize=fuzzer"],
        local_defines = [
            "FUZZ_NAME=\\\"%s\\\"" % name,
            "FUZZ_TARGET=" + function,
        ],
        tags = ["manual"],
        deps = [
            name + "_target",
            "//third_party:onnx",
        ],
    )
    for name, (function, _) in TARGETS.items()
]
