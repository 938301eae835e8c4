workspace(name = "onnx_opt")

# A stand-in for what Bazel would download.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)
