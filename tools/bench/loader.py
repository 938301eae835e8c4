"""Times DataLoader beside PyTorch's at each number of workers, and measures memory by data size.

Each rate is that of the best of several epochs after a first one, which starts the workers.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import onnx_opt
from processes import measure

BATCH_SIZE = 32
WORKERS = [0, 1, 2, 4, 8]
SHUFFLED = "import onnx_opt, sys\nfor _ in onnx_opt.DataLoader(sys.argv[1], 32, shuffle=True): pass"
MODEL = """<ir_version: 10, opset_import: ["" : 21]>
g (int64[N,L] ids, int64[N] label) => (float[N,L] y) { x = Cast <to = 1> (ids)  y = Softmax(x) }"""


def tokens(index: int) -> dict[str, Any]:
    rng = np.random.default_rng(index)
    return {"ids": rng.integers(30_000, size=rng.integers(16, 512)), "label": np.array(index % 10)}


def frames(index: int) -> dict[str, Any]:
    rng = np.random.default_rng(index)
    return tokens(index) | {"frames": rng.random((rng.integers(50, 400), 80), np.float32)}


class Files:
    """What a user of PyTorch writes for a folder."""

    def __init__(self, folder: Path, count: int) -> None:
        self.paths = [f"{folder}/{index}.npz" for index in range(count)]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        with np.load(self.paths[index]) as arrays:
            return dict(arrays)


class Remote(Files):
    """Waits for each sample, as for a network, and so needs more workers than there are cores."""

    def __getitem__(self, index: int) -> dict[str, Any]:
        time.sleep(0.001)
        return super().__getitem__(index)


def collate(samples: list[dict[str, Any]]) -> dict[str, Any]:
    import torch

    def join(parts: list[Any]) -> Any:
        return torch.nn.utils.rnn.pad_sequence(parts, True) if parts[0].ndim else torch.stack(parts)

    return {name: join([torch.from_numpy(each[name]) for each in samples]) for name in samples[0]}


def torch_loader(dataset: Files, workers: int) -> Any:
    import torch

    return torch.utils.data.DataLoader(
        dataset, BATCH_SIZE, collate_fn=collate, num_workers=workers, persistent_workers=workers > 0
    )


def rate(loader: Iterable[Any], seconds: float) -> float:
    """Samples a second, over whole epochs that last at least this long."""
    samples, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        samples += sum(len(batch["label"]) for batch in loader)
    return samples / (time.perf_counter() - start)


def compare(title: str, dataset: Files, folder: Path | None, args: argparse.Namespace) -> None:
    """Takes the loaders in turn, so that a busy machine slows them all."""
    loaders = {("PyTorch", str(count)): torch_loader(dataset, count) for count in WORKERS}
    rows = {"Python data set": dataset} | ({"folder": folder} if folder else {})
    counts: list[Any] = [*WORKERS, "auto"]
    for row, source in rows.items():
        for count in counts:
            loaders[row, str(count)] = onnx_opt.DataLoader(source, BATCH_SIZE, num_workers=count)
    expected = list(loaders["PyTorch", "0"])
    for loader in loaders.values():
        for wanted, batch in zip(expected, loader, strict=True):
            assert all(np.array_equal(batch[name], wanted[name]) for name in wanted)
    best = dict.fromkeys(loaders, 0.0)
    for _ in range(args.repeat):
        for key, loader in loaders.items():
            best[key] = max(best[key], rate(loader, args.seconds))
    theirs = max(best["PyTorch", str(count)] for count in WORKERS)
    for row in ["PyTorch", *rows]:
        fixed = max(best[row, str(count)] for count in WORKERS)
        cells = [f"{best[row, str(n)]:,.0f}" if (row, str(n)) in best else "-" for n in counts]
        auto = f"{best[row, 'auto'] / fixed:.2f}" if row in rows else "-"
        print(
            "|", " | ".join([title, row, *cells, f"{fixed / theirs:.1f}x", auto]), "|", flush=True
        )


def speed(scratch: Path, args: argparse.Namespace) -> None:
    print("| Samples | Loader |", *(f"{n} |" for n in WORKERS), "auto | Best/PyTorch | auto/best |")
    print("|---|---|" + "--:|" * (len(WORKERS) + 3))
    for make in (tokens, frames):
        folder = scratch / make.__name__
        folder.mkdir()
        for index in range(args.samples):
            np.savez(folder / f"{index}.npz", **make(index))
        compare(make.__name__, Files(folder, args.samples), folder, args)
    compare("tokens, 1 ms away", Remote(scratch / "tokens", args.samples), None, args)


def memory(scratch: Path, tool: Path) -> None:
    model, folder = scratch / "model.onnxtxt", scratch / "many"
    model.write_text(MODEL)
    folder.mkdir()
    for index in range(1000):
        np.savez(folder / f"{index}.npz", **tokens(index))
    print("\n| Samples | `run`, MiB | `check`, MiB | `DataLoader`, MiB |\n|--:|--:|--:|--:|")
    for start, count in [(1000, 10_000), (10_000, 100_000)]:
        for index in range(start, count):
            os.link(folder / f"{index % 1000}.npz", folder / f"{index}.npz")
        data = "--data", folder, "--batch-size", BATCH_SIZE
        costs = [
            measure(tool, "run", model, *data),
            measure(tool, "check", model, model, *data),
            measure(sys.executable, "-c", SHUFFLED, folder),
        ]
        print(f"| {count:,} |", *(f"{cost.mebibytes:.1f} |" for cost in costs), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the onnx-opt executable")
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument("--samples", type=int, default=2048, help="in an epoch")
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each measurement, at least")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "This DataLoader will create")
    with tempfile.TemporaryDirectory() as scratch:
        if args.only != "memory":
            speed(Path(scratch), args)
        if args.only != "speed":
            memory(Path(scratch), args.tool)


if __name__ == "__main__":
    main()
