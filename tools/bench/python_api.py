"""Times the Python package beside onnx_ir, and beside the command. Each figure is the best of 7."""

import argparse
import gc
import tempfile
import time
from pathlib import Path
from typing import Any

import onnx_ir

import onnx_opt
from processes import measure

REPEAT = 7


def walk(model: Any) -> int:
    uses = 0
    for node in model.graph:
        for value in node.inputs:
            if value is not None:
                for use in value.uses():
                    uses += use.node is node
    return uses


def load_walk_save(package: Any, source: Path, target: Path) -> list[float]:
    target.unlink(missing_ok=True)
    gc.collect()
    start = time.perf_counter()
    model = package.load(source)
    loaded = time.perf_counter()
    walk(model)
    walked = time.perf_counter()
    package.save(model, target)
    return [loaded - start, walked - loaded, time.perf_counter() - walked]


def optimize_both_ways(tool: Path, source: Path, target: Path) -> list[float]:
    target.unlink(missing_ok=True)
    start = time.perf_counter()
    onnx_opt.save(onnx_opt.optimize(source), target)
    seconds = time.perf_counter() - start
    target.unlink()
    return [seconds, measure(tool, source, target).seconds]


def row(name: str, step: str, ours: float, theirs: float) -> None:
    print(f"| {name} | {step} | {1e3 * ours:.2f} | {1e3 * theirs:.2f} | {theirs / ours:.2f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the onnx-opt executable")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=["swin", "bert_base"])
    args = parser.parse_args()
    print("| Model | Step | onnx_opt, ms | Other, ms | Speedup |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.names:
            source, target = args.corpus / name / "model.onnx", Path(scratch, "out.onnx")
            assert walk(onnx_opt.load(source)) == walk(onnx_ir.load(source))
            runs = [
                load_walk_save(onnx_opt, source, target) + load_walk_save(onnx_ir, source, target)
                for _ in range(REPEAT)
            ]
            best = [min(times) for times in zip(*runs, strict=True)]
            for i, step in enumerate(["load", "walk", "save"]):
                row(name, f"{step}, against onnx_ir", best[i], best[i + 3])
            row(name, "all three", sum(best[:3]), sum(best[3:]))
            runs = [optimize_both_ways(args.tool, source, target) for _ in range(REPEAT)]
            ours, command = (min(times) for times in zip(*runs, strict=True))
            row(name, "optimize and save, against the command", ours, command)


if __name__ == "__main__":
    main()
