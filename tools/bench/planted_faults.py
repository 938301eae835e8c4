"""Plants a fault in a renamed copy of a corpus model, and asks `check` where it is."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from onnx import numpy_helper

from scorecard import corpus_models

SWAPS = {"Add": "Sub", "Sub": "Add", "Relu": "Abs", "Sigmoid": "Tanh", "Erf": "Tanh", "Sin": "Cos"}


def plant(graph: onnx.GraphProto, dice: random.Random) -> str:
    """Changes one operator, or one weight by 5%, and returns the node's name."""
    weights = {w.name: w for w in graph.initializer if w.data_type == onnx.TensorProto.FLOAT}
    uses = [name for node in graph.node for name in node.input]
    while True:
        node = dice.choice(graph.node)
        if node.op_type in SWAPS:
            node.op_type = SWAPS[node.op_type]
            return str(node.name)
        if len(node.input) > 1 and node.input[1] in weights and uses.count(node.input[1]) == 1:
            weight = weights[node.input[1]]
            weight.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(weight) * 1.05, weight.name)
            )
            return str(node.name)


def rename(graph: onnx.GraphProto) -> None:
    """Leaves the names of the interface, and of what subgraphs read."""
    has_subgraphs = any(a.HasField("g") for node in graph.node for a in node.attribute)
    outputs = {value.name for value in graph.output}
    names = {"": ""}
    del graph.value_info[:]
    for index, node in enumerate(graph.node):
        node.name = f"node {index}"
        if not has_subgraphs:
            names |= {
                name: f"{index}:{k}" for k, name in enumerate(node.output) if name not in outputs
            }
            node.input[:] = [names.get(name, name) for name in node.input]
            node.output[:] = [name and names.get(name, name) for name in node.output]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    dice, models, verdicts = random.Random(args.seed), corpus_models(args.corpus, []), list[bool]()
    with tempfile.TemporaryDirectory() as scratch:
        faulty = Path(scratch, "faulty.onnx")
        while len(verdicts) < args.count:
            source, inputs = dice.choice(models)
            model = onnx.load(source)
            rename(model.graph)
            planted = plant(model.graph, dice)
            onnx.save(model, faulty)
            command = [args.tool, "check", source, faulty, "--data", inputs[0], "--json"]
            report = json.loads(subprocess.run(command, capture_output=True).stdout)
            # Such a fault changes no output, or stops the run, whose error names a node itself.
            if report["ok"] or "error" in report["data_sets"][0]:
                print(f"{source.parent.name}: the fault in {planted} gives no wrong output")
                continue
            found = report.get("culprit", {}).get("node")
            verdicts.append(found == planted)
            print(f"{source.parent.name}: planted in {planted}, found in {found}", flush=True)
    print(f"planted faults: {sum(verdicts)}/{len(verdicts)} found")
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
