"""A signal, a full disk or a changed input at each step of a save, and while a model runs."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import HEADER, TOOL, listing, ops, run, save_external, snapshot, weights, weighty

INJECTOR = Path("tests/tools/fault_injector.so").absolute()
NOT_REACHED = 99
NEW, OLD = weights(weighty(0)), weights(weighty(1))

every_save = pytest.mark.parametrize(
    "is_external, arguments",
    [
        (False, ["in.onnx"]),
        (False, ["in.onnx", "--external-data"]),
        (False, ["old.onnx"]),
        (False, ["old.onnx", "--external-data"]),
        (True, ["in.onnx"]),
        (True, ["old.onnx"]),
        (True, ["new.onnx"]),
    ],
    ids=str,
)


def strike_at_each_step(fault, is_external, arguments):
    """Yields how each run ended and the files before it, in a fresh folder."""
    for step in itertools.count(1):
        shutil.rmtree(Path.cwd() / "run", ignore_errors=True)
        Path("run").mkdir()
        os.chdir("run")
        if is_external:
            save_external(weighty(0), "in.onnx", "in.onnx.data")
        else:
            onnx.save(weighty(0), "in.onnx")
        save_external(weighty(1), "old.onnx", "old.onnx.data")
        for name in listing():
            os.utime(name, (0, 0))
        before = snapshot()
        settings = {"LD_PRELOAD": str(INJECTOR), "FAULT": str(fault), "FAULT_AT": str(step)}
        done = run("in.onnx", *arguments, env=os.environ | settings)
        if done.returncode == NOT_REACHED:
            assert step > 3
            return
        yield done, before
        os.chdir("..")


def check_each_model_has_its_own_weights():
    assert weights("in.onnx") == NEW
    for path in Path().glob("*.onnx"):
        is_old = path.name == "old.onnx" and "Identity" in ops(path)
        assert weights(path) == (OLD if is_old else NEW)


def hidden_files():
    return list(Path().glob(".*"))


@every_save
def test_a_kill(is_external, arguments):
    for done, _ in strike_at_each_step(signal.SIGKILL, is_external, arguments):
        assert done.returncode == -signal.SIGKILL
        check_each_model_has_its_own_weights()


@every_save
def test_ctrl_c_leaves_all_as_it_was_or_the_whole_result(is_external, arguments):
    for done, before in strike_at_each_step(signal.SIGINT, is_external, arguments):
        assert done.returncode == -signal.SIGINT
        assert snapshot() == before or "Identity" not in ops(arguments[0])
        assert not hidden_files()
        check_each_model_has_its_own_weights()


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGTERM, signal.SIGPIPE])
def test_other_signals(how):
    done, before = next(strike_at_each_step(how, True, ["old.onnx"]))
    assert (done.returncode, snapshot()) == (-how, before)


@every_save
def test_a_full_disk(is_external, arguments):
    for done, before in strike_at_each_step("full", is_external, arguments):
        if done.returncode == 0:
            assert "Identity" not in ops(arguments[0])
        else:
            assert done.returncode == 2 and "No space left" in done.stderr
            assert snapshot().items() <= before.items()
        assert not hidden_files()
        check_each_model_has_its_own_weights()


@pytest.mark.parametrize("victim", ["in.onnx", "in.onnx.data"])
def test_an_input_that_changes_never_reaches_the_output(victim):
    statuses = set()
    for done, before in strike_at_each_step(victim, victim != "in.onnx", ["old.onnx"]):
        statuses.add(done.returncode)
        assert done.returncode == 0 or f"{victim}' changed while" in done.stderr
        assert weights("old.onnx") == (NEW if done.returncode == 0 else OLD)
        assert set(snapshot()) == set(before)
    assert statuses == {0, 2}


@pytest.mark.parametrize("size", [0, 1 << 20], ids=["truncated", "overwritten"])
def test_weights_that_change_during_a_run(size):
    model = onnx.parser.parse_model(
        HEADER
        + """g () => (float y) <int64 n = {50000}, float zero = {0}> {
          y = Loop(n, "", zero) <body = b (int64 i, bool c, float a) => (bool c, float s) {
            e = Gather(w, i)  s = Add(a, e) }> }"""
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1 << 18, "f"), "w"))
    save_external(model, "m.onnx")
    os.utime("weights.bin", (0, 0))
    process = subprocess.Popen([TOOL, "run", "m.onnx", "-o", "y.npz"], stderr=subprocess.PIPE)
    while process.poll() is None and "weights.bin" not in read_maps(process):
        pass
    with open("weights.bin", "r+b") as file:
        file.write(bytes(size))
        file.truncate()
    if process.wait() == 0:
        assert np.load("y.npz")["y"] == 50000
    else:
        assert process.returncode == 2 and b"changed while" in process.stderr.read()


def read_maps(process):
    return Path(f"/proc/{process.pid}/maps").read_text()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_reduce_removes_its_folder_and_stops_its_command(how):
    onnx.save(weighty(), "in.onnx")
    Path("scratch").mkdir()
    script = (
        "import os, signal, sys; open(sys.argv[1] + '.log', 'w');"
        f"os.kill(os.getppid(), {how}); signal.pause()"
    )
    environment = os.environ | {"TMPDIR": os.path.abspath("scratch")}
    done = run("reduce", "in.onnx", "--", sys.executable, "-c", script, env=environment)
    assert (done.returncode, listing("scratch"), listing()) == (-how, [], ["in.onnx", "scratch"])
