cc_binary(
    name = "operators",
    srcs = ["operators.cc"],
    deps = [
        "//ops",
        "//runtime",
        "//third_party:onnx",
    ],
)

sh_test(
    name = "operators_test",
    srcs = ["page_is_current.sh"],
    args = [
        "$(location :operators)",
        "$(location //:docs/operators.md)",
    ],
    data = [
        ":operators",
        "//:docs/operators.md",
    ],
)

cc_binary(
    name = "passes",
    srcs = ["passes.cc"],
    deps = [
        "//passes",
        "//tests/passes:rule_cases",
    ],
)

sh_test(
    name = "passes_test",
    srcs = ["page_is_current.sh"],
    args = [
        "$(location :passes)",
        "$(location //:docs/passes.md)",
    ],
    data = [
        ":passes",
        "//:docs/passes.md",
    ],
)
