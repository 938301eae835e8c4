"""Compares the executor with ONNX Runtime node by node: nodes.py TOOL CORPUS [NAME...].

Some models amplify rounding until no two runtimes agree on their outputs. Here each node of the
main graph gets ONNX Runtime's values as its inputs, so no error is passed on. For comparison, it
also shows how far ONNX Runtime strays from itself when its weights change in their last bit.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from referee import Feed, referee

# Of a node's largest element.
TOLERANCE = 1e-4


def run_referee(model: onnx.ModelProto, feed: Feed, scratch: Path) -> Feed:
    onnx.save(model, scratch / "model.onnx")
    session = referee(scratch / "model.onnx")
    results = zip(session.get_outputs(), session.run(None, feed), strict=True)
    return {output.name: value for output, value in results if isinstance(value, np.ndarray)}


def error(got: np.ndarray, want: np.ndarray) -> float:
    """The largest difference, as a share of the largest finite element."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return np.inf
    got, want = got.astype(np.float64), want.astype(np.float64)
    differs = (got != want) & ~(np.isnan(got) & np.isnan(want))
    if not differs.any():
        return 0.0
    scale = np.abs(want[np.isfinite(want)]).max(initial=1e-30)
    return float(np.nan_to_num(np.abs(got[differs] - want[differs]), nan=np.inf).max() / scale)


def sensitivity(path: Path, feed: Feed, scratch: Path) -> float:
    model, rng = onnx.load(path), np.random.default_rng(0)
    before = run_referee(model, feed, scratch)
    for weight in model.graph.initializer:
        if weight.data_type == onnx.TensorProto.FLOAT and np.prod(weight.dims) >= 64:
            array = numpy_helper.to_array(weight)
            nudged = np.nextafter(array, array * rng.integers(0, 3, array.shape, np.int8))
            weight.CopyFrom(numpy_helper.from_array(nudged, weight.name))
    after = run_referee(model, feed, scratch)
    return max(error(after[name], before[name]) for name in before)


def run_ours(tool: Path, model: Path, feed: Feed, scratch: Path) -> Feed:
    np.savez(scratch / "in.npz", **feed)
    command = [tool, "run", model, "--data", scratch / "in.npz", "-o", scratch / "out.npz"]
    subprocess.check_call(list(map(str, command)), stdout=subprocess.DEVNULL)
    return dict(np.load(scratch / "out.npz"))


def node_errors(tool: Path, path: Path, feed: Feed, scratch: Path) -> list[tuple[float, str]]:
    model = onnx.load(path)
    graph = model.graph
    ops = {name: n.op_type for n in graph.node for name in n.output if name}
    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in ops)
    values = run_referee(model, feed, scratch)

    del graph.output[:]
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in values)
    given = {f"given {name}": value for name, value in values.items()}
    for name, value in given.items():
        dtype = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(helper.make_tensor_value_info(name, dtype, None))
    for node in graph.node:
        node.input[:] = [f"given {name}" if name in values else name for name in node.input]
    onnx.save(model, scratch / "cut.onnx")
    ours = run_ours(tool, scratch / "cut.onnx", feed | given, scratch)
    return sorted(
        (error(ours[name], want), f"{ops[name]} {name}")
        for name, want in values.items()
        if not ops[name].startswith("Random")
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("names", nargs="*", default=["kokoro", "minilm_quantized"])
    args = parser.parse_args()
    is_right = True
    for name in args.names:
        path = args.corpus / name / "model.onnx"
        feed = dict(np.load(path.with_name("inputs_0.npz")))
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder)
            errors = node_errors(args.tool, path, feed, scratch)
            ours = run_ours(args.tool, path, feed, scratch)
            theirs = run_referee(onnx.load(path), feed, scratch)
            whole = max(error(ours[output], theirs[output]) for output in theirs)
            nudged = sensitivity(path, feed, scratch)
        print(f"{name}: outputs differ by {whole:.2g}; with nudged weights, by {nudged:.2g}")
        wrong = [entry for entry in errors if entry[0] > TOLERANCE]
        print(f"  {len(errors) - len(wrong)} of {len(errors)} values agree; the worst:")
        for size, value in reversed(errors[-len(wrong) - 1 :]):
            print(f"  {size:.2g} {value}")
        is_right &= not wrong
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
