"""./dev bench [NAME [OPTIONS...]]: fetches the peers and the corpus, then runs a benchmark.

Without a name it runs `corpus` and `scale`. Each takes --help.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
TOOL = ROOT / "bazel-bin/tools/onnx-opt"
CACHE = Path(os.environ["ONNX_OPT_CACHE"])
CORPUS = CACHE / "corpus"
UNSEEN = CACHE / "unseen"
PYTHON = CACHE / "peers/bin/python"
PIP = [str(PYTHON), "-m", "pip", "--disable-pip-version-check"]
PACKAGES = ["onnxsim", "onnxslim", "onnxscript", "onnx-ir", "onnxoptimizer", "onnxruntime"]
HELPERS = ["huggingface_hub", "threadpoolctl"]

# A script, and its first arguments.
BENCHMARKS: dict[str, list[str | Path]] = {
    "corpus": ["scorecard.py", TOOL, "corpus", CORPUS],
    "unseen": ["scorecard.py", TOOL, "corpus", UNSEEN],
    "speed_in_runtime": ["speed_in_runtime.py", TOOL, CORPUS],
    "unseen_in_runtime": ["speed_in_runtime.py", TOOL, UNSEEN],
    "random_graphs": ["random_graphs.py", TOOL],
    "planted_faults": ["planted_faults.py", TOOL, CORPUS],
    "half_precision": ["half_precision.py", TOOL, CORPUS],
    "scale": ["scale.py", TOOL, CORPUS],
    "traps": ["scorecard.py", TOOL, "traps", ROOT / "tests/passes/traps"],
    "round_trip": ["scorecard.py", TOOL, "round_trip", CORPUS],
    "execute": ["scorecard.py", TOOL, "execute", CORPUS],
    "conformance": ["scorecard.py", TOOL, "conformance", os.environ["ONNX_TEST_DATA"]],
    "inference": ["inference.py", "--tool", TOOL, CORPUS],
    "nodes": ["nodes.py", TOOL, CORPUS],
    "kernels": ["kernels.py"],
    "operators": ["operators.py"],
    "loader": ["loader.py", TOOL],
    "python": ["python_api.py", TOOL, CORPUS],
    "calls": ["calls.py", TOOL, CORPUS],
}


def install_peers() -> None:
    if not PYTHON.exists():
        venv.create(PYTHON.parents[1], symlinks=True, with_pip=True)
    subprocess.check_call([*PIP, "install", "--quiet", "--upgrade", *PACKAGES, *HELPERS])
    installed = subprocess.check_output([*PIP, "freeze"], text=True).split()
    print("Peers:", *(line for line in installed if line.startswith("onnx")), flush=True)


def export_from_torch(script: str, folder: Path) -> None:
    exporter = subprocess.check_output([ROOT / "dev", "env", "export"], text=True).strip()
    subprocess.check_call([f"{exporter}/bin/python", HERE / script, folder])


def fetch_corpus() -> None:
    export_from_torch("export_corpus.py", CORPUS)
    subprocess.check_call([PYTHON, HERE / "published.py", CORPUS])


def fetch_unseen() -> None:
    export_from_torch("export_unseen.py", UNSEEN)
    folders = [UNSEEN / "shufflenet", UNSEEN / "shufflenet_quantized"]
    subprocess.check_call([PYTHON, HERE / "quantize.py", *folders])
    venv.create(CACHE / "keras", symlinks=True, with_pip=True)
    keras = CACHE / "keras/bin/python"
    subprocess.check_call([keras, "-m", "pip", "install", "--quiet", "tensorflow-cpu", "tf2onnx"])
    subprocess.check_call([keras, HERE / "export_keras.py", UNSEEN])


def install_kernel_peers() -> Path:
    """In an environment of their own, as PyTorch and DALI are large."""
    python = CACHE / "kernel-peers/bin/python"
    if not python.exists():
        venv.create(python.parents[1], symlinks=True, with_pip=True)
    packages = ["torch", "onnx", "onnxruntime", "nvidia-dali-cuda130"]
    subprocess.check_call([python, "-m", "pip", "install", "--quiet", "--upgrade", *packages])
    return python


def install_wheel(python: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        wheel = subprocess.check_output([ROOT / "dev", "wheel", folder], text=True).strip()
        options = ["--quiet", "--force-reinstall", "--no-deps"]
        subprocess.check_call([python, "-m", "pip", "install", *options, wheel])


def run(name: str, options: list[str]) -> int:
    script, *arguments = BENCHMARKS[name]
    python = install_kernel_peers() if name in ("kernels", "loader") else PYTHON
    if name in ("python", "calls", "kernels", "operators", "loader"):
        install_wheel(python)
    for folder, fetch in [(CORPUS, fetch_corpus), (UNSEEN, fetch_unseen)]:
        if folder in arguments and not (folder / ".complete").exists():
            fetch()
            (folder / ".complete").touch()
    return subprocess.call([python, HERE / script, *arguments, *options])


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("name", nargs="?", choices=BENCHMARKS)
    parser.add_argument("options", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    install_peers()
    names = [args.name] if args.name else ["corpus", "scale"]
    return max([run(name, args.options) for name in names])


if __name__ == "__main__":
    sys.exit(main())
