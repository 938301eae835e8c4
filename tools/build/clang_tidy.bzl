"""Runs clang-tidy on each source file as a build action, so that results are cached."""

def _clang_tidy(target, ctx):
    if CcInfo not in target:
        return []
    compilation = target[CcInfo].compilation_context
    flags = [
        "-std=c++20",
        "-DNDEBUG",
        "--target=x86_64-conda-linux-gnu",
        "--gcc-toolchain=" + ctx.attr.libraries,
        "--sysroot=" + ctx.attr.libraries + "/x86_64-conda-linux-gnu/sysroot",
        "-isystem" + ctx.attr.libraries + "/include",
        "-iquote.",
    ]
    flags += ["-D" + define for define in compilation.defines.to_list()]
    flags += ["-I" + folder for folder in compilation.includes.to_list()]
    stamps = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("{}/{}.tidy".format(ctx.label.name + "_lint", source.path))
        ctx.actions.run_shell(
            command = '"${@:2}" && touch "$1"',
            arguments = [stamp.path, ctx.attr.clang_tidy, "--quiet", source.path, "--"] + flags,
            inputs = depset([source, ctx.file._config], transitive = [compilation.headers]),
            outputs = [stamp],
            use_default_shell_env = True,
            mnemonic = "ClangTidy",
            progress_message = "Linting " + source.path,
        )
        stamps.append(stamp)
    return [OutputGroupInfo(clang_tidy = depset(stamps))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "clang_tidy": attr.string(),
        "libraries": attr.string(),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
)
