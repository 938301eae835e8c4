cc_binary(
    name = "libonnx_opt.so",
    linkopts = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libonnx_opt.so",
        "-Wl,-z,defs",
    ],
    linkshared = True,
    deps = [
        "exports.lds",
        "//diagnose",
        "//ir",
        "//ir/io",
        "//ops",
        "//passes",
        "//runtime",
    ],
)
