"""The ways to install the Python package, and its neighbours in a process."""

import itertools
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import ROOT, assert_has_licenses, assert_loads_nothing_from_conda, environment, run

MANUAL = "\n".join(
    re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
)

# Each is imported and put to work before the next.
JOBS = {
    "onnx_opt": """
import onnx_opt
onnx_opt.save(onnx_opt.optimize("examples/classifier.onnxtxt", check=True), "again.onnx")
# Runs as ONNX's function body, and so uses the schemas.
b = onnx_opt.GraphBuilder(21)
b.output("y", b.add("MeanVarianceNormalization", [b.constant([1.0, 3.0])], {"axes": [0]}))
assert onnx_opt.Session(b.model).run({})["y"].round().tolist() == [-1, 1]""",
    "onnx": "import onnx; onnx.checker.check_model(onnx.load('slim.onnx'), full_check=True)",
    "onnxruntime": "import onnxruntime; onnxruntime.InferenceSession('slim.onnx')",
    "torch": "import torch; assert (torch.ones(64, 64) @ torch.ones(64, 64))[0, 0] == 64",
}


def install(folder, *requirements):
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/pip", "install", *requirements)
    return folder


def check_main_job(venv):
    run(venv / "bin/python", "-c", MANUAL)
    assert "Gemm" in run(venv / "bin/onnx-opt", "examples/classifier.onnxtxt", "--check")


def check_orders(python, modules, **options):
    """Each module comes before and after onnx_opt, and in both orders with each other."""
    run(python, "-c", MANUAL, **options)
    for others, place in itertools.product([modules, modules[::-1]], [0, 1, len(modules)]):
        order = [*others[:place], "onnx_opt", *others[place:]]
        run(python, "-c", "\n".join(JOBS[name] for name in order + order), **options)


@pytest.fixture(scope="module")
def wheel(dist):
    (found,) = dist.glob("*.whl")
    return found


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    return install(tmp_path_factory.mktemp("venv"), wheel)


def test_the_wheel_in_a_clean_environment(venv):
    check_main_job(venv)
    (module,) = venv.glob("lib/*/site-packages/onnx_opt/_core.so")
    assert_loads_nothing_from_conda(module)
    assert_has_licenses(*venv.glob("lib/*/site-packages/onnx_opt-*.dist-info/licenses"))


def test_the_wheel_has_the_right_platform_tag(wheel):
    verdict = " ".join(run(environment("package") / "bin/auditwheel", "show", wheel).split())
    assert f'platform tag: "{wheel.stem.split("-")[-1]}"' in verdict


def test_the_stubs_accept_the_manual(venv):
    Path("manual.py").write_text(f"{MANUAL}\nreveal_type(fused.graph[0].outputs)")
    mypy = [environment("lint") / "bin/mypy", "--python-executable", venv / "bin/python"]
    assert "Value" in run(*mypy, "manual.py")


def test_installing_from_a_git_url(tmp_path):
    """From a repository of the working tree, which need not be committed."""
    source = tmp_path / "source"
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Test"]):
        run(*git, *command)
    check_main_job(install(tmp_path / "venv", f"git+file://{source}"))


def test_beside_packages_from_pypi(wheel, tmp_path):
    """With PyTorch too if ONNX_OPT_TEST_TORCH is set; its wheels take several GiB."""
    modules = ["onnx", "onnxruntime", *(["torch"] if "ONNX_OPT_TEST_TORCH" in os.environ else [])]
    check_orders(install(tmp_path / "venv", wheel, *modules) / "bin/python", modules)


@pytest.mark.parametrize(
    "name, modules",
    [("test", ["onnx", "onnxruntime"]), ("neighbours", ["onnx", "onnxruntime", "torch"])],
)
def test_beside_packages_from_conda_forge(wheel, name, modules):
    """The first has our own version of Protobuf, and the second an older one."""
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    check_orders(environment(name) / "bin/python", modules, env=os.environ | {"PYTHONPATH": "site"})
