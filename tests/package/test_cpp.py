"""The C++ tree, with the system's g++."""

import os
import re
import shlex
from pathlib import Path

import onnx
import pytest
from conftest import ROOT, assert_has_licenses, assert_loads_nothing_from_conda, environment, run

# Uses its own, older Protobuf beside the library's.
MAIN = r"""
#include <google/protobuf/wrappers.pb.h>
#include <iostream>
int main() {
  google::protobuf::BytesValue own;
  own.set_value(Slim(SerializeModel(BuildAndFuse().value()).value()).value());
  if (!own.ParseFromString(own.SerializeAsString()) || own.DebugString().empty()) return 1;
  std::cout << ParseModel(own.value())->graph().first()->op_type();
}
"""


@pytest.fixture(scope="module")
def tree(dist):
    (found,) = dist.glob("onnx-opt-*")
    return found


def test_the_command(tree):
    assert_loads_nothing_from_conda(tree / "bin/onnx-opt")
    assert_has_licenses(tree / "share/licenses/onnx-opt")
    run(tree / "bin/onnx-opt", "examples/classifier.onnxtxt", "out.onnx", "--check")
    assert len(onnx.load("out.onnx").graph.node) == 6


def test_the_example_converter_builds_with_cmake(tree):
    cmake = environment("consumer") / "bin/cmake"
    options = [f"-DCMAKE_PREFIX_PATH={tree}", "-DCMAKE_CXX_COMPILER=g++"]
    run(cmake, "-S", "examples/converter", "-B", "build", *options)
    run(cmake, "--build", "build")
    assert_loads_nothing_from_conda("build/converter")
    run("build/converter", "examples/converter/network.txt", "out.onnx")
    nodes = onnx.load("out.onnx").graph.node
    assert [node.op_type for node in nodes] == ["Gemm", "Silu", "Gemm", "Softmax"]


def test_the_manual_runs_with_pkg_config_beside_another_protobuf(tree):
    tools = environment("consumer")
    blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)
    headers = [p.relative_to(tree / "include") for p in tree.glob("include/onnx_opt/**/*.h")]
    includes = [f'#include "{path}"' for path in headers if "third_party" not in path.parts]
    Path("main.cc").write_text("\n".join([*blocks, *includes, MAIN]))
    search = os.environ | {"PKG_CONFIG_PATH": str(tree / "lib/pkgconfig")}
    flags = shlex.split(run(tools / "bin/pkg-config", "--cflags", "--libs", "onnx_opt", env=search))
    protobuf = [
        f"-idirafter{tools}/include",
        tools / "lib/libprotobuf.so",
        f"-Wl,-rpath,{tools}/lib",
    ]
    run("g++", "-std=c++20", "main.cc", *protobuf, *flags, "-o", "main")
    assert run("./main") == "Double"
