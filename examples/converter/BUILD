exports_files(["network.txt"])

cc_binary(
    name = "converter",
    srcs = ["converter.cc"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//ir",
        "//ir/io",
        "//ops",
        "//passes",
        "//runtime",
    ],
)
