"""Optimizing, running and checking, also with rules, passes and operators in Python."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from conftest import EXAMPLE, ROOT, branching, ops, parse, referee

import onnx_opt
from onnx_opt import Error, TypeAndShape

IMAGES = {"image": np.random.default_rng(0).random((3, 1, 8, 8), np.float32)}

onnx_opt.register_op(
    "Twice",
    domain="test",
    shape_rule=lambda x, *, sign=1: TypeAndShape(x.dtype, [2 * x.shape[0]]),
    kernel=lambda x, *, sign=1: np.concatenate([x, sign * x]),
)


def test_the_examples_of_the_manual_run(tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLE.parent)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) > 4
    exec("\n".join(blocks), {})


def test_each_form_of_model_is_optimized_and_left_alone():
    model, proto = onnx_opt.load(EXAMPLE), onnx.parser.parse_model(EXAMPLE.read_text())
    for source in (EXAMPLE, str(EXAMPLE), model, proto.SerializeToString()):
        slim = onnx_opt.optimize(source, check=True)
        assert len(slim.graph) == 6 and slim.meta["rewrites"]["fold-constants"] > 0
    assert len(onnx_opt.optimize(proto).graph.node) == 6
    assert len(model.graph) == len(proto.graph.node) == 19
    np.testing.assert_allclose(referee(slim, IMAGES), referee(model, IMAGES), rtol=1e-5)


def test_options_and_notes(caplog):
    assert "BatchNormalization" in ops(onnx_opt.optimize(EXAMPLE, exact=True))
    assert len(onnx_opt.optimize(EXAMPLE, passes=[]).graph) == 19
    assert "Dropout" in ops(onnx_opt.optimize(EXAMPLE, skip="no-op"))
    assert "no-op" in {entry.family for entry in onnx_opt.list_passes()}
    for option in ({"dims": {"batch": 5}}, {"input_shapes": {"image": [5, 1, 8, 8]}}):
        assert onnx_opt.optimize(EXAMPLE, check=True, **option).graph.outputs[0].shape == [5, 3]
    assert len(onnx_opt.optimize(branching(), freeze_initializers=True).graph.inputs) == 2
    assert not caplog.text
    onnx_opt.optimize(branching())
    assert "can be overridden" in caplog.text
    with pytest.raises(Error, match="no pass 'nonsense'"):
        onnx_opt.optimize(EXAMPLE, skip=["nonsense"])


def test_shape_inference_changes_no_node():
    inferred = onnx_opt.infer_shapes(EXAMPLE)
    assert ops(inferred) == ops(onnx_opt.load(EXAMPLE))
    assert inferred.graph.find_value("pooled").shape == ["batch", 2, 2, 2]


def test_a_session_agrees_with_onnx_runtime_from_many_threads():
    session = onnx_opt.Session(EXAMPLE)
    with ThreadPoolExecutor(4) as pool:
        for outputs in pool.map(session.run, [IMAGES] * 20):
            np.testing.assert_allclose(outputs["probabilities"], referee(EXAMPLE, IMAGES)[0], 1e-5)
    assert onnx_opt.Session(EXAMPLE, ["shape"]).run(IMAGES)["shape"].tolist() == [3, 2, 2, 2]
    with pytest.raises(Error, match="double"):
        session.run({"image": IMAGES["image"].astype(float)})


def test_outputs_belong_to_the_caller():
    model = parse("g (float[N] x) => (y, w) <float[1] w = {1}> { y = Identity(x) }")
    session, x = onnx_opt.Session(model), np.ones(10000, np.float32)
    for array in session.run({"x": x}).values():
        array += 1
    assert x[0] == session.run({"x": x})["w"][0] == 1


def test_sequences_maps_strings_and_dlpack():
    class Foreign:
        __dlpack__ = np.ones(2, np.float32).__dlpack__

    model = parse(
        """g (seq(float[N]) s, float[N] x, string[1] t) => (longer, joined, m) {
          longer = SequenceInsert(s, x)
          joined = StringConcat(t, t)
          m = ai.onnx.ml.ZipMap <classlabels_int64s = [4, 5]> (x)
        }""",
        ', "ai.onnx.ml" : 3',
    )
    outputs = onnx_opt.Session(model).run({"s": [[0.5]], "x": Foreign(), "t": ["é"]})
    assert [item.tolist() for item in outputs["longer"]] == [[0.5], [1, 1]]
    assert (outputs["joined"].tolist(), outputs["m"]) == (["éé"], [{4: 1, 5: 1}])


def test_check_finds_a_difference():
    wrong = onnx_opt.load(EXAMPLE)
    wrong.graph.initializers["bias"].const_value = np.float32([0.1, 0, 0])
    report = onnx_opt.check(EXAMPLE, wrong)
    assert not report and "probabilities" in str(report)
    assert report.cases[0].outputs["probabilities"].max_absolute_error > 1e-3
    assert onnx_opt.check(EXAMPLE, wrong, atol=1).ok
    data = IMAGES | {"probabilities": referee(EXAMPLE, IMAGES)[0]}
    np.savez("data.npz", **data)
    for given in (data, [data, data], "data.npz"):
        assert onnx_opt.check(EXAMPLE, data=given) and not onnx_opt.check(wrong, data=given)
    with pytest.raises(Error):
        onnx_opt.check(EXAMPLE, data=IMAGES)


def test_an_operator_is_inferred_folded_and_run():
    model = parse(
        """g (float[N] x) => (y) <float[1] w = {3}> {
          a = test.Twice(x)  b = test.Twice <sign = -1> (w)  y = Concat <axis = 0> (a, b) }""",
        ', "test" : 1',
    )
    slim = onnx_opt.optimize(model, check=True)
    assert ops(slim) == ["Twice", "Concat"] and slim.graph[0].outputs[0].shape == ["2*N"]
    assert onnx_opt.Session(slim).run({"x": [1]})["y"].tolist() == [1, 1, 3, -3]
    with pytest.raises(Error, match="domain"):
        onnx_opt.register_op("Relu", domain="", shape_rule=lambda x: x)


@pytest.mark.parametrize(
    "error, kernel",
    [(ZeroDivisionError, lambda x: 1 / 0), (Error, lambda x: x[:1]), (Error, lambda x: ())],
)
def test_a_faulty_kernel_raises(error, kernel):
    onnx_opt.register_op("Bad", domain="test", shape_rule=lambda x: x, kernel=kernel)
    model = parse("g () => (y) <float[2] w = {1, 2}> { y = test.Bad(w) }", ', "test" : 1')
    for job in (lambda: onnx_opt.Session(model).run({}), lambda: onnx_opt.optimize(model)):
        with pytest.raises(error):
            job()


def test_rules_take_part_in_the_driver():
    @onnx_opt.rule("Concat(x, x)")
    def fuse(match, patch):
        return patch.add("Twice", [match["x"]], domain="test")

    @onnx_opt.rule("ReduceSum(test.Twice(x))", changes_rounding=True)
    def shorten(match, patch):
        total = patch.add("ReduceSum", [match["x"]])
        return patch.add("Mul", [total, patch.constant(2.0)])

    model = parse("""g (float[N] x) => (float[1] y) {
        i = Identity(x)  c = Concat <axis = 0> (x, i)  y = ReduceSum(c) }""")
    slim = onnx_opt.optimize(model, rules=[fuse, shorten], check=True)
    assert ops(slim) == ["ReduceSum", "Mul"] and slim.meta["rewrites"]["fuse"] == 1
    assert ops(onnx_opt.optimize(model, rules=[fuse, shorten], exact=True))[0] == "Twice"


def test_faulty_rules_are_reported(caplog):
    def attempt(rewrite, pattern="Relu(x)", **options):
        return onnx_opt.optimize(EXAMPLE, rules=[onnx_opt.rule(pattern)(rewrite)], **options)

    assert "Relu" in ops(attempt(lambda m, p: p.add("Swish", [m["x"]])))
    assert "the opset lacks the operator" in caplog.text
    with pytest.raises(KeyError):
        attempt(lambda m, p: m["z"])
    with pytest.raises(Error, match="malformed"):
        attempt(lambda m, p: None, "Relu(x")
    with pytest.raises(Error, match="only what its root depends on"):
        attempt(lambda m, p: p.add("Neg", m.root.outputs))
    with pytest.raises(Error, match="read-only"):
        attempt(lambda m, p: m.root.replace_input_with(0, None))
    with pytest.raises(Error, match="other outputs"):
        attempt(lambda m, p: p.add("Neg", [m["x"]]), check=True)


def test_a_pass_takes_turns_with_the_rules(caplog):
    def drop_softmax(model):
        last = model.graph[-1]
        if last.op_type != "Softmax":
            return False
        assert last.inputs[0].shape == [2, 3]
        model.graph.outputs[0] = last.inputs[0]
        return True

    slim = onnx_opt.optimize(EXAMPLE, custom_passes=[drop_softmax], dims={"batch": 2})
    assert ops(slim)[-1] == "Gemm" and slim.meta["rewrites"]["drop_softmax"] == 1
    onnx_opt.optimize(EXAMPLE, custom_passes=[lambda model: True])
    assert "kept finding work" in caplog.text


def test_a_wrong_rule_is_left_out_when_each_rewrite_is_checked(caplog):
    wrong = onnx_opt.rule("Relu(x)")(lambda match, patch: match["x"])
    assert "Relu" in ops(onnx_opt.optimize(EXAMPLE, rules=[wrong], check="each"))
    assert "changes a result" in caplog.text


def test_surgery():
    model = parse("g (float[N,4] x) => (float[N,4] y) { a = Sin(x) b = Mish(a) y = Cos(b) }")
    part = onnx_opt.optimize(model, inputs="a", outputs="b", opset=13, check=True)
    assert ops(part) == ["Softplus", "Tanh", "Mul"] and part.opset_imports[""] == 13
    assert ops(onnx_opt.optimize(EXAMPLE, fp16=True, check=True)).count("Cast") == 2
