filegroup(
    name = "models",
    srcs = glob(["*.onnxtxt"]),
    visibility = ["//tests:__subpackages__"],
)
