load(":clang_tidy.bzl", "precompiled_headers")

precompiled_headers(
    name = "common_headers",
    headers = [
        "absl/status/statusor.h",
        "absl/strings/str_cat.h",
        "algorithm",
        "any",
        "cmath",
        "functional",
        "map",
        "memory",
        "numeric",
        "span",
        "unordered_map",
        "variant",
    ],
    visibility = ["//visibility:public"],
)
