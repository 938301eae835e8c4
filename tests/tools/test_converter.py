"""The example converter, and with it the C++ API for builders, operators, rules and passes."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

FOLDER = Path("examples/converter").absolute()


class Silu(OpRun):
    op_domain = "com.example"

    def _run(self, x):
        return (x / (1 + np.exp(-x)),)


def test_it_converts_its_network():
    subprocess.check_call([FOLDER / "converter", FOLDER / "network.txt", "out.onnx"])
    model = onnx.load("out.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert [n.name.split("/")[0] for n in model.graph.node] == ["Gemm", "Silu", "Gemm", "Softmax"]

    lines = (FOLDER / "network.txt").read_text().splitlines()
    first, second = np.loadtxt(lines[2:6]), np.loadtxt(lines[9:14])
    x = np.random.default_rng(0).random((5, 3), np.float32)
    hidden = x @ first[:-1] + first[-1]
    scores = np.exp(hidden / (1 + np.exp(-hidden)) @ second[:-1] + second[-1])
    (y,) = ReferenceEvaluator(model, new_ops=[Silu]).run(None, {"x": x})
    np.testing.assert_allclose(y, scores / scores.sum(1, keepdims=True), rtol=1e-5)
