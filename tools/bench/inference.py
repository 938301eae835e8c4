#!/usr/bin/env python3
"""Times inference on the corpus: onnx-opt beside ONNX Runtime and onnx.reference.

ONNX Runtime runs with its graph optimizations off, so that all three run the same graph. Each
figure is the fastest of several runs on a model's first inputs, without loading or planning. With
one thread it is CPU time, which other processes disturb less.
"""

import argparse
import json
import signal
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import threadpoolctl
from onnx.reference import ReferenceEvaluator

REFERENCE_SECONDS = 20


def give_up(*_: object) -> None:
    raise TimeoutError


def fastest(run: Callable[[], object], threads: int, repeat: int) -> float:
    clock = time.process_time if threads == 1 else time.perf_counter
    times = []
    for _ in range(repeat):
        start = clock()
        run()
        times.append(clock() - start)
    return min(times)


def time_ours(tool: Path, model: Path, data: Path, threads: int, repeat: int) -> float:
    command = [tool, "run", model, "--data", data, "--threads", threads, "--repeat", repeat]
    report = json.loads(subprocess.check_output([*map(str, command), "--json"]))
    return float(min(report["data_sets"][0]["cpu_seconds" if threads == 1 else "seconds"]))


def time_onnxruntime(model: Path, data: Path, threads: int, repeat: int) -> float:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    feed = dict(np.load(data))
    return fastest(lambda: session.run(None, feed), threads, repeat)


def time_reference(model: Path, data: Path, threads: int) -> float | None:
    """One run, as it is slow; None if it cannot run the model, or not in time."""
    feed = dict(np.load(data))
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(REFERENCE_SECONDS)
    try:
        evaluator = ReferenceEvaluator(str(model))
        return fastest(lambda: evaluator.run(None, feed), threads, 1)
    except Exception:
        return None
    finally:
        signal.alarm(0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of NAME/model.onnx and inputs_0.npz")
    parser.add_argument("names", nargs="*", help="the models to time; by default all")
    parser.add_argument("--tool", type=Path, required=True, help="the onnx-opt executable")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--repeat", type=int, default=10)
    parser.add_argument("--no-reference", action="store_true", help="leave out onnx.reference")
    args = parser.parse_intermixed_args()
    threadpoolctl.threadpool_limits(args.threads)

    print("| Model | onnx-opt, ms | ONNX Runtime, ms | Ratio | onnx.reference, ms |")
    print("|---|--:|--:|--:|--:|")
    ratios, speedups = [], []
    for model in sorted(args.corpus.glob("*/model.onnx")):
        name, data = model.parent.name, model.with_name("inputs_0.npz")
        if args.names and name not in args.names:
            continue
        ours = time_ours(args.tool.resolve(), model, data, args.threads, args.repeat)
        theirs = time_onnxruntime(model, data, args.threads, args.repeat)
        reference = None if args.no_reference else time_reference(model, data, args.threads)
        ratios.append(ours / theirs)
        if reference:
            speedups.append(reference / ours)
        cells = [f"{1e3 * ours:.2f}", f"{1e3 * theirs:.2f}", f"{ratios[-1]:.2f}"]
        cells.append(f"{1e3 * reference:.0f}" if reference else "-")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    if not ratios:
        parser.error(f"no such model in {args.corpus}")
    mean = statistics.geometric_mean
    print(f"\n{mean(ratios):.2f}x ONNX Runtime's time (geometric mean; worst {max(ratios):.2f}x)")
    if speedups:
        print(f"{mean(speedups):.1f}x faster than onnx.reference (least {min(speedups):.1f}x)")


if __name__ == "__main__":
    main()
