"""Scores an onnx-opt executable.

  scorecard.py TOOL traps DIR          every DIR/*.onnxtxt keeps its interface and its results
  scorecard.py TOOL corpus DIR         results, nodes left, time and memory, beside the peers
  scorecard.py TOOL round_trip DIR     every corpus model loads and saves to an equal proto
  scorecard.py TOOL execute DIR        `run` agrees with ONNX Runtime on every corpus model
  scorecard.py TOOL conformance [DIR]  `run` reproduces ONNX's backend test data

Exits 1 on any wrong result; the last line is the summary.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from peers import PEERS, run_peer
from processes import Wrong, call, measure
from referee import check_equivalent, compare, count_nodes, referee, trap_feeds


@dataclass
class Score:
    nodes: int
    seconds: float
    mebibytes: float

    def __str__(self) -> str:
        return f"{self.nodes}, {self.seconds:.2f} s, {self.mebibytes:.0f} MiB"


def corpus_models(folder: Path, names: list[str]) -> list[tuple[Path, list[Path]]]:
    paths = [p for p in sorted(folder.glob("*/model.onnx")) if not names or p.parent.name in names]
    return [(path, sorted(path.parent.glob("inputs_*.npz"))) for path in paths]


def summarize(what: str, total: int, faults: dict[str, str], extra: str = "") -> int:
    for name, fault in faults.items():
        print(f"WRONG {name}:", *fault.split())
    print(f"{what}: {total - len(faults)}/{total} right{extra}")
    return 1 if faults or not total else 0


def traps(tool: str, folder: Path, scratch: Path, args: argparse.Namespace) -> int:
    paths, faults = sorted(folder.glob("*.onnxtxt")), {}
    before, after = scratch / "before.onnx", scratch / "after.onnx"
    for path in paths:
        model = onnx.parser.parse_model(path.read_text())
        onnx.save(model, before)
        after.unlink(missing_ok=True)
        try:
            call(tool, before, after, *args.flags.split(), timeout=30)
            check_equivalent(before, after, trap_feeds(model, path.read_text()), 1e-4)
        except Wrong as fault:
            faults[path.stem] = str(fault)
    return summarize("traps", len(paths), faults)


def score(who: str, source: Path, inputs: list[Path], target: Path, command: list[Any]) -> Score:
    """A peer's time leaves out Python's start and imports; ours is the whole process."""
    target.unlink(missing_ok=True)
    # Otherwise whoever goes first would fetch the model from the disk for the others.
    call("cksum", source)
    cost = run_peer(who, source, target) if who in PEERS else measure(*command)
    check_equivalent(source, target, [dict(np.load(path)) for path in inputs], 1e-3)
    if who not in PEERS and target.stat().st_size > 1.05 * source.stat().st_size + 2**20:
        raise Wrong("the file grew")
    return Score(count_nodes(target), *cost)


def against_best_peer(rows: list[dict[str, Score]]) -> str:
    contested = [row for row in rows if "onnx-opt" in row and len(row) > 1]
    text = ""
    for figure in ("nodes", "seconds", "mebibytes") if contested else ():
        ratios = [
            getattr(row["onnx-opt"], figure)
            / min(getattr(row[who], figure) for who in PEERS if who in row)
            for row in contested
        ]
        mean = statistics.geometric_mean(ratios)
        text += f"; {figure} {mean:.2f}x the best peer's (worst {max(ratios):.2f}x)"
    return text


def corpus(tool: str, folder: Path, scratch: Path, args: argparse.Namespace) -> int:
    entrants = ["onnx-opt", *args.peers]
    models, faults, target = corpus_models(folder, args.only), {}, scratch / "after.onnx"
    rows: dict[str, dict[str, Score]] = {}
    print("| Model | Nodes |", " | ".join(entrants), "|")
    print("|---|--:|" + "--:|" * len(entrants))
    for source, inputs in models:
        name = source.parent.name
        row = rows[name] = {}
        for who in entrants:
            try:
                command = [tool, source, target, *args.flags.split()]
                row[who] = score(who, source, inputs, target, command)
            except Wrong as fault:
                if who not in PEERS:
                    faults[name] = str(fault)
        cells = [str(row.get(who, "fails")) for who in entrants]
        print(f"| {name} | {count_nodes(source)} |", " | ".join(cells), "|", flush=True)
    if args.json:
        args.json.write_text(json.dumps(rows, indent=1, default=asdict))
    return summarize("corpus", len(models), faults, against_best_peer(list(rows.values())))


def execute(tool: str, folder: Path, scratch: Path, args: argparse.Namespace) -> int:
    models, faults, target = corpus_models(folder, args.only), {}, scratch / "outputs.npz"
    for source, inputs in models:
        session = referee(source)
        try:
            for path in inputs:
                target.unlink(missing_ok=True)
                call(tool, "run", source, "--data", path, "-o", target)
                got = dict(np.load(target))
                expected = session.run(None, dict(np.load(path)))
                for output, want in zip(session.get_outputs(), expected, strict=True):
                    compare(output.name, got.get(output.name), want, 1e-3)
        except Wrong as fault:
            faults[source.parent.name] = str(fault)
    return summarize("execute", len(models), faults)


def round_trip(tool: str, folder: Path, scratch: Path, args: argparse.Namespace) -> int:
    models, faults, target = corpus_models(folder, args.only), {}, scratch / "after.onnx"
    for source, _ in models:
        try:
            call(tool, source, target, "--passes", "none")
            if onnx.load(source) != onnx.load(target):
                raise Wrong("the proto differs")
        except Wrong as fault:
            faults[source.parent.name] = str(fault)
    return summarize("round_trip", len(models), faults)


def read_value(path: Path, kind: onnx.TypeProto) -> Any:
    message, convert = {
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }.get(kind.WhichOneof("value"), (onnx.TensorProto, numpy_helper.to_array))
    if not path.exists():
        raise Wrong(f"{path.name} was not written")
    return convert(message.FromString(path.read_bytes()))


def conformance(tool: str, folder: Path, scratch: Path, _: argparse.Namespace) -> int:
    """Leaves out training ops, and cases that expect one particular random stream."""
    skipped = ("training_dropout", "bernoulli", "adagrad", "adam", "momentum", "gradient")
    cases = [
        p
        for p in sorted(folder.glob("*/*/model.onnx"))
        if (p.parent / "test_data_set_0").exists() and not any(s in p.parent.name for s in skipped)
    ]
    faults = {}
    for index, path in enumerate(cases):
        data, target = path.parent / "test_data_set_0", scratch / str(index)
        try:
            call(tool, "run", path, "--data", data, "-o", target, timeout=30)
            for i, output in enumerate(onnx.load(path).graph.output):
                got, want = (read_value(d / f"output_{i}.pb", output.type) for d in (target, data))
                compare(output.name, got, want, 1e-3)
        except Wrong as fault:
            faults[path.parent.name] = str(fault)
    return summarize("conformance", len(cases), faults)


def main() -> int:
    checks = {f.__name__: f for f in (traps, corpus, round_trip, execute, conformance)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tool")
    parser.add_argument("check", choices=checks)
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path(onnx.__file__).parent / "backend/test/data"
    )
    parser.add_argument(
        "--flags", default="", help="traps, corpus: more arguments, as in --flags='--opset 24'"
    )
    parser.add_argument("--only", nargs="+", default=[], help="corpus, execute: just these models")
    parser.add_argument(
        "--peers", nargs="*", choices=PEERS, default=list(PEERS), help="corpus: just these, or none"
    )
    parser.add_argument("--json", type=Path, help="corpus: also write the figures here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return checks[args.check](os.path.abspath(args.tool), args.folder, Path(scratch), args)


if __name__ == "__main__":
    sys.exit(main())
