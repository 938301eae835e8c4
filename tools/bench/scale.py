"""Times onnx-opt on huge weights and on huge graphs. Needs 9 GiB of free disk."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from processes import Cost, measure

WIDTH = 4096


def save(path: Path, nodes: list[onnx.NodeProto], weights: list[TensorProto]) -> None:
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", WIDTH])
        for name in (nodes[0].input[0], nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, path.stem, [x], [y], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    path.write_bytes(model.SerializeToString())


def write_heavy(path: Path, layers: int = 64) -> Path:
    """MatMul, Identity and Relu in each layer, with 64 MiB of weights. Returns the data file."""
    rng, data = np.random.default_rng(0), path.with_suffix(".data")
    nodes, weights = [], []
    with data.open("wb") as file:
        for i in range(layers):
            weight = TensorProto(name=f"w{i}", data_type=TensorProto.FLOAT, dims=[WIDTH, WIDTH])
            weight.data_location = TensorProto.EXTERNAL
            weight.external_data.add(key="location", value=data.name)
            weight.external_data.add(key="offset", value=str(file.tell()))
            length = file.write(rng.random((WIDTH, WIDTH), np.float32).data)
            weight.external_data.add(key="length", value=str(length))
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"]))
            nodes.append(helper.make_node("Identity", [f"p{i}"], [f"q{i}"]))
            nodes.append(helper.make_node("Relu", [f"q{i}"], [f"x{i + 1}"]))
    save(path, nodes, weights)
    return data


def write_chain(path: Path, length: int) -> None:
    """Three nodes in eight can be removed. One constant is shared by an eighth of them."""
    steps: list[tuple[str, list[str], dict[str, list[int]]]] = [
        ("Add", ["bias"], {}),
        ("Relu", [], {}),
        ("Transpose", [], {"perm": [1, 0]}),
        ("Transpose", [], {"perm": [1, 0]}),
        ("Sin", [], {}),
        ("Identity", [], {}),
        ("Softmax", [], {}),
        ("Tanh", [], {}),
    ]
    nodes = []
    for i in range(length):
        op, others, attributes = steps[i % len(steps)]
        nodes.append(helper.make_node(op, [f"x{i}", *others], [f"x{i + 1}"], **attributes))
    save(path, nodes, [numpy_helper.from_array(np.arange(WIDTH, dtype=np.float32), "bias")])


def best(commands: list[list[object]], output: Path, repeat: int) -> list[Cost]:
    """The fastest run of each command, taking turns. They write into the folder `output`."""
    runs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(repeat):
        for command, costs in zip(commands, runs, strict=True):
            os.sync()
            costs.append(measure(*command))
            for file in output.iterdir():
                file.unlink()
    return [min(costs) for costs in runs]


def weights(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    model = scratch / "heavy.onnx"
    data = write_heavy(model)
    copy, ours = best(
        [
            ["sh", "-c", 'cp "$0" "$1" "$2" && sync "$2"/*', model, data, output],
            [args.tool, model, output / "out.onnx"],
        ],
        output,
        args.repeat,
    )
    data.unlink()
    yield row("4 GiB of external weights, `cp` and `sync`", copy)
    yield row(f"the same, optimized: {ours.seconds / copy.seconds:.2f}x", ours)


def inline(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    model = args.corpus / "bert_base/model.onnx"
    (ours,) = best([[args.tool, model, output / "out.onnx"]], output, args.repeat)
    yield row(f"bert_base, {model.stat().st_size >> 20} MiB of inline weights", ours)


def chains(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    commands: list[list[object]] = []
    for length in (100_000, 1_000_000):
        write_chain(scratch / f"{length}.onnx", length)
        commands.append([args.tool, scratch / f"{length}.onnx", output / "out.onnx"])
    short, long = best(commands, output, args.repeat)
    yield row("a chain of 100,000 nodes", short)
    yield row(f"a chain of 1,000,000 nodes: {long.seconds / short.seconds:.1f}x", long)


def row(label: str, cost: Cost) -> str:
    return f"| {label} | {cost.seconds:.2f} | {cost.mebibytes:.0f} |"


def main() -> None:
    cases: dict[str, Callable[..., Iterator[str]]] = {
        case.__name__: case for case in (weights, inline, chains)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the onnx-opt executable")
    parser.add_argument("corpus", type=Path, help="scratch files go beside this folder")
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--repeat", type=int, default=3)
    args = parser.parse_args()
    print("| Case | Seconds | Peak MiB |\n|---|--:|--:|")
    # Not in /tmp, which may be held in memory.
    with tempfile.TemporaryDirectory(dir=args.corpus.parent) as scratch:
        output = Path(scratch, "output")
        output.mkdir()
        for name in args.only:
            for line in cases[name](args, Path(scratch), output):
                print(line, flush=True)


if __name__ == "__main__":
    main()
