"""Puts the kernels' tests and benchmark beside the wheel. ./dev gpu-kit calls it."""

import os
import shutil
import sys
from pathlib import Path

from assemble import write_licenses
from bundle import bundle

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def main(kit: Path, prefix: Path, cuda: str) -> None:
    os.environ["PATH"] = f"{sys.prefix}/bin:{prefix}/bin:{os.environ['PATH']}"
    tests = Path("tests/kernels")
    binaries = {ROOT / "bazel-bin" / tests / "kernels": kit / tests / "kernels"}
    shutil.rmtree(kit / "licenses", ignore_errors=True)
    write_licenses(bundle(binaries, kit / "lib", prefix), prefix, cuda, kit / "licenses")
    shutil.copy(ROOT / tests / "pad_batch_examples.json", kit / tests)
    shutil.copy(ROOT / "tools/bench/kernels.py", kit)
    shutil.copy(HERE / "gpu_kit.sh", kit / "run")
    print(kit / "run")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3])
