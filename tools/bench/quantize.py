"""Quantizes a corpus model into QuantizeLinear/DequantizeLinear form: quantize.py FOLDER NEW."""

import shutil
import sys
from pathlib import Path

import numpy as np
from onnxruntime import quantization


class Samples(quantization.CalibrationDataReader):
    def __init__(self, folder: Path) -> None:
        self.paths = sorted(folder.glob("inputs_*.npz"))

    def get_next(self) -> dict[str, np.ndarray] | None:
        return dict(np.load(self.paths.pop())) if self.paths else None


def main(source: Path, target: Path) -> None:
    shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.onnx"), dirs_exist_ok=True)
    quantization.quantize_static(
        source / "model.onnx", target / "model.onnx", Samples(source), per_channel=True
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
