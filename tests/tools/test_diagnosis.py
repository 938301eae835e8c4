import json
import sys

import numpy as np
import onnx
import pytest
from conftest import EXAMPLE, fail, ops, run, succeed, write
from onnx import helper, numpy_helper


def network(layers, prefix="", fault=None):
    """Residual layers of five nodes each. `fault` edits the list of nodes and the weights."""
    rng, nodes, weights, x = np.random.default_rng(0), [], {}, "x"
    for i in range(layers):
        w, b, names = f"{prefix}w{i}", f"{prefix}b{i}", [f"{prefix}v{i}_{k}" for k in range(5)]
        weights[w], weights[b] = rng.normal(0, 0.3, (8, 8)), rng.normal(0, 1, 8)
        names[-1] = "y" if i == layers - 1 else names[-1]
        steps = [("MatMul", [x, w]), ("Add", [names[0], b]), ("Tanh", [names[1]])]
        steps += [("Add", [names[2], x]), ("Sin", [names[3]])]
        for (op, inputs), name in zip(steps, names, strict=True):
            nodes.append(helper.make_node(op, inputs, [name], f"{prefix}n{len(nodes)}"))
        x = names[-1]
    if fault:
        fault(nodes, weights)
    ends = [[helper.make_tensor_value_info(name, 1, ["N", 8])] for name in "xy"]
    tensors = [numpy_helper.from_array(w.astype("f"), name) for name, w in weights.items()]
    graph = helper.make_graph(nodes, "g", *ends, tensors)
    return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])


def break_node(index):
    def fault(nodes, weights):
        node = nodes[index]
        if node.input[-1] in weights:
            weights[node.input[-1]] *= 1.05
        else:
            node.op_type = {"Tanh": "Erf", "Add": "Sub", "Sin": "Cos"}[node.op_type]

    return fault


def report(*arguments, status=1):
    done = run(*arguments, "--json")
    assert done.returncode == status, done.stderr + done.stdout
    return json.loads(done.stdout)


@pytest.mark.parametrize("index", [0, 6, 12, 18, 24, 29])
def test_check_names_the_node_at_which_models_part(index):
    onnx.save(network(6), "a.onnx")
    succeed("a.onnx", "fused.onnx")
    onnx.save(network(6, "other_", break_node(index)), "b.onnx")
    assert report("check", "a.onnx", "b.onnx")["culprit"]["node"] == f"other_n{index}"
    # The fused model lacks the product, so a fault in the bias shows as a fault in their span.
    found = report("check", "fused.onnx", "b.onnx")["culprit"]["node"]
    assert found == f"other_n{index - (index % 5 == 1)}"
    assert "culprit" not in report("check", "a.onnx", "fused.onnx", status=0)


def test_a_fault_in_shape_arithmetic_is_not_hidden_by_equal_numbers():
    for path, op, v in [("a.onnx", "Add", "p"), ("b.onnx", "Sub", "q")]:
        write(
            path,
            f"""g (float[3] x) => (float[3] y) <int64[1] k = {{2}}, int64[1] one = {{1}}> {{
            {v}0 = Shape(x) [bad] {v}1 = {op}({v}0, k) {v}2 = Add({v}1, k)
            {v}3 = Cast<to = 1>({v}2) y = Mul(x, {v}3) }}""",
        )
    assert report("check", "a.onnx", "b.onnx")["culprit"]["node"] == "bad"


def test_a_dump_shows_the_faulty_node_and_not_those_that_inherit_its_error():
    onnx.save(network(4), "a.onnx")
    onnx.save(network(4, fault=break_node(7)), "b.onnx")
    x = np.random.default_rng(0).standard_normal((3, 8), "f")
    np.savez("x.npz", x=x)
    names = ",".join(node.output[0] for node in network(4).graph.node)
    succeed("run", "b.onnx", "--data", "x.npz", "--outputs", names, "-o", "dump.npz")
    np.savez("all.npz", x=x, **np.load("dump.npz"))
    assert report("check", "a.onnx", "--data", "all.npz")["culprit"]["node"] == "n7"


def test_double_tells_rounding_from_a_fault():
    def variance(path, body):
        write(path, f"g (float[4,64] x) => (float[4,1] y) <int64[1] k = {{1}}> {{ {body} }}")

    sums = "m = ReduceMean(x, k) s = Mul(x, x) q = ReduceMean(s, k) p = Mul(m, m)"
    variance("a.onnx", f"{sums} y = Sub(q, p)")
    variance("b.onnx", "m = ReduceMean(x, k) d = Sub(x, m) s = Mul(d, d) y = ReduceMean(s, k)")
    variance("c.onnx", "m = ReduceMean(x, k) d = Sub(x, m) s = Mul(d, d) y = ReduceMax(s, k)")
    x = np.random.default_rng(0).normal(300, 1, (4, 64)).astype("f")
    np.savez("x.npz", x=x)
    assert run("check", "a.onnx", "b.onnx", "--data", "x.npz").returncode == 1
    assert "rounding: " in succeed("check", "a.onnx", "b.onnx", "--data", "x.npz", "--float64")
    done = run("check", "a.onnx", "c.onnx", "--data", "x.npz", "--float64")
    assert (done.returncode, "more than rounding" in done.stdout) == (1, True)
    succeed("run", "a.onnx", "--data", "x.npz", "--float64", "-o", "y.npz")
    np.testing.assert_allclose(np.load("y.npz")["y"][:, 0], x.astype("d").var(1), rtol=1e-9)


def test_check_names_the_first_nan():
    write("a.onnx", "g (float[9] x) => (float[9] y) { a = Abs(x) b = Sqrt(a) y = Sin(b) }")
    write("b.onnx", "g (float[9] x) => (float[9] y) { a = Sin(x) [root] b = Sqrt(a) y = Sin(b) }")
    np.savez("x.npz", x=np.linspace(-1, 1, 9, dtype="f"))
    found = report("check", "a.onnx", "b.onnx", "--data", "x.npz")
    assert found["first_non_finite"]["node"] == "root"


def test_each_rewrite_is_run():
    notes = report(EXAMPLE, "out.onnx", "--check=each", status=0)["notes"]
    assert len(notes) == 1
    assert int(notes[0].removesuffix(" rewrites were run before and after")) > 3
    fail("or 'each'", EXAMPLE, "out.onnx", "--check=some")


def test_explain_tells_origins_fates_and_refusals():
    onnx.save(network(1), "a.onnx")
    assert "fuse-matmul-add: MatMul, Add => Gemm" in succeed("explain", "a.onnx", "n0")
    origin = succeed("explain", "a.onnx", "v0_1")
    assert "comes from:\n    MatMul node 'n0'\n    Add node 'n1'" in origin
    write(
        "b.onnx",
        """g (float[1,4] a, float[4,8] b, float[M,8] c) => (float[M,8] y, float[999,999] z)
        <int64[2] size = {999, 999}>
        { p = MatMul(a, b) y = Add(p, c) z = ConstantOfShape(size) }""",
    )
    assert "the addend may widen the product" in succeed("explain", "b.onnx", "p")
    assert "fold-constants: the file would grow" in succeed("explain", "b.onnx", "z")
    fail("no node is named 'q'", "explain", "b.onnx", "q")


def test_reduce_finds_one_bad_node_among_a_thousand():
    onnx.save(network(200, fault=break_node(617)), "big.onnx")
    program = "import sys; sys.exit(3 * (b'Erf' in open(sys.argv[1], 'rb').read()))"
    result = json.loads(
        succeed("reduce", "big.onnx", "--json", "--", sys.executable, "-Sc", program)
    )
    assert result["nodes"] == [{"op": "Erf", "name": "n617"}]
    assert result["runs"] < 40
    assert ops("reduced.onnx") == ["Erf"]
    onnx.checker.check_model("reduced.onnx", full_check=True)
    succeed("run", "reduced.onnx", "--data", "reduced.npz")


def test_reduce_needs_a_failure():
    onnx.save(network(1), "a.onnx")
    fail(
        "the whole model does not fail",
        "reduce",
        "a.onnx",
        "--",
        "test",
        "-s",
        "{data}",
        "-a",
        "-s",
        "{}",
    )
    fail("cannot run 'no-such-command'", "reduce", "a.onnx", "--", "no-such-command")


def test_diff_ignores_names_and_finds_each_change():
    onnx.save(network(5), "a.onnx")
    onnx.save(network(5, "other_"), "b.onnx")
    assert report("diff", "a.onnx", "b.onnx", status=0) == []

    def faults(nodes, weights):
        for index in (2, 10, 19):
            break_node(index)(nodes, weights)
        nodes[23].input[1] = "x"

    onnx.save(network(5, "other_", faults), "c.onnx")
    assert run("diff", "a.onnx", "c.onnx").stdout.splitlines() == [
        "- Tanh node 'n2'",
        "~ MatMul node 'n10': the constant of input 1",
        "- Sin node 'n19'",
        "~ Add node 'n23': the source of input 1",
        "+ Erf node 'other_n2'",
        "+ Cos node 'other_n19'",
    ]


def test_info_counts_costs_in_the_names_of_dims():
    onnx.save(network(3), "a.onnx")
    info = report("info", "a.onnx", status=0)
    assert (info["parameters"], info["multiply_adds"]) == (3 * 72, "192*N")
    assert (info["peak_activation_bytes"], info["costs_are_complete"]) == ("96*N", True)
