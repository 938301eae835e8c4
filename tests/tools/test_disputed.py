"""Where ONNX Runtime departs from the standard, a model keeps the results that it gives there."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import succeed

from referee import referee

UNLIKE_BRANCHES = """<int64[1] rest = {-1}, float zero = {0}> {
    top = ReduceMax <keepdims = 0> (x)  c = Greater(top, zero)
    s = Shape(x)  t = Concat <axis = 0> (s, rest)  longer = Reshape(x, t)
    y = If (c) <
        then_branch = yes () => (float[] a) { a = Neg(longer) },
        else_branch = no () => (float[] b) { b = Neg(x) }> }"""


@pytest.mark.parametrize(
    "opset, body",
    [
        (21, "{ p = AveragePool <kernel_shape = [2], strides = [2]> (x) y = Neg(p) }"),
        (21, "{ p = MaxPool <kernel_shape = [3], strides = [4]> (x) y = Shape(p) }"),
        (
            17,
            "{ r = ReduceMean <axes = [1], keepdims = -1> (x)"
            "  y = ReduceMean <axes = [1], keepdims = 0> (r) }",
        ),
        (9, UNLIKE_BRANCHES),
    ],
    ids=["average of no window", "shape of no window", "odd keepdims", "unlike branches"],
)
@pytest.mark.parametrize("flags", [[], ["--opset", "21"]])
def test_results_stay(opset, body, flags):
    header = f'<ir_version: 10, opset_import: ["" : {opset}]> g (float[2,3,1] x) => (y) '
    onnx.save(onnx.parser.parse_model(header + body), "in.onnx")
    succeed("in.onnx", "out.onnx", *flags)
    feed = {"x": np.arange(6, dtype=np.float32).reshape(2, 3, 1)}
    before, after = (referee(Path(name)).run(None, feed)[0] for name in ("in.onnx", "out.onnx"))
    np.testing.assert_array_equal(after, before, strict=True)
