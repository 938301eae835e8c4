filegroup(
    name = "scripts",
    srcs = glob(["*.py"]),
    visibility = ["//tests:__subpackages__"],
)
