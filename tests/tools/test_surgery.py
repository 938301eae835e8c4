import numpy as np
import onnx
import pytest
from conftest import fail, ops, succeed, write
from onnx import numpy_helper

from referee import check_equivalent, referee

LAYERS = """g (float[N,4] x, float[N,4] z) => (float[N,4] y) <float two = {2}> {
    [first] a = Sin(x)
    [second] b = Mul(a, two)
    [third] c = Add(b, z)
    y = Tanh(c)
}"""


def ends(path):
    graph = onnx.load(path).graph
    return [value.name for value in graph.input], [value.name for value in graph.output]


def normal(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def save(path, text, opset, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]>{text}')
    model.graph.initializer.extend(numpy_helper.from_array(w, k) for k, w in weights.items())
    onnx.save(model, path)


def test_a_part_is_cut_out():
    write("in.onnx", LAYERS)
    succeed("in.onnx", "out.onnx", "--inputs", "a", "--outputs", "b", "--check")
    assert (ends("out.onnx"), ops("out.onnx")) == ((["a"], ["b"]), ["Mul"])
    onnx.checker.check_model("out.onnx", full_check=True)
    assert referee("out.onnx").run(None, {"a": np.ones((3, 4), "f")})[0].sum() == 24


def test_intermediates_are_exposed_and_needless_inputs_go():
    write("in.onnx", LAYERS)
    succeed("in.onnx", "out.onnx", "--outputs", "y,a")
    assert ends("out.onnx") == (["x", "z"], ["y", "a"])
    succeed("in.onnx", "out.onnx", "--outputs", "b")
    assert ends("out.onnx") == (["x"], ["b"])


def test_a_cut_names_what_it_lacks():
    write("in.onnx", LAYERS)
    fail("also need the input 'z'", "in.onnx", "out.onnx", "--inputs", "b")
    fail("no value named 'q'", "in.onnx", "out.onnx", "--outputs", "q")


def test_surgery_does_not_drop_training_info():
    write("in.onnx", LAYERS)
    model = onnx.load("in.onnx")
    model.training_info.add().algorithm.name = "step"
    onnx.save(model, "in.onnx")
    for flags in (["--outputs", "b"], ["--fp16"], ["--opset", "24"]):
        fail("training info", "in.onnx", "out.onnx", *flags)


def test_what_an_opset_cannot_express_is_refused():
    write("in.onnx", "g (float[N,N] x) => (float[N,N] y) { [triangle] y = Trilu(x) }")
    fail(
        "Trilu node 'triangle' cannot be expressed in opset 13",
        "in.onnx",
        "o.onnx",
        "--opset",
        "13",
    )
    fail("the opset must be from 7", "in.onnx", "out.onnx", "--opset", "99")


@pytest.mark.parametrize("opset", [9, 11, 13, 16])
def test_going_down_expands_fused_operators(opset, tmp_path):
    text = """g (float[2,3,8] x) => (float[2,3,8] y) {
        a = LayerNormalization(x, scale, bias)
        b = Gelu(a)
        c = HardSwish(b)
        y = Softmax<axis = 1>(c)
    }"""
    save("in.onnx", text, 20, scale=normal(8), bias=normal(8) / 2)
    succeed("in.onnx", "out.onnx", "--opset", str(opset))
    assert onnx.load("out.onnx").opset_import[0].version == opset
    check_equivalent(tmp_path / "in.onnx", tmp_path / "out.onnx", [{"x": normal(2, 3, 8)}], 1e-4)


def test_conversion_keeps_functions_and_metadata(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 12, "mine" : 1], metadata_props: ["k" : "v"]>
        g (float[N,3] x) => (float[N] y) { y = mine.Total(x) }
        <domain: "mine", opset_import: ["" : 12]>
        Total (a) => (b) { b = ReduceSum<axes = [1], keepdims = 0>(a) }""")
    onnx.save(model, "in.onnx")
    succeed("in.onnx", "out.onnx", "--opset", "18", "--passes", "none")
    result = onnx.load("out.onnx")
    assert result.functions[0].opset_import[0].version == 18
    assert result.metadata_props == model.metadata_props
    check_equivalent(tmp_path / "in.onnx", tmp_path / "out.onnx", [{"x": normal(2, 3)}], 1e-6)


@pytest.mark.parametrize("fill", [-np.inf, np.finfo("f").min, -1e4])
@pytest.mark.parametrize("guard", ["Identity(p)", "Where(bad, zero, p)"])
def test_attention_keeps_what_a_fully_masked_row_gave(fill, guard, tmp_path):
    text = f"""g (float[2,5,8] x, bool[2,1,1,5] mask) => (float[2,5,8] y)
        <int64[4] split = {{0, 0, 2, 4}}, int64[3] join = {{0, 0, 8}}, float zero = {{0}}> {{
        h = Reshape(x, split)
        q = Transpose<perm = [0, 2, 1, 3]>(h)
        k = Transpose<perm = [0, 2, 3, 1]>(h)
        s = MatMul(q, k)
        bias = Where(mask, zero, fill)
        t = Add(s, bias)
        p = Softmax<axis = -1>(t)
        bad = IsNaN(p)
        w = {guard}
        o = MatMul(w, q)
        r = Transpose<perm = [0, 2, 1, 3]>(o)
        y = Reshape(r, join)
    }}"""
    save("in.onnx", text, 17, fill=np.array(fill, "f"))
    succeed("in.onnx", "out.onnx", "--opset", "24")
    assert "Attention" in ops("out.onnx")
    assert "Transpose" not in ops("out.onnx")
    mask = np.array([[0, 0, 0, 0, 0], [1, 1, 0, 1, 0]], bool).reshape(2, 1, 1, 5)
    feed = {"x": normal(2, 5, 8), "mask": mask}
    check_equivalent(tmp_path / "in.onnx", tmp_path / "out.onnx", [feed], 1e-2)


def weight_types(path):
    return {w.name: w.data_type for w in onnx.load(path).graph.initializer}


def test_float16_keeps_the_interface_and_what_would_overflow(tmp_path):
    text = """g (float[N,64] x, bool[N,64] mask) => (float[N,64] y)
        <float low = {-1e30}, float tiny = {1e-12}, float two = {2}> {
        a = MatMul(x, w)
        square = Pow(a, two)
        mean = ReduceMean<axes = [1]>(square)
        guarded = Add(mean, tiny)
        root = Sqrt(guarded)
        b = Div(a, root)
        masked = Where(mask, b, low)
        p = Softmax(masked)
        y = MatMul(p, v)
    }"""
    save("in.onnx", text, 17, w=normal(64, 64) * 100, v=normal(64, 64))
    succeed("in.onnx", "out.onnx", "--fp16")
    types = weight_types("out.onnx")
    assert (types["w"], types["v"], types["low"], types["tiny"]) == (10, 10, 1, 1)
    feed = {"x": normal(3, 64), "mask": normal(3, 64) > 0}
    feed["x"][0], feed["mask"][1] = 0, False
    check_equivalent(tmp_path / "in.onnx", tmp_path / "out.onnx", [feed], 2e-2)
    nodes = onnx.load("out.onnx").graph.node
    casts = {node.output[0] for node in nodes if node.op_type == "Cast"}
    assert not any(node.input[0] in casts for node in nodes if node.op_type == "Cast")


def test_float16_converts_a_table_that_is_also_transposed(tmp_path):
    text = """g (int64[N] ids) => (float[N,500] y) {
        rows = Gather(table, ids)
        columns = Transpose(table)
        y = MatMul(rows, columns)
    }"""
    save("in.onnx", text, 17, table=normal(500, 64))
    succeed("in.onnx", "out.onnx", "--fp16")
    assert weight_types("out.onnx") == {"table": 10}
    check_equivalent(tmp_path / "in.onnx", tmp_path / "out.onnx", [{"ids": np.arange(3)}], 2e-2)


def test_data_shows_what_overflows_in_float16():
    text = "g (float[N,64] x) => (float[N,64] y) { a = MatMul(x, w) b = Tanh(a) y = MatMul(b, v) }"
    save("in.onnx", text, 17, w=normal(64, 64) * 100, v=normal(64, 64))
    np.savez("data.npz", x=normal(3, 64) * 1000)
    succeed("in.onnx", "out.onnx", "--fp16", "--data", "data.npz", "--check")
    assert weight_types("out.onnx") == {"w": 1, "v": 10}
