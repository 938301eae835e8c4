"""Runs clang-tidy on each source file as a build action, so that results are cached.

./dev lint defines the paths of two environments: `lint_tools` and `libraries`.
"""

def _flags(ctx):
    libraries = ctx.var["libraries"]
    return [
        "-std=c++20",
        "-DNDEBUG",
        "--target=x86_64-conda-linux-gnu",
        "--gcc-toolchain=" + libraries,
        "--sysroot=" + libraries + "/x86_64-conda-linux-gnu/sysroot",
        "-isystem" + libraries + "/include",
    ]

def _precompiled_headers(ctx):
    if "lint_tools" not in ctx.var:
        return []
    output = ctx.actions.declare_file(ctx.label.name + ".pch")

    # No file of the workspace goes in, so that the result holds for every checkout.
    ctx.actions.run(
        executable = ctx.var["lint_tools"] + "/bin/clang-22",
        arguments = _flags(ctx) + ["--include=" + header for header in ctx.attr.headers] +
                    ["-fpch-instantiate-templates", "-Xclang", "-fno-pch-timestamp"] +
                    ["-xc++-header", "/dev/null", "-o", output.path],
        outputs = [output],
        mnemonic = "Precompile",
    )
    return [DefaultInfo(files = depset([output]))]

precompiled_headers = rule(
    doc = "Parses the library headers that most sources include, which halves clang-tidy's time.",
    implementation = _precompiled_headers,
    attrs = {"headers": attr.string_list()},
)

def _clang_tidy(target, ctx):
    if CcInfo not in target:
        return []
    compilation = target[CcInfo].compilation_context
    flags = _flags(ctx) + ["-iquote.", "-include-pch", ctx.file._precompiled.path]
    flags += ["-D" + define for define in compilation.defines.to_list()]
    flags += ["-I" + folder for folder in compilation.includes.to_list()]
    flags += ["-isystem" + folder for folder in compilation.system_includes.to_list()]
    tool = ctx.var["lint_tools"] + "/bin/clang-tidy"
    stamps = []
    for source in getattr(ctx.rule.files, "srcs", []):
        if source.extension != "cc":
            continue
        stamp = ctx.actions.declare_file("{}_lint/{}.tidy".format(ctx.label.name, source.path))
        ctx.actions.run_shell(
            command = '"${@:2}" && touch "$1"',
            arguments = [stamp.path, tool, "--quiet", source.path, "--"] + flags,
            inputs = depset(
                [source, ctx.file._config, ctx.file._precompiled],
                transitive = [compilation.headers],
            ),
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
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
        "_precompiled": attr.label(default = "//tools/build:common_headers", allow_single_file = True),
    },
)
