cc_shared_library(
    name = "library",
    additional_linker_inputs = ["exports.lds"],
    shared_lib_name = "libonnx_opt.so",
    user_link_flags = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libonnx_opt.so",
    ],
    deps = [
        "//ir",
        "//ir/io",
        "//ops",
        "//passes",
        "//runtime",
    ],
)
