"""What optimizing does to a model in ONNX Runtime, with all of that runtime's optimizations on.

speed_in_runtime.py TOOL CORPUS. Both models take turns on one thread; the best CPU times count.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

from processes import call
from scorecard import corpus_models

FUSIONS = ("Attention", "LayerNorm", "Gelu")


def load(path: Path, fused: Path, disabled: list[str]) -> tuple[ort.InferenceSession, Counter[str]]:
    """A session, and how many operators of each kind of fusion it runs."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.optimized_model_filepath = str(fused)
    session = ort.InferenceSession(str(path), options, disabled_optimizers=disabled)
    nodes = onnx.load(fused).graph.node
    return session, Counter(kind for node in nodes for kind in FUSIONS if kind in node.op_type)


def best_times(sessions: list[ort.InferenceSession], feed: dict[str, np.ndarray]) -> list[float]:
    times: list[list[float]] = [[] for _ in sessions]
    while sum(times[0]) < 1 or len(times[0]) < 5:
        for session, own in zip(sessions, times, strict=True):
            start = time.thread_time()
            session.run(None, feed)
            own.append(time.thread_time() - start)
    return [min(own) for own in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--flags", default="", help="more arguments, as in --flags='--opset 24'")
    parser.add_argument("--only", nargs="+", default=[], help="just these models")
    parser.add_argument("--disable", nargs="+", default=[], help="ONNX Runtime's optimizers")
    args = parser.parse_args()
    print("| Model | Original, ms | Optimized / original | Fusions lost |\n|---|--:|--:|---|")
    ratios, any_lost = [], False
    with tempfile.TemporaryDirectory() as scratch:
        after, fused = Path(scratch, "after.onnx"), Path(scratch, "fused.onnx")
        for source, inputs in corpus_models(args.corpus, args.only):
            call(args.tool, source, after, *args.flags.split())
            (old, had), (new, has) = (load(path, fused, args.disable) for path in (source, after))
            before, now = best_times([old, new], dict(np.load(inputs[0])))
            lost = ", ".join(f"{count} {kind}" for kind, count in (had - has).items())
            ratios.append(now / before)
            any_lost |= bool(lost)
            cells = [source.parent.name, f"{before * 1e3:.1f}", f"{ratios[-1]:.2f}", lost or "none"]
            print("|", " | ".join(cells), "|", flush=True)
    print(
        f"time: {statistics.geometric_mean(ratios):.2f}x the original's (worst {max(ratios):.2f}x)"
    )
    return int(any_lost)


if __name__ == "__main__":
    sys.exit(main())
