"""Has ONNX Runtime judge the optimizer on the tests' random graphs: random_graphs.py TOOL DIR.

The tests compare results with our own executor, which shares its shape rules with the optimizer.
"""

import contextlib
import multiprocessing
import sys
import tempfile
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

from processes import Wrong, call
from referee import Feed, compare, random_feed, referee

SIZES = [[5, 7, 2], [2, 3, 4], [1], [1, 6], [6, 1], [0, 3], [4, 0]]


def has_zero_beside_minus_one(tool: str, source: Path, feed: Feed, scratch: Path) -> bool:
    """The standard forbids such a target for a Reshape, but ONNX Runtime makes up a size."""
    np.savez(scratch / "feed.npz", **feed)
    try:
        call(tool, "run", source, "--data", scratch / "feed.npz", "-o", scratch / "outputs")
    except Wrong as error:
        return "cannot reshape" in str(error)
    return False


def judge(tool: str, source: Path, target: Path, has_run: Event) -> None:
    """Sets `has_run` once ONNX Runtime has run the original; only then does the graph count."""
    model, cases = onnx.load(source), []
    if not all(value.type.tensor_type.HasField("shape") for value in model.graph.input):
        return
    with contextlib.suppress(Exception):
        old = referee(source, threads=1)
        for seed, sizes in enumerate(SIZES):
            feed = random_feed(model, sizes, seed)
            with contextlib.suppress(Exception):
                runs = [old.run(None, feed) for _ in range(10)]
                # A Dropout may be told to train, and is then random.
                np.testing.assert_equal(runs[1:], runs[:-1])
                cases.append((sizes, feed, runs[0]))
    if cases:
        has_run.set()
        call(tool, source, target)
    for sizes, feed, expected in cases:
        try:
            results = referee(target, threads=1).run(None, feed)
            for index, (got, want) in enumerate(zip(results, expected, strict=True)):
                compare(f"output {index}", got, want, 1e-2)
        except Exception as error:
            if not has_zero_beside_minus_one(tool, source, feed, target.parent):
                sys.exit(f"at sizes {sizes}: {str(error)[:300]}")


def main(tool: str, folder: Path) -> int:
    ort.set_default_logger_severity(4)
    judged = wrong = 0
    with tempfile.TemporaryDirectory() as scratch:
        for source in sorted(folder.glob("*.onnx")):
            # In a process of its own, since some graphs crash ONNX Runtime.
            has_run = multiprocessing.Event()
            arguments = (tool, source, Path(scratch, "after.onnx"), has_run)
            process = multiprocessing.Process(target=judge, args=arguments)
            process.start()
            process.join()
            judged += has_run.is_set()
            if has_run.is_set() and process.exitcode != 0:
                wrong += 1
                print(f"WRONG {source.name}", flush=True)
    print(f"random graphs: {judged - wrong}/{judged} right")
    return int(wrong > 0 or judged == 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
