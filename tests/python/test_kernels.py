"""grid_sample, pad and pad_batch. tests/kernels checks the arithmetic in depth."""

import gc
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest

import onnx_opt

MANUAL = Path("docs/kernels.md").read_text()
RNG = np.random.default_rng(0)
X = RNG.standard_normal((2, 3, 5, 7), np.float32)
GRID = RNG.uniform(-1.3, 1.3, (2, 4, 9, 2)).astype(np.float32)


def same(got, want):
    np.testing.assert_array_equal(got, want, strict=True)


def test_the_example_of_the_manual_runs():
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL).group(1), {})


class Foreign:
    """A tensor of some other library."""

    def __init__(self, array, device=(1, 0)):
        self.__dlpack__ = array.__dlpack__
        self.__dlpack_device__ = lambda: device


@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [False, True])
def test_grid_sample_agrees_with_onnx_runtime(mode, padding, aligned):
    model = onnx.parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 20]>
        g (float[2,3,5,7] x, float[2,4,9,2] grid) => (float[2,3,4,9] y) {{
          y = GridSample<mode="{mode}", padding_mode="{padding}",
                         align_corners={aligned:d}>(x, grid)
        }}"""
    )
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (expected,) = session.run(None, {"x": X, "grid": GRID})
    y = onnx_opt.grid_sample(X, GRID, mode, padding, aligned)
    np.testing.assert_allclose(y, expected, atol=1e-5, strict=True)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.float16, ml_dtypes.bfloat16, np.complex128])
def test_pad_agrees_with_numpy(mode, dtype):
    x = np.abs(X).round().astype(dtype)
    expected = np.pad(x, [(0, 0), (1, 0), (2, 3), (9, 1)], mode)
    same(onnx_opt.pad(x, [0, 1, 2, 9, 0, 0, 3, 1], mode), expected)


def test_pad_takes_axes_a_value_and_strings():
    x = np.array([[1, 2]], np.uint64)
    y = onnx_opt.pad(x, np.array([-1, 1]), constant_value=2**64 - 1, axes=[-1])
    same(y, np.array([[2, 2**64 - 1]], np.uint64))
    same(onnx_opt.pad(np.zeros(0), [1, 0], constant_value=0.1), np.array([0.1]))
    assert onnx_opt.pad(np.array(["a"]), [1, 1], constant_value="b").tolist() == ["b", "a", "b"]


def test_any_form_of_array_will_do():
    expected = onnx_opt.grid_sample(X, GRID)
    unaligned = np.frombuffer(b"x" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in np.asfortranarray(X), X.astype(">f4"), unaligned, Foreign(X), onnx_opt.Tensor(X):
        same(onnx_opt.grid_sample(x, GRID), expected)


def test_a_tensor_is_made_of_any_form_of_array():
    row = np.arange(2000, dtype=np.float32)
    for x in row[::2], row[::-1], row[::3000], np.broadcast_to(row[1], 2000), row.astype(">f4"):
        assert onnx_opt.Tensor(x).numpy().tolist() == x.tolist()
    for texts in np.array(["a", "é"]), np.array(["a", "é".encode()], object):
        assert onnx_opt.Tensor(texts[::-1]).numpy().tolist() == ["é", "a"]


def test_results_are_writable_and_keep_their_memory():
    results = [onnx_opt.pad(np.full(9000, i), [0, 1]) for i in range(3)]
    last = onnx_opt.pad_batch([np.arange(9000), np.arange(2)])[1]
    gc.collect()
    onnx_opt.pad_batch([np.ones(9000, int), np.ones(9000, int)])
    results[0] += 5
    assert [y[0] for y in results] == [5, 1, 2]
    assert last.sum() == 1


SAMPLES = [np.array([[1, 2, 3]], np.int16), np.array([[4], [5]], np.int16)]


def test_pad_batch_is_ragged_or_dense():
    ragged = onnx_opt.pad_batch(SAMPLES, axis_names="W", layout="HW", align=4, fill_value=[-1, 9])
    assert [y.tolist() for y in ragged] == [[[1, 2, 3, -1]], [[4, 9, 9, 9], [5, 9, 9, 9]]]
    dense = onnx_opt.pad_batch(iter(SAMPLES), dense=True, bytes_per_sample_hint=1 << 16)
    same(dense, np.array([[[1, 2, 3], [0, 0, 0]], [[4, 0, 0], [5, 0, 0]]], np.int16))
    each = onnx_opt.pad_batch(SAMPLES, axes=[[0], [1]], shape=[[3], [2]])
    assert [y.shape for y in each] == [(3, 3), (2, 2)]
    assert onnx_opt.pad_batch([]) == []


def test_pad_batch_fills_the_callers_buffer():
    out = np.full(14, 7, np.int16)
    dense = onnx_opt.pad_batch(SAMPLES, dense=True, out=out)
    assert np.shares_memory(dense, out)
    assert out.tolist() == [1, 2, 3, 0, 0, 0, 4, 0, 0, 5, 0, 0, 7, 7]


@pytest.mark.parametrize(
    "call, cause",
    [
        (lambda: onnx_opt.grid_sample(X, GRID, "bilinear"), "one of linear, nearest, cubic"),
        (lambda: onnx_opt.grid_sample(X, GRID[:1]), "needs a grid"),
        (lambda: onnx_opt.grid_sample(X, GRID.astype(int)), "must hold floats"),
        (lambda: onnx_opt.grid_sample(X, Foreign(GRID, (2, 0))), "not all on one device"),
        (lambda: onnx_opt.grid_sample(X, GRID, stream=1), "not on a GPU"),
        (lambda: onnx_opt.pad(Foreign(X, (2, 99)), [0] * 8), "GPU"),
        (lambda: onnx_opt.pad(X, [1, 1]), "do not match 4 axes"),
        (lambda: onnx_opt.pad(X, [-9, 0], axes=[0]), "negative size"),
        (lambda: onnx_opt.pad(SAMPLES[0], [1] * 4, constant_value=1e6), "does not fit into int16"),
        (lambda: onnx_opt.pad_batch(SAMPLES, axes=0, dense=True), "stays ragged"),
        (lambda: onnx_opt.pad_batch([X, X.astype(float)]), "sample 1 is double"),
        (lambda: onnx_opt.pad_batch(SAMPLES, out=np.zeros(11, np.int16)), "must hold 12"),
        (lambda: onnx_opt.pad_batch([X], out=X), "overlaps"),
        (lambda: onnx_opt.pad_batch([X], out=np.frombuffer(X.tobytes(), np.float32)), "writable"),
    ],
)
def test_bad_arguments_are_explained(call, cause):
    with pytest.raises(onnx_opt.Error, match=cause):
        call()
