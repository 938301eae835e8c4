"""The other optimizers, each at its default settings."""

import sys
from pathlib import Path

from processes import Cost, measure

# Imports, which are not timed, and the job from file to file.
PEERS = {
    "onnxsim": ("import onnx, onnxsim", "onnx.save(onnxsim.simplify(src)[0], dst)"),
    "onnxslim": ("import onnxslim", "onnxslim.slim(src, dst)"),
    "onnxscript": (
        "import onnx_ir, onnxscript.optimizer as o",
        "m = onnx_ir.load(src); o.optimize(m); onnx_ir.save(m, dst)",
    ),
    "onnxoptimizer": (
        "import onnx, onnxoptimizer",
        "onnx.save(onnxoptimizer.optimize(onnx.load(src), fixed_point=True), dst)",
    ),
    "ONNX Runtime": (
        "import onnxruntime as r",
        "o = r.SessionOptions(); o.optimized_model_filepath = dst; "
        "o.graph_optimization_level = r.GraphOptimizationLevel.ORT_ENABLE_BASIC; "
        "r.InferenceSession(src, o)",
    ),
}


def run_peer(name: str, source: Path, target: Path) -> Cost:
    imports, job = PEERS[name]
    log = target.with_name("seconds")
    program = (
        f"import sys, time; {imports}; src, dst, log = sys.argv[1:]; t = time.perf_counter(); "
        f"{job}; open(log, 'w').write(str(time.perf_counter() - t))"
    )
    cost = measure(sys.executable, "-c", program, source, target, log)
    return Cost(float(log.read_text()), cost.mebibytes)
