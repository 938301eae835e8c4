"""Slow tests of what ./dev package makes, away from the checkout: ./dev test-package runs them."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def run(*command, **options):
    done = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def environment(name):
    return Path(run(ROOT / "dev", "env", name).strip())


def assert_loads_nothing_from_conda(binary):
    cache = environment("build").parent
    assert f"{cache}{os.sep}" not in run("ldd", binary)


def assert_has_licenses(folder):
    has_cuda = bool(shutil.which("nvcc")) and os.environ.get("ONNX_OPT_CUDA") != "0"
    texts = b"".join(path.read_bytes() for path in folder.glob("cuda-cudart*/*"))
    assert (b"NVIDIA" in texts) == has_cuda
    assert (folder / "LICENSE").is_file() and (folder / "libprotobuf/README").is_file()


@pytest.fixture(autouse=True)
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """Moved after it is made, as a user would. Any nvcc is found through a script."""
    folder = tmp_path_factory.mktemp("package")
    if nvcc := shutil.which("nvcc"):
        (folder / "nvcc").write_text(f'#!/bin/sh\nexec "{nvcc}" "$@"\n')
        (folder / "nvcc").chmod(0o755)
    path = f"{folder}:{os.environ['PATH']}"
    run(ROOT / "dev", "package", folder / "made", env=os.environ | {"PATH": path})
    return (folder / "made").rename(folder / "moved")
