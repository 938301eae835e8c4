workspace(name = "onnx_opt")

load("//cuda:toolkit.bzl", "cuda_toolkit")
load("//third_party:environments.bzl", "nanobind_repository", "pytest_repository")

# A stand-in for what Bazel would download.
local_repository(
    name = "rules_cc",
    path = "third_party/rules_cc",
)

nanobind_repository(name = "nanobind")

pytest_repository(
    name = "pytest",
    environment = "test",
)

pytest_repository(
    name = "browser_pytest",
    environment = "browser",
)

cuda_toolkit(name = "cuda_toolkit")
