load("//tools/build:rules.bzl", "onnx_opt_library")

onnx_opt_library(
    name = "ops",
    # At -O2, GCC vectorizes only the loops whose length it knows.
    copts = ["-ftree-vectorize"],
    visibility = ["//visibility:public"],
    deps = [
        "//ir",
        "//third_party:abseil",
        "//third_party:highway",
        "//third_party:re2",
    ],
)
