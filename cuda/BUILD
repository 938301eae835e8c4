load("@cuda_toolkit//:toolkit.bzl", "NVCC")
load("//tools/build:rules.bzl", "onnx_opt_library")
load(":nvcc.bzl", "nvcc_object")

onnx_opt_library(
    name = "kernels",
    srcs = [],
    hdrs = [
        "kernels.h",
        "launch.h",
        "pad_kernel.h",
        "portable.h",
        "sample_kernel.h",
    ],
    visibility = ["//tests/kernels:__pkg__"],
    deps = ["//ops"],
)

nvcc_object(
    name = "launch",
    src = "launch.cu",
    deps = [":kernels"],
)

onnx_opt_library(
    name = "cuda",
    srcs = ["device.cc"] + ([
        "stream.cc",
        ":launch",
    ] if NVCC else ["no_stream.cc"]),
    hdrs = [
        "device.h",
        "stream.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":kernels",
        "//ops",
        "//runtime",
    ] + (["@cuda_toolkit//:runtime"] if NVCC else []),
)
