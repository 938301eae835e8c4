import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

TOOL = Path("tools/onnx-opt").absolute()
EXAMPLE = Path("examples/classifier.onnxtxt").absolute()
HEADER = '<ir_version: 10, opset_import: ["" : 21]>'


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.run([TOOL, *arguments], timeout=120, **options)


def succeed(*arguments):
    done = run(*arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fail(cause, *arguments, **options):
    """Expects status 2, one line that names the cause, and no file changed."""
    before = snapshot()
    done = run(*arguments, **options)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert cause in done.stderr
    assert snapshot() == before


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def listing(folder="."):
    return sorted(os.listdir(folder))


def write(path, graph):
    onnx.save(onnx.parser.parse_model(HEADER + graph), path)


def ops(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def weighty(seed=0):
    """A model with two weights of 16 KiB, and a node to remove."""
    model = onnx.parser.parse_model(
        HEADER
        + """g (float[N,64] x) => (float[N,64] y) {
            p = MatMul(x, a)  q = Identity(p)  r = Relu(q)  y = MatMul(r, b) }"""
    )
    rng = np.random.default_rng(seed)
    for name in "ab":
        model.graph.initializer.append(
            numpy_helper.from_array(rng.random((64, 64), np.float32), name)
        )
    return model


def save_external(model, path, location="weights.bin"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path, save_as_external_data=True, location=location)


def weights(model):
    model = model if isinstance(model, onnx.ModelProto) else onnx.load(model)
    return {t.name: numpy_helper.to_array(t).tobytes() for t in model.graph.initializer}
