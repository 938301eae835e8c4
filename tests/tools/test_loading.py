"""Bad files, and where external data may lie."""

import os
import pickle
import random
import zipfile
from pathlib import Path

import onnx
import pytest
from conftest import EXAMPLE, fail, ops, run, save_external, succeed, weights, weighty, write


def refuse(cause, path="in.onnx"):
    fail(cause, path, "out.onnx")


def change_references(path, **entries):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            entry.value = entries.get(entry.key, entry.value)
    Path(path).write_bytes(model.SerializeToString())


@pytest.mark.parametrize(
    "cause, content",
    [
        ("empty", b""),
        ("Git LFS", b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
        ("PyTorch checkpoint", pickle.dumps({"weight": 1}, protocol=2)),
        ("web page", b"<!DOCTYPE html>"),
        ("not an ONNX model", b"just some words\n"),
        (".onnxtxt", b"<ir_version: 8>"),
        ("truncated", weighty().SerializeToString()[:20000]),
        ("truncated", weighty().SerializeToString()[:-6]),
    ],
    ids=range(8),
)
def test_a_file_that_is_no_model(cause, content):
    Path("in.onnx").write_bytes(content)
    refuse(cause)


def test_a_path_that_is_no_model():
    refuse("No such file")
    refuse("folder", ".")
    os.mkfifo("pipe")
    refuse("not a regular file", "pipe")
    zipfile.ZipFile("model.pt", "w").writestr("data.pkl", "")
    refuse("PyTorch checkpoint", "model.pt")


@pytest.mark.parametrize(
    "cause, body",
    [
        ("cycle through", "a = Add(x, y) y = Relu(a)"),
        ("nothing produces its input 'z'", "y = Relu(z)"),
        ("nothing produces the graph output 'y'", "a = Relu(x)"),
        ("'y' is defined twice", "y = Relu(x) y = Neg(x)"),
    ],
)
def test_a_broken_graph(cause, body):
    write("in.onnx", f"g (float[2] x) => (float[2] y) {{ {body} }}")
    refuse(cause)


def test_a_tensor_with_too_little_data():
    model = weighty()
    model.graph.initializer[1].dims[0] = 65
    onnx.save(model, "in.onnx")
    refuse("tensor 'b'")


def test_a_syntax_error_gives_its_line():
    Path("in.onnxtxt").write_text("<ir_version: 8>\ng () => () {\n  y = = Relu(x)\n}")
    refuse("line 3", "in.onnxtxt")


def test_nodes_out_of_order_are_sorted():
    write("in.onnx", "g (float[2] x) => (float[2] y) { y = Sin(b) a = Cos(x) b = Tan(a) }")
    succeed("in.onnx", "out.onnx", "--passes", "none")
    assert ops("out.onnx") == ["Cos", "Tan", "Sin"]


def test_damaged_bytes_never_crash_it():
    succeed(EXAMPLE, "good.onnx", "--passes", "none")
    good, rng = Path("good.onnx").read_bytes(), random.Random(0)
    statuses = set()
    for _ in range(200):
        damaged = bytearray(good)
        damaged[rng.randrange(len(good))] = rng.randrange(256)
        Path("in.onnx").write_bytes(damaged)
        statuses.add(run("in.onnx", errors="replace").returncode)
    assert statuses == {0, 2}


def test_missing_or_short_external_data():
    save_external(weighty(), "in.onnx")
    os.truncate("weights.bin", 20000)
    refuse("weights.bin' is truncated")
    change_references("in.onnx", offset="-1")
    refuse("offset '-1'")
    change_references("in.onnx", offset="0")
    os.remove("weights.bin")
    refuse("cannot open its external data 'weights.bin'")


@pytest.mark.parametrize("way", ["relative", "absolute", "linked file", "linked folder", "prefix"])
def test_external_data_cannot_lie_outside_the_folder(way):
    save_external(weighty(), "model/in.onnx")
    Path("model2").mkdir()
    for folder in (".", "model2"):
        Path(folder, "secret").write_bytes(bytes(1 << 16))
    Path("model/file").symlink_to("../secret")
    Path("model/folder").symlink_to("../model2")
    location = {
        "relative": "../secret",
        "absolute": os.path.abspath("secret"),
        "linked file": "file",
        "linked folder": "folder/secret",
        "prefix": "../model2/secret",
    }[way]
    change_references("model/in.onnx", location=location)
    refuse("outside the model's folder", "model/in.onnx")


def test_a_hugging_face_cache_loads():
    save_external(weighty(), "snapshot/model.onnx")
    Path("blobs").mkdir()
    for name, blob in {"model.onnx": "1f", "weights.bin": "2e"}.items():
        Path("snapshot", name).rename(f"blobs/{blob}")
        Path("snapshot", name).symlink_to(f"../blobs/{blob}")
    succeed("snapshot/model.onnx", "out.onnx")
    assert weights("out.onnx") == weights(weighty())


def test_one_data_file_for_each_tensor():
    Path("in").mkdir()
    onnx.save(weighty(), "in/m.onnx", save_as_external_data=True, all_tensors_to_one_file=False)
    succeed("in/m.onnx", "out.onnx")
    assert weights("out.onnx") == weights(weighty())
