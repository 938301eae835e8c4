"""Judges models from outside, with ONNX Runtime and the onnx package as referees."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper

from processes import Wrong

Feed = dict[str, np.ndarray]


def referee(path: Path, threads: int = 0) -> ort.InferenceSession:
    """A session that runs the graph as it is written."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    return ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def compare(name: str, got: Any, want: Any, tolerance: float) -> None:
    """Only floats may differ: by `tolerance`, relative to the element or the typical one."""
    if isinstance(want, list):
        if not isinstance(got, list) or len(got) != len(want):
            raise Wrong(f"{name}: another sequence length")
        for g, w in zip(got, want, strict=True):
            compare(name, g, w, tolerance)
        return
    if got is None or want is None:
        if got is not want:
            raise Wrong(f"{name}: optional differs")
        return
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise Wrong(f"{name}: {got.dtype}{got.shape}, expected {want.dtype}{want.shape}")
    if "float" not in want.dtype.name:
        if not np.array_equal(got, want):
            raise Wrong(f"{name}: values differ")
        return
    if want.dtype.itemsize == 2:
        tolerance = max(tolerance, 2e-2 if want.dtype.name == "bfloat16" else 4e-3)
    got, want = got.astype(np.float64), want.astype(np.float64)
    finite = np.abs(want[np.isfinite(want) & (want != 0)])
    typical = float(np.median(finite)) if finite.size else 1e-3
    if not np.allclose(got, want, rtol=tolerance, atol=tolerance * typical, equal_nan=True):
        raise Wrong(f"{name}: off by up to {np.nanmax(np.abs(got - want)):.3g}")


def passes_full_check(path: Path) -> bool:
    try:
        onnx.checker.check_model(str(path), full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


def check_equivalent(before: Path, after: Path, feeds: list[Feed], tolerance: float) -> None:
    old = referee(before)
    expected = [old.run(None, feed) for feed in feeds]
    try:
        onnx.checker.check_model(str(after), full_check=passes_full_check(before))
        new = referee(after)
        results = [new.run(None, feed) for feed in feeds]
    except Exception as error:
        raise Wrong(f"invalid output: {str(error)[:160]}") from None
    for ends in ("get_inputs", "get_overridable_initializers", "get_outputs"):
        if [(v.name, v.type) for v in getattr(old, ends)()] != [
            (v.name, v.type) for v in getattr(new, ends)()
        ]:
            raise Wrong("inputs or outputs changed")
    if added := domains(after) - domains(before) - {""}:
        raise Wrong(f"introduces ops of {sorted(added)}")
    for got, want in zip(results, expected, strict=True):
        for output, g, w in zip(old.get_outputs(), got, want, strict=True):
            compare(output.name, g, w, tolerance)


def random_feed(
    model: onnx.ModelProto, sizes: list[int], seed: int, names_bind: bool = True
) -> Feed:
    """Dynamic dims take `sizes` in turn; odd seeds leave out the inputs that have a default."""
    rng, turn = np.random.default_rng(seed), itertools.cycle(sizes)
    weights = {t.name for t in model.graph.initializer}
    named: dict[str, int] = {}
    feed = {}
    for value in model.graph.input:
        if value.name in weights and (model.ir_version < 4 or seed % 2):
            continue
        tensor, shape = value.type.tensor_type, list[int]()
        for dim in tensor.shape.dim:
            key = dim.dim_param if names_bind and dim.dim_param else f"{value.name}:{len(shape)}"
            if key not in named:
                named[key] = dim.dim_value if dim.HasField("dim_value") else next(turn)
            shape.append(named[key])
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        low, high = {"b": (0, 2), "u": (0, 5)}.get(dtype.kind, (-4, 5))
        data = rng.standard_normal(shape) if dtype.kind == "f" else rng.integers(low, high, shape)
        feed[value.name] = np.asarray(data).astype(dtype)
    return feed


def trap_feeds(model: onnx.ModelProto, text: str) -> list[Feed]:
    """The comment `sizes: 0 3` adds a feed with those dynamic sizes, whatever the axes' names."""
    cycles = [[1], [2], [5], [1, 2, 5], [5, 1, 2], [2, 5, 1], [2, 1, 5]] * 4
    asked = [
        [int(n) for n in line.split()] for line in re.findall(r"^# sizes:(.*)$", text, re.MULTILINE)
    ]
    return [random_feed(model, sizes, seed) for seed, sizes in enumerate(cycles)] + [
        random_feed(model, sizes, 0, names_bind=False) for sizes in asked
    ]


def nodes_of(nodes: Any) -> Iterator[onnx.NodeProto]:
    for node in nodes:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from nodes_of(attribute.g.node)


def domains(path: Path) -> set[str]:
    model = onnx.load(path, load_external_data=False)
    return {n.domain for owner in (model.graph, *model.functions) for n in nodes_of(owner.node)}


def count_nodes(path: Path) -> int:
    """Nodes other than Constant, with subgraphs, and with local functions expanded at each call."""
    model = onnx.load(path, load_external_data=False)
    bodies = {(f.domain, f.name): f.node for f in model.functions}

    def count(nodes: Any) -> int:
        return sum(
            count(bodies[n.domain, n.op_type])
            if (n.domain, n.op_type) in bodies
            else n.op_type != "Constant"
            for n in nodes_of(nodes)
        )

    return count(model.graph.node)
