"""Converts each model with --fp16, and compares in ONNX Runtime: half_precision.py TOOL DIR."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from processes import call
from referee import referee
from scorecard import corpus_models


def cosine(got: np.ndarray, want: np.ndarray) -> float:
    """Zero for another shape, and NaN for what is not finite."""
    if got.shape != want.shape:
        return 0
    a, b = got.astype(np.float64).ravel(), want.astype(np.float64).ravel()
    return 1 if np.array_equal(a, b) else float(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def main(tool: str, corpus: Path) -> int:
    print("| Model | File size | Least cosine similarity |\n|---|--:|--:|")
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        target = Path(scratch, "half.onnx")
        for source, inputs in corpus_models(corpus, sys.argv[3:]):
            call(tool, source, target, "--fp16")
            onnx.checker.check_model(str(target), full_check=True)
            old, new, cosines = referee(source), referee(target), []
            for feed in (dict(np.load(path)) for path in inputs):
                cosines += list(map(cosine, new.run(None, feed), old.run(None, feed)))
            passed &= bool(np.min(cosines) >= 0.999)
            size = target.stat().st_size / source.stat().st_size
            print(f"| {source.parent.name} | {size:.2f}x | {np.min(cosines):.6f} |", flush=True)
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
