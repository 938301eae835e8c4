"""The optimize, info and print commands, as a user runs them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import onnx
import pytest
from conftest import EXAMPLE, fail, listing, ops, run, succeed, weighty, write

from referee import check_equivalent, trap_feeds

ROOT = Path.cwd()
TRAPS = sorted((ROOT / "tests/passes/traps").glob("*.onnxtxt"))


def check_optimizes_to_equivalent(source):
    model = onnx.parser.parse_model(source.read_text())
    onnx.save(model, "in.onnx")
    succeed(source, "out.onnx")
    feeds = trap_feeds(model, source.read_text())
    check_equivalent(Path("in.onnx"), Path("out.onnx"), feeds, 1e-4)


def test_the_example_shrinks_and_keeps_its_results():
    check_optimizes_to_equivalent(EXAMPLE)
    assert len(ops("out.onnx")) == 6
    assert not {"Pad", "BatchNormalization", "Shape", "Dropout", "MatMul"} & set(ops("out.onnx"))


@pytest.mark.parametrize("trap", TRAPS, ids=lambda path: path.stem)
def test_onnx_runtime_finds_no_change_in_a_trap(trap):
    check_optimizes_to_equivalent(trap)


def test_the_traps_are_there():
    assert len(TRAPS) >= 50


def test_the_readme_shows_what_the_example_prints():
    pattern = r"\$ \./dev onnx-opt (.*)\n((?:.*\n)*?)time "
    command, table = re.search(pattern, (ROOT / "README.md").read_text()).groups()
    shutil.copytree(EXAMPLE.parent, "examples")
    assert succeed(*shlex.split(command)).split("\ntime ")[0].split() == table.split()


def test_the_manual_names_every_flag():
    pages = (ROOT / "docs/cli.md").read_text()
    for command in ([], ["info"], ["print"]):
        for flag in re.findall(r"--[a-z0-9-]+", succeed(*command, "--help")):
            assert flag in pages


def test_output_is_reproducible_and_settled():
    succeed(EXAMPLE, "a.onnx")
    succeed(EXAMPLE, "b.onnx")
    assert json.loads(succeed("a.onnx", "c.onnx", "--json"))["rewrites"] == {}
    assert len({Path(name).read_bytes() for name in listing()}) == 1


def test_without_an_output_nothing_is_written():
    report = json.loads(succeed(EXAMPLE, "--json"))
    assert (report["before"]["nodes"], report["after"]["nodes"]) == (19, 6)
    assert listing() == []


def test_passes_can_be_chosen_and_skipped():
    passes = json.loads(succeed("--list-passes", "--json"))
    assert all(entry["name"] in succeed("--list-passes") for entry in passes[::10])

    def rewrites(*flags):
        return set(json.loads(succeed(EXAMPLE, "--json", *flags))["rewrites"])

    assert rewrites("--passes", "none") == set()
    assert rewrites("--passes", "constant-to-initializer,dead-code") == {"constant-to-initializer"}
    assert "fold-constants" in rewrites() - rewrites("--skip", "fold-constants")
    inexact = {entry["name"] for entry in passes if not entry["exact"]}
    assert rewrites() & inexact and not rewrites("--exact") & inexact


def test_an_overridable_initializer_stays_until_it_is_frozen():
    write(
        "in.onnx",
        "g (float[2] x, float[2] w = {1, 2}) => (float[2] y) { v = Neg(w) y = Mul(x, v) }",
    )
    assert "--freeze-initializers" in run("in.onnx", "out.onnx").stderr
    assert ops("out.onnx") == ["Neg", "Mul"]
    succeed("in.onnx", "out.onnx", "--freeze-initializers")
    assert ops("out.onnx") == ["Mul"]


@pytest.mark.parametrize(
    "flags",
    [["--dim", "batch=4"], ["--input-shape", "image:4,1,8,8"], ["--input-shape", "4x1x8x8"]],
)
def test_a_fixed_size_reaches_the_outputs(flags):
    succeed(EXAMPLE, "out.onnx", *flags)
    assert json.loads(succeed("info", "out.onnx", "--json"))["outputs"][0]["shape"] == [4, 3]


@pytest.mark.parametrize(
    "cause, flags",
    [
        ("'nonsense'", ["--passes", "nonsense"]),
        ("--nonsense", ["--nonsense"]),
        ("NAME=SIZE", ["--dim", "batch"]),
        ("'width'", ["--dim", "width=3"]),
        ("'nobody'", ["--input-shape", "nobody:1"]),
        ("Conv", ["--input-shape", "image:1,5,8,8"]),
    ],
)
def test_bad_usage(cause, flags):
    fail(cause, EXAMPLE, "out.onnx", *flags)


def test_version_and_help():
    assert re.fullmatch(r"onnx-opt \d+\.\d+\.\d+\n", succeed("--version"))
    assert "info" in succeed("--help")
    assert run().returncode == 2


def test_info_describes_the_model():
    info = json.loads(succeed("info", EXAMPLE, "--json"))
    assert info["inputs"][0]["shape"] == ["batch", 1, 8, 8]
    assert (info["opsets"], info["ops"]["Constant"]) == ({"ai.onnx": 17}, 4)
    assert "image: float[batch,1,8,8]" in succeed("info", EXAMPLE)


def test_printed_text_is_onnx_syntax():
    printed = onnx.parser.parse_model(succeed("print", EXAMPLE, "--max-elements", "100"))
    assert printed == onnx.parser.parse_model(EXAMPLE.read_text())
    assert "weight = {...}" in succeed("print", EXAMPLE)


def test_text_and_back_gives_the_same_bytes():
    model = weighty()
    model.graph.node[0].metadata_props.add(key="origin", value="layer 1")
    onnx.save(model, "in.onnx")
    succeed("in.onnx", "text.onnxtxt", "--passes", "none")
    succeed("text.onnxtxt", "out.onnx", "--passes", "none")
    assert Path("out.onnx").read_bytes() == Path("in.onnx").read_bytes()


def test_names_cannot_steer_a_terminal():
    model = weighty()
    model.graph.node[2].op_type = model.graph.node[2].name = "evil\x1b[2J\n"
    model.graph.input[0].name = model.graph.node[0].input[0] = 'x"\x1b[2J'
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "\x1b[2J"
    onnx.save(model, "in.onnx")
    for command in ([], ["info"], ["print"]):
        assert "\x1b" not in succeed(*command, "in.onnx")
    assert json.loads(succeed("info", "in.onnx", "--json"))["inputs"][0]["name"] == 'x"\x1b[2J'


def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "w") as full:
        fail("standard output", "print", EXAMPLE, stdout=full)
