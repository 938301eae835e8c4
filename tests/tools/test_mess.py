"""Models, paths and flags as people really have them give the same result as clean ones."""

import os
import subprocess
from pathlib import Path

import onnx
import pytest
from conftest import EXAMPLE, TOOL, listing, ops, run, save_external, succeed, weights, weighty

TEXT = EXAMPLE.read_text()


def example():
    return onnx.parser.parse_model(TEXT)


def optimized(model, *flags):
    onnx.save(model, "in.onnx")
    succeed("in.onnx", "out.onnx", *flags)
    return onnx.load("out.onnx")


def op_types(model):
    return [node.op_type for node in model.graph.node]


@pytest.mark.parametrize("form", ["as written", "as saved"])
@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: "\n\n" + text.replace(")\n", ") \t\n").replace("  ", "\t"),
        lambda text: text.rstrip(),
        lambda text: text + "# the end",
    ],
    ids=["CRLF", "CR", "byte order mark", "blanks", "no last newline", "last comment"],
)
def test_a_text_model_from_another_editor(form, change):
    text = TEXT.replace("onnx-opt example", "two\nlines")
    if form == "as saved":
        model = example()
        model.doc_string = "two\nlines, \r\nthree\r"
        model.graph.node[0].metadata_props.add(key="a", value="b")
        onnx.save(model, "m.onnx")
        succeed("m.onnx", "m.onnxtxt", "--passes", "none")
        text = Path("m.onnxtxt").read_bytes().decode()
    Path("clean.onnxtxt").write_bytes(text.encode())
    Path("MESSY.ONNXTXT").write_bytes(change(text).encode())
    succeed("clean.onnxtxt", "clean.onnx")
    succeed("MESSY.ONNXTXT", "MESSY.ONNX")
    assert Path("MESSY.ONNX").read_bytes() == Path("clean.onnx").read_bytes()


@pytest.mark.parametrize(
    "name", ["my model (1)", "模型 é", "a'b\"c$d;*", "x=1:2,3", "-m", "n" * 200]
)
def test_any_path(name):
    save_external(weighty(), f"./{name}/{name}.ONNX", f"{name}.bin")
    succeed(f"./{name}/{name}.ONNX", f"./{name}.Onnx", "--check")
    assert weights(onnx.load(f"./{name}.Onnx", "protobuf")) == weights(weighty())


def test_a_read_only_input_folder():
    save_external(weighty(), "in/m.onnx")
    os.utime("in", (0, 0))
    for path, mode in {"in/m.onnx": 0o444, "in/weights.bin": 0o444, "in": 0o555}.items():
        os.chmod(path, mode)
    succeed("in/m.onnx", "out.onnx", "--check")
    # Permissions do not bind root, but the folder's time would tell of any file in it.
    assert (os.stat("in").st_mtime, listing("in")) == (0, ["m.onnx", "weights.bin"])
    assert weights("out.onnx") == weights(weighty())
    assert os.stat("out.onnx").st_mode & 0o200
    os.chmod("in", 0o755)


def test_more_data_files_than_a_process_may_open_by_default():
    model = weighty()
    for i in range(1500):
        model.graph.initializer.add(name=f"w{i}", data_type=2, dims=[1024], raw_data=bytes(1024))
    onnx.save(
        model,
        "in.onnx",
        save_as_external_data=True,
        all_tensors_to_one_file=False,
        size_threshold=0,
    )
    done = subprocess.run(["bash", "-c", 'ulimit -Sn 1024 && "$0" in.onnx out.onnx', TOOL])
    assert done.returncode == 0 and weights("out.onnx") == weights(weighty())


@pytest.mark.parametrize("name", ["", "same"])
def test_missing_or_repeated_node_names(name):
    model = example()
    for node in model.graph.node:
        node.name = name
    result = optimized(model, "--check")
    assert op_types(result) == op_types(optimized(example()))
    # ONNX Runtime refuses a name that repeats.
    names = [node.name for node in result.graph.node if node.name]
    assert len(names) == len(set(names))


@pytest.mark.parametrize("flags", [[], ["--opset", "23"], ["--fp16"]], ids=str)
@pytest.mark.parametrize("where", ["import", "nodes", "both"])
def test_the_domain_spelled_out(where, flags):
    model = example()
    if where != "nodes":
        model.opset_import[0].domain = "ai.onnx"
    for node in model.graph.node if where != "import" else []:
        node.domain = "ai.onnx"
    result = optimized(model, "--check", *flags)
    clean = optimized(example(), *flags)
    assert op_types(result) == op_types(clean)
    assert [opset.version for opset in result.opset_import] == [clean.opset_import[0].version]


@pytest.mark.parametrize("dim", [{"dim_value": -1}, {}, {"dim_param": ""}, {"dim_param": "?"}])
def test_dims_without_a_name_stay_dynamic_and_distinct(dim):
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["" : 21]> g (float[A,B] x) => (float[B,A] y) {
          t = Transpose(x)  s = Shape(t)  i = Identity(x)  y = Reshape(i, s) }"""
    )
    for info in (model.graph.input[0], model.graph.output[0]):
        for each in info.type.tensor_type.shape.dim:
            each.CopyFrom(onnx.TensorShapeProto.Dimension(**dim))
    result = optimized(model, "--check")
    assert "Reshape" in op_types(result) and "Identity" not in op_types(result)
    assert (result.graph.input, result.graph.output) == (model.graph.input, model.graph.output)
    fixed = optimized(model, "--input-shape", "[2, 3]").graph.output[0]
    assert [each.dim_value for each in fixed.type.tensor_type.shape.dim] == [3, 2]


def test_an_input_name_with_colons_and_slashes():
    model = weighty()
    model.graph.input[0].name = model.graph.node[0].input[0] = "serving/in put:0"
    result = optimized(model, "--input-shape", "serving/in put:0:5x64", "--check")
    assert result.graph.output[0].type.tensor_type.shape.dim[0].dim_value == 5


def test_brackets_reach_the_command_as_typed():
    onnx.save(weighty(), "[a, b]")
    succeed("[a, b]", "[[c]]", "--input-shape=[5, 64]")
    assert listing() == ["[[c]]", "[a, b]"]
    assert "[5,64]" in succeed("info", "[[c]]")


def test_a_vendor_op_stays_and_its_neighbours_are_optimized():
    model = weighty()
    model.opset_import.add(domain="com.acme", version=3)
    # It has the name of a standard operator that would be removed.
    vendor = model.graph.node[2]
    vendor.op_type, vendor.domain = "Identity", "com.acme"
    vendor.attribute.add(name="mode", type=onnx.AttributeProto.INT, i=7)
    result = optimized(model)
    assert [node.domain for node in result.graph.node] == ["", "com.acme", ""]
    assert result.graph.node[1].attribute == vendor.attribute
    assert result.opset_import == model.opset_import


def test_a_newer_opset_is_left_as_it_is():
    model = weighty()
    model.ir_version, model.opset_import[0].version = 99, 99
    onnx.save(model, "in.onnx")
    assert "newer than the last one known" in run("in.onnx", "out.onnx").stderr
    assert onnx.load("out.onnx") == model and "Identity" in ops("out.onnx")
