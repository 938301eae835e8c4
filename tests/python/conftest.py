from pathlib import Path

import onnxruntime
import pytest

import onnx_opt

ROOT = Path.cwd()
EXAMPLE = ROOT / "examples/classifier.onnxtxt"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse(graph, imports=""):
    return onnx_opt.from_onnx_text(f'<ir_version: 10, opset_import: ["" : 21{imports}]>' + graph)


def branching():
    return parse("""
        g (float[N] x, bool c, float[1] d = {1}) => (float[N] y, float[N] b) <float[1] w = {2}> {
          [first] a = Add(x, x)
          b = Mul(a, w)
          y = If(c) <then_branch = t () => (float[N] r) { r = Sub(a, d) },
                     else_branch = e () => (float[N] s) { s = LeakyRelu <alpha = 0.5> (b) }>
        }""")


def ops(model):
    return [node.op_type for node in model.graph.all_nodes()]


def referee(model, feed):
    return onnxruntime.InferenceSession(onnx_opt.to_bytes(model)).run(None, feed)
