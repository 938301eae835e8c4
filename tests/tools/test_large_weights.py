"""Memory follows the largest tensor, not the model. The weights lie in a file of holes."""

import numpy as np
import onnx
from conftest import HEADER, TOOL, ops, succeed
from onnx import TensorProto, numpy_helper

from processes import measure

COLUMNS = 4096


def save(graph, rows, count):
    """Weight i is zero but for the first number of row 0, which is i + 1."""
    model = onnx.parser.parse_model(HEADER + graph)
    size = 4 * rows * COLUMNS
    with open("weights", "wb") as file:
        for i in range(count):
            file.seek(i * 4096)
            file.write(np.float32(i + 1).tobytes())
            weight = model.graph.initializer.add(name=f"w{i}", dims=[rows, COLUMNS])
            weight.data_type, weight.data_location = TensorProto.FLOAT, TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": i * 4096, "length": size}.items():
                weight.external_data.add(key=key, value=str(value))
        file.truncate(size + count * 4096)
    with open("in.onnx", "wb") as file:
        file.write(model.SerializeToString())


def test_a_run_does_not_hold_all_weights():
    count, rows = 40, 4096
    products = " ".join(f"p{i} = MatMul(x, w{i})" for i in range(count))
    parts = ", ".join(f"p{i}" for i in range(count))
    save(
        f"g (float[1,{rows}] x) => (float[?,?] y) {{ {products} y = Concat<axis=0>({parts}) }}",
        rows,
        count,
    )
    np.savez("x.npz", x=np.eye(1, rows, dtype=np.float32))
    cost = measure(TOOL, "run", "in.onnx", "--data", "x.npz", "-o", "y.npz")
    assert np.load("y.npz")["y"][:, 0].tolist() == list(range(1, count + 1))
    assert cost.mebibytes < 0.7 * count * 64


def test_a_huge_weight_is_not_transposed_in_memory():
    rows = 32000
    graph = (
        f"g (float[B,S,{COLUMNS}] x) => (float[B,S,?] y) {{ t = Transpose(w0) y = MatMul(x, t) }}"
    )
    save(graph, rows, 1)
    cost = measure(TOOL, "in.onnx", "out.onnx", "--fp16")
    assert cost.mebibytes < 400
    assert "Transpose" in ops("out.onnx")
    (weight,) = map(numpy_helper.to_array, onnx.load("out.onnx").graph.initializer)
    assert (weight.dtype, weight[0, 0], np.count_nonzero(weight)) == (np.float16, 1, 1)


def test_weights_are_converted_whole_wherever_the_blocks_end():
    rng = np.random.default_rng(0)
    weights = {"a": rng.normal(size=(301, 1777)), "b": rng.normal(size=(1777, 333))}
    for name in ("y", "yy"):  # One of them leaves the weights at odd offsets.
        model = onnx.parser.parse_model(
            HEADER + f"g (float[N,301] x) => (float[N,333] {name})"
            f"{{ p = MatMul(x, a)  q = Relu(p)  {name} = MatMul(q, b) }}"
        )
        model.graph.name = name
        for key, numbers in weights.items():
            model.graph.initializer.append(numpy_helper.from_array(numbers.astype("f"), key))
        onnx.save(model, "in.onnx")
        succeed("in.onnx", "out.onnx", "--fp16")
        for tensor in (converted := onnx.load("out.onnx").graph.initializer):
            expected = weights[tensor.name].astype("f").astype(np.float16)
            assert np.array_equal(numpy_helper.to_array(tensor), expected)
        assert len(converted) == 2
