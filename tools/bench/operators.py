"""Times each operator on a large input, beside ONNX Runtime, and compares the results.

Both run a graph of one node through Python, on one thread. A figure is the least CPU time of
several runs, in which the two take turns.
"""

import argparse
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

import onnx_opt
from operators_cases import Case, Weight, all_cases
from processes import Wrong
from referee import compare, referee

RANDOM = re.compile("Random|Bernoulli|Multinomial")
TOLERANCE = 1e-3
SLOW = 3


def value_info(name: str, value: Any) -> onnx.ValueInfoProto:
    is_sequence = isinstance(value, list)
    first = value[0] if is_sequence else value
    make = helper.make_tensor_sequence_value_info if is_sequence else helper.make_tensor_value_info
    return make(name, helper.np_dtype_to_tensor_dtype(first.dtype), first.shape)


def model_and_feed(case: Case) -> tuple[onnx.ModelProto, dict[str, Any]]:
    names = ["" if value is None else f"x{i}" for i, value in enumerate(case.inputs)]
    feed, weights = {}, []
    for name, value in zip(names, case.inputs, strict=True):
        if isinstance(value, np.ndarray | tuple):
            feed[name] = list(value) if isinstance(value, tuple) else value
        elif name:
            array = value.array if isinstance(value, Weight) else np.array(value)
            weights.append(numpy_helper.from_array(array, name))
    domain, _, op = case.op.rpartition(".")
    outputs = [f"y{i}" for i in range(case.outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **case.attributes)],
        "g",
        [value_info(name, value) for name, value in feed.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        weights,
    )
    opsets = [helper.make_opsetid(*pair) for pair in {"": 23, domain: case.opset}.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def race(calls: list[Callable[[], Any]], rounds: int) -> list[float]:
    best = [float("inf")] * len(calls)
    for _ in range(rounds):
        for i, call in enumerate(calls):
            # The first run fills the caches that the other has just used.
            for _ in range(2):
                start = time.thread_time()
                call()
                best[i] = min(best[i], time.thread_time() - start)
    return best


def comparable(result: Any) -> Any:
    """A sequence of maps becomes a table."""
    is_maps = isinstance(result, list) and isinstance(result[0], dict)
    return np.array([sorted(row.items()) for row in result]) if is_maps else result


def measure(case: Case, path: Path, rounds: int) -> list[float]:
    model, feed = model_and_feed(case)
    onnx.save(model, path)
    ours, theirs = onnx_opt.Session(model), referee(path, threads=1)
    for (name, got), want in zip(ours.run(feed).items(), theirs.run(None, feed), strict=True):
        if not RANDOM.match(case.op):
            compare(name, comparable(got), comparable(want), TOLERANCE)
    return race([lambda: ours.run(feed), lambda: theirs.run(None, feed)], rounds)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the titles")
    parser.add_argument("--rounds", type=int, default=4)
    args = parser.parse_args()
    cases = [case for case in all_cases() if re.search(args.filter, case.title)]
    if not cases:
        parser.error("no title matches")
    onnx_opt.set_num_threads(1)
    ratios, failures = {}, 0
    print("| Case | onnx-opt, ms | ONNX Runtime, ms | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases:
            try:
                ours, theirs = measure(case, Path(folder, "model.onnx"), args.rounds)
            except Exception as error:
                failures += 1
                kind = "differs" if isinstance(error, Wrong) else "fails"
                print(f"| {case.title} | {kind}: {str(error)[:200]} | | |", flush=True)
                continue
            ratio = ratios[case.title] = ours / theirs
            print(f"| {case.title} | {1e3 * ours:.3f} | {1e3 * theirs:.3f} | {ratio:.2f} |")
    if ratios:
        operators = {title.split()[0] for title in ratios}
        print(
            f"\n{len(ratios)} cases of {len(operators)} operators take "
            f"{statistics.median(ratios.values()):.2f}x ONNX Runtime's time in the median."
        )
    for title in sorted(ratios, key=ratios.__getitem__, reverse=True):
        if ratios[title] > SLOW:
            print(f"Over {SLOW}x: {title}, {ratios[title]:.1f}x")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
