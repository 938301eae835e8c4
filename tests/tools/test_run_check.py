"""The run and check commands, and --check, on files as NumPy and onnx write them."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import fail, listing, run, succeed, weighty, write
from onnx import numpy_helper

from referee import referee

X = np.arange(6, dtype=np.float32).reshape(2, 3)
DOUBLE = "g (float[N,3] x) => (float[N,3] y) { minus = Neg(x)  y = Sub(x, minus) }"


def save_pb(path, array):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    onnx.save_tensor(numpy_helper.from_array(array), path)


def load_pb(path):
    return numpy_helper.to_array(onnx.load_tensor(path))


@pytest.fixture(autouse=True)
def doubling_model(in_empty_folder):
    write("m.onnx", DOUBLE)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4"), X[:0]])
def test_run_reads_each_form_of_npz(save, x):
    save("in.npz", x=x)
    assert "y: float[" in succeed("run", "m.onnx", "--data", "in.npz", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], 2 * x.astype(np.float32), strict=True)


@pytest.mark.parametrize(
    "name, x",
    [
        ("double", np.array(2.5)),
        ("bool[2]", np.array([True, False])),
        ("float16[1]", np.ones(1, np.float16)),
        ("string[2]", np.array(["", "größe"])),
    ],
)
def test_scalars_and_other_types_come_back_unchanged(name, x):
    write("same.onnx", f"g ({name} x) => ({name} y) {{ y = Identity(x) }}")
    np.save("x.npy", x)
    succeed("run", "same.onnx", "--input", "x.npy", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], x, strict=True)


def test_run_agrees_with_onnx_runtime_at_any_thread_count():
    onnx.save(weighty(), "w.onnx")
    x = np.random.default_rng(0).standard_normal((300, 64), np.float32)
    np.save("x.npy", x)
    for threads in "13":
        succeed("run", "w.onnx", "--input", "x=x.npy", "--threads", threads, "-o", f"{threads}.npz")
    assert Path("1.npz").read_bytes() == Path("3.npz").read_bytes()
    (expected,) = referee(Path("w.onnx")).run(None, {"x": x})
    np.testing.assert_allclose(np.load("1.npz")["y"], expected, rtol=1e-4, atol=1e-4)


def test_many_data_sets_get_a_folder_each():
    save_pb("sets/a/input_0.pb", X)
    np.savez("sets/b.npz", x=X + 1)
    fail("-o must be a folder", "run", "m.onnx", "--data", "sets", "-o", "out.npz")
    succeed("run", "m.onnx", "--data", "sets", "--outputs", "minus,y", "-o", "out")
    assert listing("out") == ["a", "b"]
    np.testing.assert_array_equal(load_pb("out/a/output_0.pb"), -X)
    np.testing.assert_array_equal(load_pb("out/b/output_1.pb"), 2 * X + 2)


def test_run_profiles_all_but_the_first_of_several_runs():
    np.savez("in.npz", x=X)
    command = "run", "m.onnx", "--data", "in.npz", "--profile", "--repeat", "3"
    report = json.loads(succeed(*command, "--json"))
    assert len(report["data_sets"][0]["seconds"]) == 3
    assert {(n["node"], n["calls"]) for n in report["profile"]["nodes"]} == {("minus", 2), ("y", 2)}
    assert "Neg minus" in succeed(*command)


@pytest.mark.parametrize(
    "data, cause",
    [
        ({"z": X}, "no input 'z'; the model takes 'x' float[N,3]"),
        ({"x": X.astype(np.float64)}, "is double[2,3], but the model wants float[N,3]"),
        ({"x": X.T}, "is float[3,2], but the model wants float[N,3]"),
        ({}, "'x' is missing"),
        ({"x": np.array([None])}, "pickle"),
    ],
)
def test_wrong_data_is_explained(data, cause):
    np.savez("in.npz", **data)
    fail(cause, "run", "m.onnx", "--data", "in.npz", "-o", "out.npz")


def test_bad_usage_changes_no_file():
    np.savez("in.npz", x=X)
    Path("cut.npz").write_bytes(Path("in.npz").read_bytes()[:100])
    fail("would overwrite the inputs", "run", "m.onnx", "--data", "in.npz", "-o", "./in.npz")
    fail("cut.npz", "run", "m.onnx", "--data", "cut.npz")
    fail("with a name such as 'x'", "run", "m.onnx", "--input", "z=in.npy")
    fail("cpu or cuda", "run", "m.onnx", "--device", "tpu")
    fail("at least 1", "run", "m.onnx", "--repeat", "0")
    fail("nothing to check against", "check", "m.onnx")
    fail("no expected outputs", "check", "m.onnx", "--data", "in.npz")
    fail("0 or more", "check", "m.onnx", "m.onnx", "--rtol", "nan")
    fail("no input has a dim named 'M'", "check", "m.onnx", "m.onnx", "--dim", "M=2")
    fail("need --check", "m.onnx", "out.onnx", "--data", "in.npz")


def test_cuda_without_a_gpu_is_an_error():
    np.savez("in.npz", x=X)
    command = "run", "m.onnx", "--data", "in.npz", "-o", "out.npz", "--device", "cuda"
    fail("cannot use a GPU", *command, env={"CUDA_VISIBLE_DEVICES": ""})


def test_check_locates_an_error_in_the_expected_outputs():
    y = 2 * X
    save_pb("set/input_0.pb", X)
    save_pb("set/output_0.pb", y)
    assert "agree on 1 of 1" in succeed("check", "m.onnx", "--data", "set")
    y[1, 1] = 10
    np.save("y.npy", y)
    command = "check", "m.onnx", "--data", "set", "--expect", "y.npy"
    done = run(*command, "--json")
    (output,) = json.loads(done.stdout)["data_sets"][0]["outputs"]
    assert (done.returncode, output["out_of_tolerance"]) == (1, 1)
    assert output["max_absolute"] == {"error": 2, "index": [1, 1], "actual": 8, "expected": 10}
    succeed(*command, "--atol", "2")


def test_check_without_data_notices_a_weight_that_is_off_by_five_percent():
    model = weighty()
    onnx.save(model, "a.onnx")
    succeed("a.onnx", "b.onnx")
    assert "generated x float[9,64]" in succeed("check", "a.onnx", "b.onnx", "--dim", "N=9")
    changed = numpy_helper.to_array(model.graph.initializer[0]).copy()
    changed.flat[np.abs(changed).argmax()] *= 1.05
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(changed, "a"))
    onnx.save(model, "b.onnx")
    # The weights are positive, so the Relu zeroes about half of the rows whole.
    for seed in "01234":
        assert run("check", "a.onnx", "b.onnx", "--dim", "N=9", "--seed", seed).returncode == 1


def test_optimizing_with_check_writes_only_what_passes():
    graph = "g (float[N,99] x) => (float[N,99] y) <float a = {0.3}, float b = {0.7}>"
    write("in.onnx", graph + "{ p = Mul(x, a)  y = Mul(p, b) }")
    done = run("in.onnx", "out.onnx", "--check", "--rtol", "0", "--json")
    assert (done.returncode, json.loads(done.stdout)["check"]["ok"]) == (1, False)
    assert "out.onnx" not in listing()
    assert "x float[4,99]" in succeed("in.onnx", "out.onnx", "--check", "--dim", "N=4")
    assert "out.onnx" in listing()


def test_a_check_that_compares_nothing_is_no_success():
    write("empty.onnx", "g (float[0] x) => (float[0] y) { y = Neg(x) }")
    fail("nothing was compared", "empty.onnx", "out.onnx", "--check")
