"""Small models that ask for much are refused or left alone, under a cap on memory and CPU time."""

import os
import resource
from pathlib import Path

import onnx
import pytest
from conftest import fail, ops, run, write

IMPORTS = 'opset_import: ["" : 21, "f" : 1]'


def capped():
    # The sanitizers reserve terabytes of addresses, and are many times slower.
    if "SANITIZED" not in os.environ:
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def optimize(path="in.onnx"):
    done = run(path, "out.onnx", preexec_fn=capped)
    assert done.returncode == 0, done.stderr
    return ops("out.onnx")


def write_functions(body, levels, leaf="y = Sin(x)", call="y = f.F0(x)"):
    """In `body`, NEXT is the function of the next level."""
    bodies = [body.replace("NEXT", f"f.F{i + 1}") for i in range(levels)] + [leaf]
    Path("in.onnxtxt").write_text(
        f"<ir_version: 10, {IMPORTS}> g (float x) => (float y) {{ {call} }}"
        + "".join(
            f'<domain: "f", {IMPORTS}> F{i} <g> (x) => (y) {{ {text} }}'
            for i, text in enumerate(bodies)
        )
    )


TWICE = "t = NEXT(x) y = NEXT(t)"
BRANCH = "b () => (z) { z = If <then_branch: graph = @g, else_branch: graph = @g> (x) }"


@pytest.mark.parametrize(
    "cause, arguments",
    [
        ("expand to more than", (TWICE, 60)),
        ("expand to more than", (TWICE, 21)),
        ("expand to more than", (TWICE, 15, f"y = f.Op <list = {[0] * 10000}> (x)")),
        (
            "expand to more than",
            (
                f"y = NEXT <g = {BRANCH}> (x)",
                40,
                "y = If <then_branch: graph = @g, else_branch: graph = @g> (x)",
                "y = f.F0 <g = b () => (z) { z = Sin(x) }> (x)",
            ),
        ),
        ("nested more than 100 deep", ("y = NEXT(x)", 5000)),
        (
            "nest graphs more than 130 deep",
            ("y = f.Op <g = a () => (u) { u = f.Op <g = b () => (z) { z = NEXT(x) }> () }> ()", 70),
        ),
    ],
    ids=["doubling", "two million", "lists", "graphs by reference", "chain", "nesting"],
)
def test_functions_that_expand_too_far(cause, arguments):
    write_functions(*arguments)
    fail(cause, "in.onnxtxt", "out.onnx", preexec_fn=capped)
    fail(cause, "run", "in.onnxtxt", "-o", "out.npz", preexec_fn=capped)
    assert run("info", "in.onnxtxt", preexec_fn=capped).returncode == 0
    assert run("in.onnxtxt", "--skip", "inline-functions", preexec_fn=capped).returncode == 0


def test_functions_within_the_limits_are_inlined():
    write_functions(TWICE, 12)
    assert optimize("in.onnxtxt") == ["Sin"] * 4096
    write_functions("y = NEXT(x)", 99)
    assert optimize("in.onnxtxt") == ["Sin"]


def nested_ifs(depth):
    graph = "z0 = Sin(x)"
    for i in range(depth):
        graph = (
            f"z{i + 1} = If(c) <then_branch = t () => (float z{i}) {{ {graph} }},"
            f"else_branch = e () => (float n{i}) {{ n{i} = Neg(x) }}>"
        )
    Path("in.onnxtxt").write_text(
        f"<ir_version: 10, {IMPORTS}> g (bool c, float x) => (float z{depth}) {{ {graph} }}"
    )


def test_nested_graphs():
    nested_ifs(130)
    assert run("in.onnxtxt", "out.onnx", "--check", preexec_fn=capped).returncode == 0
    assert run("info", "out.onnx", preexec_fn=capped).returncode == 0
    for depth in (140, 1000):
        nested_ifs(depth)
        fail("too deeply", "in.onnxtxt", preexec_fn=capped)


def test_a_terabyte_stays_unfolded():
    write("in.onnx", "g () => (y) <int64[1] n = {1099511627776}> { y = ConstantOfShape(n) }")
    assert optimize() == ["ConstantOfShape"]
    done = run("run", "in.onnx", "-o", "y.npz", preexec_fn=capped)
    assert done.returncode == 2 and "no memory for float[1099511627776]" in done.stderr


@pytest.mark.parametrize(
    "constant, step",
    [
        ('string[1] v0 = {"ab"}', "StringConcat(V, V)"),
        ("float[1] v0 = {1}", "Concat <axis = 0> (V, V)"),
        ("int64[1,1] v0 = {0}", "Gather(V, V)"),
    ],
)
def test_what_doubles_with_each_node(constant, step):
    nodes = " ".join(f"v{i + 1} = " + step.replace("V", f"v{i}") for i in range(50))
    write("in.onnx", f"g () => (v50) <{constant}> {{ {nodes} }}")
    assert optimize()
    assert os.path.getsize("out.onnx") < 1 << 20


def test_folding_has_a_total_budget():
    nodes = " ".join(f"v{i + 1} = MatMul(v{i}, w)" for i in range(2000))
    write(
        "in.onnx",
        f"""g () => (v2000) <int64[2] n = {{1000, 1000}}, int64[1] m = {{1000}}> {{
          w = ConstantOfShape(n)  v0 = ConstantOfShape(m)  {nodes} }}""",
    )
    assert 500 < optimize().count("MatMul") < 1500


@pytest.mark.parametrize(
    "cause, dims, entries",
    [
        ("too many elements", [1 << 32, 1 << 32], {}),
        ("too many elements", [0, 1 << 62], {}),
        ("negative size", [-1, -4], {}),
        ("is truncated", [1 << 40], {}),
        ("is truncated", [4], {"offset": str((1 << 63) - 1)}),
        ("is truncated", [4], {"offset": "8", "length": str((1 << 63) - 1)}),
        ("has the length", [4], {"length": str(1 << 64)}),
        ("takes 16 bytes, but has 8", [4], {"length": "8"}),
    ],
)
def test_sizes_and_offsets_that_overflow(cause, dims, entries):
    model = onnx.parser.parse_model(f"<ir_version: 10, {IMPORTS}> g () => (w) {{}}")
    weight = model.graph.initializer.add(name="w", data_type=1, dims=dims, data_location=1)
    for key, value in (entries | {"location": "w.bin"}).items():
        weight.external_data.add(key=key, value=value)
    Path("in.onnx").write_bytes(model.SerializeToString())
    Path("w.bin").write_bytes(bytes(64))
    fail(cause, "in.onnx", preexec_fn=capped)


def test_a_gelu_of_a_product_of_many_sums():
    lines = [f"v{i} = Mul(v{2 * i}, v{2 * i + 1})" for i in range(1, 32)]
    lines += [
        f"c{i} = Constant <value_float = {i}.0> () v{i} = Add(x, c{i})" for i in range(32, 64)
    ]
    Path("in.onnxtxt").write_text(
        f"<ir_version: 10, {IMPORTS}> g (float[N] x) => (float[N] y)"
        f"<float one = {{1}}, float half = {{0.5}}> {{ {' '.join(reversed(lines))}"
        " e = Erf(v1) s = Add(e, one) p = Mul(x, s) y = Mul(p, half) }"
    )
    assert "Erf" in optimize("in.onnxtxt")
