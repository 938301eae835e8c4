"""Reading, editing and building graphs."""

import numpy as np
import onnx
import pytest
from conftest import EXAMPLE, branching, ops, parse, referee

import onnx_opt
from onnx_opt import DataType, Error


def test_a_value_knows_its_origin_and_its_uses():
    graph = branching().graph
    add, mul, branch = graph
    x, a, w = graph.inputs[0], add.outputs[0], graph.initializers["w"]
    assert (x.name, x.dtype, x.shape) == ("x", DataType.FLOAT, ["N"])
    assert x.type == onnx_opt.TensorType(DataType.FLOAT)
    assert (x.producer(), x.index(), x.is_graph_input()) == (None, None, True)
    assert x.uses() == ((add, 0), (add, 1)) and x.uses()[1].idx == 1
    assert x.consumers() == (add,)
    assert a.producer() is add and a.graph is graph and a.index() == 0
    assert a.consumers() == (mul, branch.attributes.get_graph("then_branch")[0])
    assert w.is_initializer() and w.const_value.numpy().tolist() == [2]
    assert mul.outputs[0].is_graph_output()
    assert (mul.predecessors(), len(mul.successors())) == ((add,), 1)
    assert graph.node("first") is graph[0] is graph[-3]
    assert list(reversed(graph)) == [branch, mul, add]


def test_replacing_a_graph_output_must_be_asked_for():
    model = branching()
    x, b = model.graph.inputs[0], model.graph.outputs[1]
    with pytest.raises(Error, match="graph output"):
        b.replace_all_uses_with(x)
    assert len(b.uses()) == 1
    b.replace_all_uses_with(x, replace_graph_outputs=True)
    model.graph.remove(b.producer())
    assert model.graph.outputs[1] is x and "Mul" not in ops(model)


def test_only_metadata_is_saved():
    model = branching()
    for each in (model, model.graph, model.graph[0], model.graph[0].outputs[0]):
        each.metadata_props["key"] = "kept \udcff"
        each.metadata_props["gone"] = "soon"
        del each.metadata_props["gone"]
        each.doc_string = "doc"
        each.meta["seen"] = True
    assert model.graph[0].outputs[0].meta == {"seen": True}
    again = onnx_opt.load(onnx_opt.to_bytes(model))
    for each in (again, again.graph, again.graph[0], again.graph[0].outputs[0]):
        assert (each.metadata_props, each.doc_string) == ({"key": "kept \udcff"}, "doc")
        assert each.meta == {}


def test_a_graph_can_be_edited_while_it_is_iterated():
    model = parse("g (float x) => (float y) { a = Sin(x) b = Cos(a) c = Tan(x) y = Exp(b) }")
    graph, visited = model.graph, []
    for node in graph:
        visited.append(node.op_type)
        if node.op_type == "Sin":
            new = onnx_opt.node("Neg", node.inputs)
            graph.insert_after(node, new)
            node.outputs[0].replace_all_uses_with(new.outputs[0])
            graph.remove(node)
        elif visited == ["Sin", "Neg", "Cos", "Tan"]:
            graph.append(node)
    assert visited == ["Sin", "Neg", "Cos", "Tan", "Exp", "Tan"]
    assert ops(model) == ["Neg", "Cos", "Exp", "Tan"]


def test_attributes_of_every_type_reach_the_proto():
    model = parse("g (float x) => (float x) {}")
    sparse = onnx_opt.SparseTensor(np.ones(1, "f"), np.array([2]), [4])
    kind = onnx_opt.TypeAndShape(onnx_opt.SequenceType(onnx_opt.TensorType(DataType.INT8)), ["n"])
    given = {"f": 0.5, "i": np.int32(2), "s": "é", "t": np.eye(2), "sp": sparse, "tp": kind}
    node = model.graph.add_node("Op", [], given | {k + "s": [v] for k, v in given.items()})
    node.attributes["mixed"] = [1, 2.5]
    node.attributes["gone"] = True
    del node.attributes["gone"]
    assert node.attributes["tp"].value == kind
    assert node.attributes.get_floats("mixed") == (1, 2.5)
    assert node.attributes.get_int("absent", 7) == 7
    with pytest.raises(TypeError, match="holds no INT"):
        node.attributes.get_int("f")
    saved = onnx_opt.to_proto(model).graph.node[0].attribute
    assert [a.type for a in saved] == [1, 2, 3, 4, 11, 13, 6, 7, 8, 9, 12, 14, 6]
    assert (saved[0].f, saved[1].i, saved[2].s) == (0.5, 2, "é".encode())
    assert onnx.numpy_helper.to_array(saved[3].t).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize("dtype", [d for d in DataType if d], ids=lambda d: d.name)
def test_each_element_type_agrees_with_onnx(dtype):
    assert dtype.numpy() == onnx.helper.tensor_dtype_to_np_dtype(dtype)
    numbers = np.array([[1, -2, 1], [-1, 1, 1]] if dtype.is_signed() else [[1, 2, 1], [2, 1, 1]])
    array = (numbers.astype(str) if dtype.is_string() else numbers).astype(dtype.numpy()).T
    model = parse("g (float x) => (float x) {}")
    model.graph.add_initializer("w", array)
    saved = onnx.numpy_helper.to_array(onnx_opt.to_proto(model).graph.initializer[0])
    read = onnx_opt.load(onnx_opt.to_bytes(model)).graph.initializers["w"].const_value
    assert (read.dtype, read.shape) == (dtype, (3, 2))
    assert saved.tolist() == read.numpy().tolist() == array.tolist()


def test_a_tensor_does_not_change_with_its_array():
    array = np.zeros(10000, np.float32)
    tensors = [onnx_opt.Tensor(array), onnx_opt.Tensor(np.broadcast_to(array, array.shape))]
    array += 1
    assert not any(np.asarray(tensor).any() for tensor in tensors)
    assert not tensors[0].numpy().flags.writeable
    assert onnx_opt.Tensor([1.5]).dtype == DataType.FLOAT
    assert onnx_opt.Tensor([1, 2], DataType.UINT8).tobytes() == b"\1\2"


def test_shapes():
    shape = onnx_opt.Shape(["batch", None, 3])
    assert (shape.rank(), shape.is_static(), shape.is_static(2)) == (3, False, True)
    assert shape.is_unknown_dim(1) and shape.free_symbols() == {"batch"}
    assert shape.evaluate({"batch": 2}) == [2, None, 3]
    assert ((shape[0] * 4 + 2) // 2).evaluate({"batch": 5}) == 11
    value = branching().graph.inputs[0]
    value.shape = shape
    value.merge_shapes([8, "n", None])
    assert value.shape == [8, "n", 3]
    with pytest.raises(Error, match="differ"):
        value.merge_shapes([9, 1, 3])


def test_inputs_outputs_and_initializers_are_live():
    model = branching()
    graph = model.graph
    graph.outputs.append(graph[0].outputs[0])
    del graph.outputs[0]
    graph.remove(graph[2])
    graph.inputs.remove(graph.find_value("c"))
    graph.inputs.pop()
    del graph.initializers["d"]
    graph.initializers["w"].const_value = np.float32([3])
    model.opset_imports[""] = 20
    model = onnx_opt.infer_shapes(model)
    assert [r.tolist() for r in referee(model, {"x": np.float32([1])})] == [[6], [2]]


def test_functions():
    model = parse(
        """g (float x) => (float y) { y = my.Leak <slope = 0.25> (x) }
        <domain: "my", opset_import: ["" : 21]>
        Leak <slope> (v) => (r) { r = LeakyRelu <alpha: float = @slope> (v) }""",
        ', "my" : 1',
    )
    function = model.functions[model.graph[0].op_identifier()]
    assert (function.name, function.domain, list(function.attributes)) == ("Leak", "my", ["slope"])
    assert function[0].attributes["alpha"].ref_attr_name == "slope"
    function.outputs[0] = function.add_node("Neg", function.outputs).outputs[0]
    assert referee(model, {"x": np.array(-4, "f")})[0] == 1


def test_the_builder_infers_as_it_goes():
    b = onnx_opt.GraphBuilder(21)
    x = b.input("x", np.float32, ["n", 6])
    flat = b.add("Reshape", [x, b.constant([-1, 2])])
    assert flat.shape == [3 * x.shape[0], 2]
    left, right = b.add_multi("Split", [flat], {"axis": 1, "num_outputs": 2}, num_outputs=2)
    with pytest.raises(Error, match="MatMul"):
        b.add("MatMul", [x, b.constant(np.ones((5, 5), "f"))])
    with pytest.raises(Error, match="no operator 'Rellu'"):
        b.add("Rellu", [x])
    branches = {
        "then_branch": lambda inner: inner.output("t", inner.add("Neg", [left])),
        "else_branch": lambda inner: inner.output("e", right),
    }
    y = b.output("y", b.add("If", [b.input("c", bool, [])], branches))
    assert (y.dtype, y.shape[1]) == (DataType.FLOAT, 1)
    onnx.checker.check_model(onnx_opt.to_proto(b.model), full_check=True)
    feed = {"x": np.arange(6, dtype="f")[None], "c": np.array(True)}
    assert referee(b.model, feed)[0].ravel().tolist() == [0, -2, -4]


def test_files(tmp_path):
    model = onnx_opt.load(EXAMPLE)
    model.graph.add_initializer("large", np.arange(1000))
    onnx_opt.save(model, tmp_path / "m.onnx", external_data=True)
    assert onnx.numpy_helper.to_array(onnx.load("m.onnx").graph.initializer[-1])[999] == 999
    assert onnx_opt.load("m.onnx").graph.initializers.get_tensor("large").numpy()[999] == 999
    with pytest.raises(FileNotFoundError):
        onnx_opt.load("missing.onnx")
    with pytest.raises(ValueError, match="null"):
        onnx_opt.save(model, "m.onnx\0.txt")
    with pytest.raises(TypeError, match="expected a model"):
        onnx_opt.load(3)


def test_display(capsys):
    model = branching()
    for each in (model.graph.inputs[0], model.graph[1], model.graph):
        each.display()
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == ["Value('x': float[N])", "Node('b' = Mul('a', 'w'))"]
    assert "  b = Mul (a, w)" in lines
