"""Saving harms no input, and leaves no model beside the wrong weights."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import onnx
import pytest
from conftest import (
    HEADER,
    TOOL,
    fail,
    listing,
    ops,
    run,
    save_external,
    snapshot,
    succeed,
    weights,
    weighty,
)


def small_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000))


def write_sparse_giant(path, gibibytes):
    """Its data file is a hole, which takes no room."""
    model = onnx.parser.parse_model(HEADER + "g (uint8 x) => (uint8[N] y) { y = Add(x, w) }")
    weight = model.graph.initializer.add(name="w", data_type=2, dims=[gibibytes << 30])
    weight.data_location = onnx.TensorProto.EXTERNAL
    weight.external_data.add(key="location", value="hole.bin")
    Path(path).write_bytes(model.SerializeToString())
    Path("hole.bin").touch()
    os.truncate("hole.bin", gibibytes << 30)


def test_external_data_on_request():
    onnx.save(weighty(), "in.onnx")
    succeed("in.onnx", "out.onnx", "--external-data")
    assert listing() == ["in.onnx", "out.onnx", "out.onnx.data"]
    assert os.path.getsize("out.onnx") < 1000
    onnx.checker.check_model("out.onnx", full_check=True)
    assert weights("out.onnx") == weights("in.onnx")


def test_in_place():
    onnx.save(weighty(), "m.onnx")
    succeed("m.onnx", "m.onnx")
    assert (listing(), ops("m.onnx")) == (["m.onnx"], ["MatMul", "Relu", "MatMul"])
    assert weights("m.onnx") == weights(weighty())


def test_in_place_leaves_the_data_file_that_the_input_uses():
    save_external(weighty(), "m.onnx", "m.onnx.data")
    old = Path("m.onnx.data").stat()
    notes = run("m.onnx", "m.onnx").stderr
    assert listing() == ["m.onnx", "m.onnx.1.data", "m.onnx.data"]
    assert "m.onnx.1.data" in notes and "no longer uses" in notes
    assert Path("m.onnx.data").stat().st_ino == old.st_ino
    assert weights("m.onnx") == weights(weighty())


def test_the_output_never_takes_the_place_of_the_inputs_data():
    save_external(weighty(), "in.onnx", "out.onnx.data")
    fail("external data", "in.onnx", "out.onnx.data")
    succeed("in.onnx", "out.onnx")
    assert weights("in.onnx") == weights("out.onnx") == weights(weighty())


def test_an_older_output_is_replaced_with_its_data():
    save_external(weighty(1), "out.onnx", "out.onnx.data")
    save_external(weighty(2), "in.onnx")
    succeed("in.onnx", "out.onnx")
    assert listing() == ["in.onnx", "out.onnx", "out.onnx.data", "weights.bin"]
    assert weights("out.onnx") == weights(weighty(2))


def test_a_private_model_stays_private():
    onnx.save(weighty(), "m.onnx")
    os.chmod("m.onnx", 0o600)
    succeed("m.onnx", "m.onnx", "--external-data")
    assert [os.stat(name).st_mode & 0o777 for name in listing()] == [0o600, 0o600]


def test_a_link_is_replaced_and_its_target_kept():
    onnx.save(weighty(), "blob")
    Path("m.onnx").symlink_to("blob")
    succeed("m.onnx", "m.onnx")
    assert "Identity" in ops("blob") and "Identity" not in ops("m.onnx")


@pytest.mark.parametrize("output", ["in.onnx", "old.onnx", "new.onnx", "new.onnxtxt"])
@pytest.mark.parametrize("is_external", [False, True])
def test_a_full_disk_changes_nothing(output, is_external):
    (save_external if is_external else onnx.save)(weighty(), "in.onnx")
    save_external(weighty(1), "old.onnx", "old.onnx.data")
    fail("File too large", "in.onnx", output, preexec_fn=small_disk)


def test_an_output_that_cannot_be_a_file():
    onnx.save(weighty(), "in.onnx")
    fail("No such file", "in.onnx", "missing/out.onnx")
    fail("folder", "in.onnx", ".")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_killed_save_leaves_the_older_output(how):
    write_sparse_giant("in.onnx", 3)
    Path("out").mkdir()
    os.chdir("out")
    save_external(weighty(), "m.onnx", "m.onnx.data")
    before = snapshot()
    process = subprocess.Popen([TOOL, "../in.onnx", "m.onnx"])
    while len(listing()) < 4 and process.poll() is None:
        pass
    process.send_signal(how)
    assert process.wait() == -how
    for hidden in Path().glob(".onnx-opt-*.tmp") if how == signal.SIGKILL else []:
        hidden.unlink()
    assert snapshot() == before
