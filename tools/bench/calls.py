"""Times each command and each Python call, in milliseconds, on a few models of the corpus."""

import argparse
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

import onnx_opt

Calls = dict[str, Callable[[], object]]


def run_command(*words: object) -> None:
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True)
    # With 1 it has found a difference, which is also an answer.
    if done.returncode not in (0, 1):
        raise SystemExit(done.stderr)


def commands(tool: Path, model: Path, slim: Path, out: Path) -> Calls:
    data = ["--data", model.with_name("inputs_0.npz")]
    last_value = onnx_opt.load(model).graph.outputs[0].name
    arguments: dict[str, list[object]] = {
        "IN OUT": [model, out],
        "IN OUT --opset 24": [model, out, "--opset", 24],
        "IN OUT --fp16": [model, out, "--fp16"],
        "IN OUT --report": [model, out, "--report", out.with_suffix(".html")],
        "IN OUT --check": [model, out, "--check"],
        "IN OUT --check=each": [model, out, "--check=each", *data],
        "info": ["info", model],
        "print": ["print", model],
        "diff": ["diff", model, slim],
        "explain": ["explain", model, last_value],
        "run": ["run", model, *data],
        "check --data": ["check", model, slim, *data],
        "check --data --float64": ["check", model, slim, *data, "--float64"],
        "reduce": ["reduce", model, *data, "-o", out, "--", "false"],
    }
    return {f"onnx-opt {k}": partial(run_command, tool, *v) for k, v in arguments.items()}


def python_calls(path: Path, slim: Path, out: Path) -> Calls:
    model, inputs = onnx_opt.load(path), dict(np.load(path.with_name("inputs_0.npz")))
    proto, session = onnx_opt.to_proto(model), onnx_opt.Session(model)
    return {
        "load(path)": partial(onnx_opt.load, path),
        "save(model)": partial(onnx_opt.save, model, out),
        "model.clone()": model.clone,
        "to_bytes(model)": partial(onnx_opt.to_bytes, model),
        "to_proto(model)": partial(onnx_opt.to_proto, model),
        "infer_shapes(model)": partial(onnx_opt.infer_shapes, model),
        "optimize(model)": partial(onnx_opt.optimize, model),
        "optimize(proto)": partial(onnx_opt.optimize, proto),
        "Session(model)": partial(onnx_opt.Session, model),
        "session.run(inputs)": partial(session.run, inputs),
        "check(model, other, data)": partial(onnx_opt.check, model, slim, data=inputs),
    }


def processor_seconds() -> float:
    own, children = time.process_time(), os.times()
    return own + children.children_user + children.children_system


def best_time(call: Callable[[], object], out: Path, args: argparse.Namespace) -> float:
    clock = processor_seconds if args.cpu_time else time.perf_counter
    times: list[float] = []
    while len(times) < args.repeat and sum(times) < 2:
        out.unlink(missing_ok=True)
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the onnx-opt executable")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=["lstm_loop", "llama_kv", "bert_base"])
    parser.add_argument("--repeat", type=int, default=5, help="at most; slow calls run less often")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    args = parser.parse_args()
    rows: dict[str, list[str]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        slim, out = Path(scratch, "slim.onnx"), Path(scratch, "out.onnx")
        for name in args.names:
            model = args.corpus / name / "model.onnx"
            run_command(args.tool, model, slim)
            calls = commands(args.tool, model, slim, out) | python_calls(model, slim, out)
            for label, call in calls.items():
                rows.setdefault(label, []).append(f"{1e3 * best_time(call, out, args):,.1f}")
    print("| Call |", " | ".join(args.names), "|\n|---|" + "--:|" * len(args.names))
    for label, cells in rows.items():
        print(f"| `{label}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
