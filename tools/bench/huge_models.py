"""Writes models with huge weights, and with long or wide graphs."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 4096


def save(path: Path, nodes: list[onnx.NodeProto], weights: list[TensorProto]) -> None:
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", WIDTH])
        for name in (nodes[0].input[0], nodes[-1].output[0])
    )
    graph = helper.make_graph(nodes, path.stem, [x], [y], weights)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    path.write_bytes(model.SerializeToString())


def external(file: BinaryIO, name: str, numbers: np.ndarray) -> TensorProto:
    weight = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=numbers.shape)
    weight.data_location = TensorProto.EXTERNAL
    weight.external_data.add(key="location", value=Path(file.name).name)
    weight.external_data.add(key="offset", value=str(file.tell()))
    weight.external_data.add(key="length", value=str(file.write(numbers.data)))
    return weight


def write_heavy(path: Path, layers: int = 64) -> Path:
    """MatMul, Identity and Relu in each layer, with 64 MiB of weights. Returns the data file."""
    rng, data = np.random.default_rng(0), path.with_suffix(".data")
    nodes, weights = [], []
    with data.open("wb") as file:
        for i in range(layers):
            weights.append(external(file, f"w{i}", rng.random((WIDTH, WIDTH), np.float32)))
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


def write_text(path: Path, inputs: str, lines: list[str], weights: list[TensorProto]) -> None:
    """The lines are nodes in ONNX's text form, and end in a matrix of floats, y."""
    body = "\n".join(lines)
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 18]> g ({inputs}) => (float[?, ?] y) {{ {body} }}'
    )
    model.graph.initializer.extend(weights)
    path.write_bytes(model.SerializeToString())


def vectors(count: int) -> list[TensorProto]:
    return [
        numpy_helper.from_array(np.arange(i, i + 8, dtype=np.float32), f"w{i}")
        for i in range(count)
    ]


def write_uses(path: Path, count: int) -> None:
    """Four kinds of node read one value. A quarter are repeats, and a quarter do nothing."""
    kinds = ["Add(v, w{})", "Tanh(v)", "Identity(v)", "Mul(v, w{})"]
    lines = [f"u{i} = {kinds[i % 4].format(i // 4)}" for i in range(count)]
    parts = ", ".join(f"u{i}" for i in range(count))
    lines = ["v = Relu(x)", *lines, f"y = Concat <axis = 1> ({parts})"]
    write_text(path, "float[batch, 8] x", lines, vectors(count // 4))


def write_initializers(path: Path, count: int) -> None:
    lines = [f"p{i} = Add(x{i}, w{i})  x{i + 1} = Sin(p{i})" for i in range(count)]
    write_text(path, "float[batch, 8] x0", [*lines, f"y = Relu(x{count})"], vectors(count))


def write_subgraphs(path: Path, count: int) -> None:
    """A chain of If nodes, whose branches all capture one value."""
    lines = [
        f"""x{i + 1} = If(c) <then_branch = t () => (a{i}) {{ a{i} = Add(x{i}, x0) }},
              else_branch = e () => (b{i}) {{ i{i} = Identity(x{i})  b{i} = Mul(i{i}, x0) }}>"""
        for i in range(count // 2)
    ]
    write_text(path, "float[batch, 8] x0, bool c", [*lines, f"y = Relu(x{count // 2})"], [])


WIDE: dict[str, tuple[Callable[[Path, int], None], int]] = {
    "uses of one value": (write_uses, 100_000),
    "initializers": (write_initializers, 100_000),
    "subgraphs": (write_subgraphs, 10_000),
}

DECODER_START = """
  zero = Constant <value_int = 0> ()  one = Constant <value_int = 1> ()
  first = Constant <value_ints = [0]> ()  last = Constant <value_ints = [-1]> ()
  half = Constant <value_ints = [64]> ()  whole = Constant <value_ints = [128]> ()
  two = Constant <value_float = 2.0> ()  epsilon = Constant <value_float = 1e-5> ()
  scale = Constant <value_float = 0.088388> ()  lowest = Constant <value_float = -1e4> ()
  nothing = Constant <value_float = 0.0> ()
  in_heads = Constant <value_ints = [0, 0, 32, 128]> ()
  joined = Constant <value_ints = [0, 0, 4096]> ()
  sizes = Shape(ids)  length = Gather(sizes, one)  places = Range(zero, length, one)
  rows = Unsqueeze(places, last)  future = Greater(places, rows)
  mask = Where(future, lowest, nothing)
  cos = Gather(cos_table, places)  sin = Gather(sin_table, places)
  x0 = Gather(embedding, ids)
"""


def write_decoder(path: Path, layers: int = 32) -> None:
    """Llama 7B, as PyTorch writes it without folding: 25 GiB of floats."""
    hidden, vocabulary, positions = 11008, 32000, 2048
    rng = np.random.default_rng(0)
    # Each weight is another window of these, as making 7 billion random numbers takes long.
    pool = rng.standard_normal(vocabulary * WIDTH + 10_000, np.float32) / np.float32(64)
    angles = np.outer(np.arange(positions), np.tile(1e4 ** -np.linspace(0, 1, 64, False), 2))
    lines = [DECODER_START]
    weights: list[TensorProto] = []

    def weight(name: str, *shape: int) -> str:
        numbers = pool[16 * len(weights) :][: math.prod(shape)].reshape(shape)
        weights.append(external(file, name, numbers if len(shape) > 1 else numbers + 1))
        return name

    def linear(y: str, x: str, outputs: int = WIDTH, inputs: int = WIDTH) -> None:
        lines.append(f"{y}_t = Transpose({weight(f'{y}_w', outputs, inputs)})")
        lines.append(f"{y} = MatMul({x}, {y}_t)")

    def normalize(y: str, x: str) -> None:
        lines.append(f"""{y}_2 = Pow({x}, two)  {y}_m = ReduceMean({y}_2, last)
            {y}_e = Add({y}_m, epsilon)  {y}_s = Sqrt({y}_e)  {y}_n = Div({x}, {y}_s)
            {y} = Mul({y}_n, {weight(f"{y}_w", WIDTH)})""")

    def attend(i: int) -> None:
        for p in (f"q{i}", f"k{i}", f"v{i}"):
            linear(p, f"n{i}")
            lines.append(f"{p}_r = Reshape({p}, in_heads)")
            lines.append(f"{p}_h = Transpose <perm = [0, 2, 1, 3]> ({p}_r)")
        for p in (f"q{i}", f"k{i}"):
            lines.append(f"""{p}_a = Slice({p}_h, first, half, last)
                {p}_b = Slice({p}_h, half, whole, last)  {p}_n = Neg({p}_b)
                {p}_j = Concat <axis = -1> ({p}_n, {p}_a)  {p}_c = Mul({p}_h, cos)
                {p}_s = Mul({p}_j, sin)  {p}_o = Add({p}_c, {p}_s)""")
        lines.append(f"""kt{i} = Transpose <perm = [0, 1, 3, 2]> (k{i}_o)
            s{i} = MatMul(q{i}_o, kt{i})  ss{i} = Mul(s{i}, scale)  sm{i} = Add(ss{i}, mask)
            p{i} = Softmax(sm{i})  c{i} = MatMul(p{i}, v{i}_h)
            ct{i} = Transpose <perm = [0, 2, 1, 3]> (c{i})  cr{i} = Reshape(ct{i}, joined)""")
        linear(f"o{i}", f"cr{i}")

    with path.with_suffix(".data").open("wb") as file:
        weight("embedding", vocabulary, WIDTH)
        for name, table in {"cos_table": np.cos(angles), "sin_table": np.sin(angles)}.items():
            weights.append(external(file, name, table.astype(np.float32)))
        for i in range(layers):
            normalize(f"n{i}", f"x{i}")
            attend(i)
            lines.append(f"h{i} = Add(x{i}, o{i})")
            normalize(f"m{i}", f"h{i}")
            linear(f"g{i}", f"m{i}", outputs=hidden)
            linear(f"u{i}", f"m{i}", outputs=hidden)
            lines.append(f"gs{i} = Sigmoid(g{i})  ga{i} = Mul(g{i}, gs{i})")
            lines.append(f"gu{i} = Mul(ga{i}, u{i})")
            linear(f"d{i}", f"gu{i}", inputs=hidden)
            lines.append(f"x{i + 1} = Add(h{i}, d{i})")
        normalize("final", f"x{layers}")
        linear("logits", "final", outputs=vocabulary)
    lines.append("y = Flatten <axis = 2> (logits)")
    write_text(path, "int64[batch, seq] ids", lines, weights)
