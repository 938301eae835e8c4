"""Adds published exports from Hugging Face to a corpus: published.py OUT_DIR [NAME...]."""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

Feed = dict[str, np.ndarray]


def sentences(rng: np.random.Generator) -> list[Feed]:
    feeds = []
    for shape in [(2, 16), (3, 37)]:
        mask = np.ones(shape, np.int64)
        mask[-1, -2:] = 0
        ids, types = rng.integers(1000, 20000, shape), np.zeros(shape, np.int64)
        feeds.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": types})
    return feeds


def piper_phonemes(rng: np.random.Generator) -> list[Feed]:
    """The two noise scales are zero, which makes the voice deterministic."""
    scales = np.array([0, 1, 0], np.float32)
    return [
        {"input": rng.integers(1, 100, (1, n)), "input_lengths": np.array([n]), "scales": scales}
        for n in (24, 41)
    ]


def kokoro_phonemes(rng: np.random.Generator) -> list[Feed]:
    style, speed = rng.normal(0, 0.1, (1, 256)).astype(np.float32), np.ones(1, np.float32)
    return [
        {"input_ids": rng.integers(1, 150, (1, n)), "style": style, "speed": speed}
        for n in (12, 19)
    ]


MINILM = "Xenova/all-MiniLM-L6-v2"
MODELS: dict[str, tuple[str, str, Callable[[np.random.Generator], list[Feed]]]] = {
    "minilm": (MINILM, "onnx/model.onnx", sentences),
    "minilm_quantized": (MINILM, "onnx/model_quantized.onnx", sentences),
    "minilm_fp16": (MINILM, "onnx/model_fp16.onnx", sentences),
    "minilm_q4": (MINILM, "onnx/model_q4.onnx", sentences),
    "piper": (
        "rhasspy/piper-voices",
        "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx",
        piper_phonemes,
    ),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", kokoro_phonemes),
}


def main(corpus: Path, names: list[str]) -> None:
    for name in names or MODELS:
        repository, file, make_feeds = MODELS[name]
        folder = corpus / name
        if (folder / "model.onnx").exists():
            continue
        try:
            download = hf_hub_download(repository, file)
        except OSError as error:
            print(f"{name}: left out, as it did not download ({type(error).__name__})")
            continue
        folder.mkdir(parents=True, exist_ok=True)
        for index, feed in enumerate(make_feeds(np.random.default_rng(0))):
            np.savez(folder / f"inputs_{index}.npz", **feed)
        shutil.copyfile(download, folder / "model.partial")
        (folder / "model.partial").rename(folder / "model.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
