"""Turns Bazel's outputs into an installable tree or a wheel. ./dev package calls it."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from bundle import bundle, copy_cuda_license, copy_licenses, output_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOL = ROOT / "bazel-bin/tools/onnx-opt"

# These are installed, with all that they include.
PUBLIC_HEADERS = [
    "ir/clone.h",
    "ir/io/load.h",
    "ir/io/save.h",
    "ir/print.h",
    "ir/traverse.h",
    "ir/verify.h",
    "ops/convert.h",
    "ops/parallel.h",
    "ops/registry.h",
    "passes/builder.h",
    "passes/optimize.h",
    "passes/rule.h",
    "runtime/check/check.h",
    "runtime/interrupt.h",
    "runtime/loader/loader.h",
    "runtime/profile.h",
    "runtime/session.h",
]

# That of GCC 12's runtime library. tests/package has auditwheel confirm it.
PLATFORM = "manylinux_2_35_x86_64"

# It finds the package without importing it, and so starts at once.
LAUNCHER = """#!python
import importlib.util, os, sys
package = os.path.dirname(importlib.util.find_spec("onnx_opt").origin)
os.execv(os.path.join(package, "bin", "onnx-opt"), sys.argv)
"""


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def copy_header(name: str, folder: Path) -> None:
    if (folder / name).exists():
        return
    text = (ROOT / name).read_text()
    write(folder / name, text)
    for included in re.findall(r'#include "onnx_opt/(.*)"', text):
        copy_header(included, folder)


def write_licenses(libraries: list[Path], prefix: Path, cuda: str, folder: Path) -> None:
    copy_licenses(libraries, prefix, folder)
    if cuda:
        copy_cuda_license(Path(cuda), folder)
    shutil.copy(ROOT / "LICENSE", folder)


def make_tree(dist: Path, prefix: Path, cuda: str, version: str) -> Path:
    tree = dist / f"onnx-opt-{version}"
    shutil.rmtree(tree, ignore_errors=True)
    binaries = {
        TOOL: tree / "bin/onnx-opt",
        ROOT / "bazel-bin/tools/package/libonnx_opt.so": tree / "lib/libonnx_opt.so",
    }
    libraries = bundle(binaries, tree / "lib/onnx_opt", prefix, public="libabsl_")
    write_licenses(libraries, prefix, cuda, tree / "share/licenses/onnx-opt")
    for name in PUBLIC_HEADERS:
        copy_header(name, tree / "include/onnx_opt")
    shutil.copytree(prefix / "include/absl", tree / "include/onnx_opt/third_party/absl")
    abseil = " ".join(f"-l:{path.name}" for path in sorted(tree.glob("lib/onnx_opt/libabsl_*")))
    for name, folder in {
        "onnx_opt-config.cmake": "lib/cmake/onnx_opt",
        "onnx_opt-config-version.cmake": "lib/cmake/onnx_opt",
        "onnx_opt.pc": "lib/pkgconfig",
    }.items():
        text = (HERE / name).read_text()
        write(tree / folder / name, text.replace("@VERSION@", version).replace("@ABSEIL@", abseil))
    return tree


def metadata(version: str) -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", version),
        ("Summary", project["description"]),
        ("License-Expression", project["license"]),
        ("Requires-Python", project["requires-python"]),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    header = "".join(f"{key}: {value}\n" for key, value in fields)
    return f"{header}\n{(ROOT / project['readme']).read_text()}"


def make_wheel(dist: Path, prefix: Path, cuda: str, version: str, python: Path) -> Path:
    abi = output_of(python, "-c", "import sys; print('cp%d%d' % sys.version_info[:2])").strip()
    name, tag = f"onnx_opt-{version}", f"{abi}-{abi}-{PLATFORM}"
    with tempfile.TemporaryDirectory() as scratch:
        package, info = Path(scratch, "onnx_opt"), Path(scratch, f"{name}.dist-info")
        shutil.copytree(ROOT / "python/onnx_opt", package, ignore=lambda *_: ["__pycache__"])
        binaries = {
            TOOL: package / "bin/onnx-opt",
            ROOT / "bazel-bin/python/onnx_opt/_core.so": package / "_core.so",
        }
        write_licenses(bundle(binaries, package / "lib", prefix), prefix, cuda, info / "licenses")
        stubgen = ["-B", "-m", "nanobind.stubgen", "--quiet", "--include-private"]
        subprocess.check_call([python, *stubgen, "-m", "onnx_opt._core"], cwd=scratch)
        launcher = Path(scratch, f"{name}.data/scripts/onnx-opt")
        write(launcher, LAUNCHER)
        launcher.chmod(0o755)
        write(info / "METADATA", metadata(version))
        write(info / "WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n")
        output_of(sys.executable, "-m", "wheel", "pack", scratch, "--dest-dir", dist)
    return dist / f"{name}-{tag}.whl"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dist", type=Path)
    parser.add_argument("--libraries", type=Path, required=True, help="the build's environment")
    parser.add_argument("--cuda", required=True, help="the build's CUDA toolkit; empty for none")
    parser.add_argument("--python", type=Path, help="make a wheel for it, instead of the tree")
    args = parser.parse_args()
    prefix, version = args.libraries.resolve(), output_of(TOOL, "--version").split()[1]
    os.environ["PATH"] = f"{sys.prefix}/bin:{prefix}/bin:{os.environ['PATH']}"
    args.dist.mkdir(parents=True, exist_ok=True)
    if args.python:
        print(make_wheel(args.dist, prefix, args.cuda, version, args.python))
    else:
        print(make_tree(args.dist, prefix, args.cuda, version))


if __name__ == "__main__":
    main()
