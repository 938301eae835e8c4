"""run, check and merge over many samples of different lengths."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import TOOL, fail, listing, run, succeed, write

from referee import referee

# Padding would spoil `total` without the mask, and `mean` without the length.
POOL = """g (float[N,L] x, float[N,L] mask, float[N,1] n) => (float[N,L] y, float[N,1] mean)
    <int64[1] one = {1}, float w = {%s}> {
  y = Add(x, w)  kept = Mul(y, mask)  total = ReduceSum(kept, one)  mean = Div(total, n) }"""
BATCHED = "--data", "d", "--batch-size", "4", "--mask", "mask=x", "--length", "n=x"
COUNT = 21


def inputs(i):
    x = np.random.default_rng(i).standard_normal((1, 1 + i * 5 % 9), np.float32)
    return {"x": x, "mask": np.ones_like(x), "n": np.full((1, 1), x.size, np.float32)}


@pytest.fixture(autouse=True)
def models_and_data(in_empty_folder):
    write("m.onnx", POOL % "1.0")
    write("other.onnx", POOL % "1.001")
    session = referee(Path("m.onnx"))
    Path("d").mkdir()
    for i in range(COUNT):
        y, mean = session.run(None, inputs(i))
        np.savez(f"d/s{i}.npz", x=inputs(i)["x"][0], y=y[0], mean=mean[0])


@pytest.mark.parametrize("more", [[], ["--by-length", "--workers", "3", "--fill", "x=7"]])
def test_run_gives_each_sample_its_own_part_of_a_batch(more):
    assert f"Ran {COUNT} samples" in succeed("run", "m.onnx", *BATCHED, *more, "-o", "out")
    assert len(listing("out")) == COUNT
    for i in range(COUNT):
        for number, name in enumerate(["y", "mean"]):
            actual = onnx.numpy_helper.to_array(onnx.load_tensor(f"out/s{i}/output_{number}.pb"))
            expected = np.load(f"d/s{i}.npz")[name][None]
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6, strict=True)


def test_check_names_the_sample_whose_expected_output_is_wrong():
    assert f"agree on {COUNT} of {COUNT} samples" in succeed("check", "m.onnx", *BATCHED)
    sample = dict(np.load("d/s13.npz"))
    np.savez("d/s13.npz", **sample | {"y": sample["y"] + 0.5})
    done = run("check", "m.onnx", *BATCHED)
    assert done.returncode == 1 and f"differ on 1 of {COUNT} samples" in done.stdout
    assert "The worst samples for y:\n  FAIL  0.5       s13.npz" in done.stdout


def test_a_conversion_takes_the_same_data_as_a_check():
    command = "m.onnx", "half.onnx", "--fp16", "--check=each", "--json"
    assert json.loads(succeed(*command, *BATCHED))["check"]["samples"] == COUNT


def test_shards_merge_into_the_report_of_a_single_run():
    command = "check", "m.onnx", "other.onnx", *BATCHED
    for i in range(7):
        Path(f"{i}.json").write_text(run(*command, "--shard", f"{i}/7", "--json").stdout)
    reports = [f"{i}.json" for i in reversed(range(7))]
    for form in ([], ["--json"]):
        merged, whole = run("merge", *reports, *form), run(*command, *form)
        assert (merged.returncode, merged.stdout) == (1, whole.stdout)
    fail("0/7 is missing", "merge", *reports[:-1])
    fail("0/7 is given twice", "merge", *reports, "0.json")
    fail("'m.onnx': this is not the JSON report", "merge", "m.onnx")


def test_the_first_bad_sample_stops_the_work_unless_it_is_skipped():
    Path("d/s6.npz").write_bytes(b"torn")
    np.savez("d/s17.npz", x=np.ones(3, np.int8))
    fail("'s6.npz': it is not an .npz file", "check", "m.onnx", *BATCHED, "--workers", "8")
    report = json.loads(succeed("check", "m.onnx", *BATCHED, "--skip-bad", "--json"))
    assert [bad["index"] for bad in report["first_skipped"]] == [6, 17]
    assert (report["samples"], report["skipped"]) == (COUNT - 2, 2)


def test_a_sample_that_the_model_refuses_is_found_within_its_batch():
    write("e.onnx", "g (int64[N,L] i) => (y) <float[3] t = {1, 2, 3}> { y = Gather(t, i) }")
    Path("ids").mkdir()
    for name, ids in {"a": [0], "b": [1, 9], "c": [2, 1, 0]}.items():
        np.save(f"ids/{name}.npy", np.array(ids))
    command = "run", "e.onnx", "--data", "ids", "--batch-size", "3", "-o", "out"
    fail("'b.npy'", *command)
    succeed(*command, "--skip-bad")
    assert listing("out") == ["a", "c"]


def test_an_output_that_mixes_the_samples_is_refused():
    write("sum.onnx", "g (float[N,L] x) => (y) { y = ReduceSum <keepdims = 0> (x) }")
    Path("xs").mkdir()
    for i in range(2):
        np.save(f"xs/{i}.npy", inputs(i)["x"])
    fail("without a batch size", "run", "sum.onnx", "--data", "xs", "--batch-size", "2")


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--shard", "3/3"], "no shard 3/3"),
        (["--workers", "many"], "--workers takes"),
        (["--mask", "mask=x"], "need a batch size"),
        (["--batch-size", "-2"], "at least 1"),
        (["--batch-size", "2", "--fill", "z=1"], "--fill takes"),
    ],
)
def test_bad_flags_are_refused(flags, cause):
    fail(cause, "check", "m.onnx", "--data", "d", *flags)


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_ends_the_run():
    for i in range(COUNT, 2000):
        os.link("d/s0.npz", f"d/s{i}.npz")
    ours, terminal = pty.openpty()
    process = subprocess.Popen(
        [TOOL, "run", "m.onnx", *BATCHED, "--repeat", "10000"],
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    os.close(terminal)
    shown = b""
    while b"left" not in shown:
        shown += os.read(ours, 200)
    process.send_signal(signal.SIGINT)
    assert b"of 2000 samples" in shown and process.wait(60) == -signal.SIGINT
    os.close(ours)
