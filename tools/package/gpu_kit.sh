#!/usr/bin/env bash
# Tests and times the CUDA kernels. It needs a GPU, and a Python of the wheel's version that has
# torch, onnx and onnxruntime: python3, or $PYTHON.
set -euo pipefail
cd "$(dirname "$0")"
export ONNX_OPT_REQUIRE_GPU=1
python=${PYTHON:-python3}

tests/kernels/kernels
tests/kernels/kernels '[huge]'
if command -v compute-sanitizer >/dev/null; then
  for tool in memcheck initcheck; do
    compute-sanitizer --tool "$tool" --error-exitcode 1 tests/kernels/kernels
  done
else
  echo "compute-sanitizer is not on PATH, so it is left out" >&2
fi
"$python" -m zipfile --extract onnx_opt-*.whl site
PYTHONPATH=site "$python" kernels.py --device cuda
