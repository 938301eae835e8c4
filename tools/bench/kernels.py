"""Times grid_sample, pad and pad_batch through Python, beside their peers and a copy.

The peers are PyTorch and, on the CPU, ONNX Runtime and DALI. Each result is first compared with
PyTorch's. A figure is the fastest of several rounds, in which the contestants take turns. On the
CPU the first dim of the large shapes is cut, to save time. With one thread a figure is CPU time,
which other processes disturb less.
"""

import argparse
import functools
import itertools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper

import onnx_opt

Call = Callable[[], Any]
Shape = tuple[int, ...]
# The image, the points, and whether neighbouring points lie close together.
SampleShape = tuple[Shape, Shape, bool]

SAMPLE_SHAPES: list[SampleShape] = [
    ((8, 3, 1080, 1920), (1080, 1920), True),
    ((8, 64, 256, 256), (256, 256), True),
    ((48, 32, 116, 200), (2500, 8), False),
    ((7040, 1, 55, 128), (9, 9), False),
    ((8, 4, 40, 64, 64), (40, 64, 64), True),
    ((8, 16, 24, 24, 24), (1, 1, 20000), False),
    ((24, 7, 101, 67), (53, 211), False),
    ((16, 256, 50, 75), (10, 10), False),
    ((1, 1, 28, 28), (28, 28), True),
    ((1, 3, 5, 7), (3, 3), False),
]
# The tensor, and the pad on each side of its last two axes.
PAD_SHAPES: list[tuple[Shape, int]] = [
    ((32, 64, 224, 224), 1),
    ((16, 3, 1080, 1920), 3),
    ((256, 512, 14, 14), 1),
    ((64, 37, 101, 67), 2),
    ((512, 512, 7, 7), 3),
    ((1, 3, 5, 7), 1),
]
# How many samples, and the largest; each is between half and all of it, except on a last axis of 3.
BATCH_SHAPES: list[tuple[int, Shape]] = [
    (64, (720, 1280, 3)),
    (256, (480000,)),
    (256, (80, 3000)),
    (64, (128,)),
]
TORCH_MODES = {"linear": "bilinear", "nearest": "nearest", "cubic": "bicubic"}
TORCH_PADS = {"constant": "constant", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}
LARGE_BYTES = 1 << 22


class Bench:
    def __init__(self, device: str, threads: int, rounds: int, shapes: list[SampleShape]) -> None:
        self.device, self.threads, self.rounds, self.shapes = device, threads, rounds, shapes
        self.ratios: dict[str, list[float]] = {}

    def cut(self, count: int, factor: int) -> int:
        return count if self.device == "cuda" else max(1, count // factor)

    def ours(self, tensor: torch.Tensor) -> Any:
        return tensor if self.device == "cuda" else tensor.numpy()

    def seconds(self, call: Call, repeat: int) -> float:
        wait = torch.cuda.synchronize if self.device == "cuda" else lambda: None
        is_serial = self.device == "cpu" and self.threads == 1
        clock = time.process_time if is_serial else time.perf_counter
        wait()
        start = clock()
        for _ in range(repeat):
            call()
        wait()
        return (clock() - start) / repeat

    def race(self, label: str, calls: dict[str, Call]) -> dict[str, float]:
        best = {name: self.seconds(call, 1) for name, call in calls.items()}
        for _, (name, call) in itertools.product(range(self.rounds), calls.items()):
            # The one before leaves its threads spinning, and its own data in the caches.
            time.sleep(0.05 if self.threads > 1 else 0)
            call()
            best[name] = min(best[name], self.seconds(call, math.ceil(2e-3 / best[name])))
        print(f"{label}: " + ", ".join(f"{n} {1e3 * s:.4f}" for n, s in best.items()), flush=True)
        return best

    def note(self, figure: str, ratio: float) -> None:
        self.ratios.setdefault(figure, []).append(ratio)

    def onnx_runtime(self, op: str, inputs: list[torch.Tensor], mode: str) -> dict[str, Call]:
        """Nothing on a GPU, or for what it does not run."""
        if self.device == "cuda":
            return {}
        feed = {f"x{i}": tensor.numpy() for i, tensor in enumerate(inputs)}
        graph = helper.make_graph(
            [helper.make_node(op, list(feed), ["y"], mode=mode)],
            "g",
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), None)
                for name, x in feed.items()
            ],
            [onnx.ValueInfoProto(name="y")],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return {"onnxruntime": lambda: session.run(None, feed)}

    def dali(self, samples: list[torch.Tensor], expected: torch.Tensor) -> dict[str, Call]:
        """A pipeline of fn.pad alone, which reads the samples in place. Nothing on a GPU."""
        if self.device == "cuda":
            return {}
        from nvidia import dali

        pipeline = dali.Pipeline(
            len(samples), self.threads, device_id=None, exec_async=False, exec_pipelined=False
        )
        arrays = [sample.numpy() for sample in samples]
        with pipeline:
            pipeline.set_outputs(dali.fn.pad(dali.fn.external_source(lambda: arrays, no_copy=True)))
        require_close(pipeline.run()[0].as_array(), expected, 0)
        return {"dali": pipeline.run}

    def copy(self, size: int) -> Call:
        """Reads and writes `size` bytes in all, between buffers that exist."""
        source = torch.ones(size // 2, dtype=torch.uint8, device=self.device)
        target = torch.zeros_like(source)
        if self.device == "cuda" or self.threads > 1:
            return lambda: target.copy_(source)
        return functools.partial(np.copyto, target.numpy(), source.numpy())

    def note_padding(self, name: str, size: int, times: dict[str, float]) -> None:
        copy, ours = times.pop("copy"), times.pop("ours")
        if size >= LARGE_BYTES:
            self.note(f"{name}, time over a copy's on large inputs", ours / copy)
        self.note(f"{name}, speed over the faster peer's", min(times.values()) / ours)


def make_grid(count: int, points: Shape, is_smooth: bool) -> torch.Tensor:
    rank = len(points)
    if not is_smooth:
        return torch.rand(count, *points, rank) * 2.2 - 1.1
    turn = torch.eye(rank, rank + 1) * 0.95
    turn[0, 1], turn[1, 0] = 0.1, -0.1
    size = [count, 1, *points]
    grid = torch.nn.functional.affine_grid(turn.repeat(count, 1, 1), size, align_corners=False)
    return grid + torch.randn(grid.shape) / points[-1]


def require_close(ours: Any, theirs: torch.Tensor, tolerance: float, outliers: float = 0) -> None:
    got = torch.from_dlpack(ours)
    assert got.shape == theirs.shape
    close = torch.isclose(got.float(), theirs.float(), tolerance, tolerance)
    assert (~close).sum() <= outliers * close.numel(), "the result differs from PyTorch's"


def cross_check(bench: Bench) -> None:
    """Every option, on a stream other than the default if this is a GPU."""
    paddings = "zeros", "border", "reflection"
    with torch.cuda.stream(torch.cuda.Stream() if bench.device == "cuda" else None):
        for mode, padding, aligned, image in itertools.product(
            TORCH_MODES, paddings, (False, True), [(2, 3, 9, 11), (1, 20, 6, 5), (2, 2, 4, 5, 6)]
        ):
            if mode == "cubic" and len(image) > 4:
                continue
            x = torch.randn(image, device=bench.device)
            grid = 2 * make_grid(image[0], (7,) * (len(image) - 2), False).to(bench.device)
            theirs = torch.nn.functional.grid_sample(x, grid, TORCH_MODES[mode], padding, aligned)
            require_close(onnx_opt.grid_sample(x, grid, mode, padding, aligned), theirs, 1e-4)


def random_sample_shapes(count: int, seed: int) -> list[SampleShape]:
    """Each size is log-uniform, and a fifth of the images are volumes."""
    rng = np.random.default_rng(seed)

    def sizes(*limits: int) -> Shape:
        return tuple(round(limit ** rng.random()) for limit in limits)

    shapes: list[SampleShape] = []
    while len(shapes) < count:
        sides = (64,) * 3 if rng.random() < 0.2 else (600,) * 2
        image, points = sizes(64, 512, *sides), sizes(*sides)
        if math.prod(image) <= 1 << 23 and math.prod(image[:2] + points) <= 1 << 20:
            shapes.append((image, points, rng.random() < 0.5))
    return shapes


def grid_sample(bench: Bench, dtype: torch.dtype) -> None:
    shapes = [((bench.cut(x[0], 8), *x[1:]), at, smooth) for x, at, smooth in SAMPLE_SHAPES]
    for (shape, points, is_smooth), mode in itertools.product(bench.shapes or shapes, TORCH_MODES):
        if mode == "cubic" and len(points) > 2:
            continue
        x = torch.randn(shape).to(bench.device, dtype)
        grid = make_grid(shape[0], points, is_smooth).to(bench.device, dtype)
        theirs = functools.partial(
            torch.nn.functional.grid_sample, mode=TORCH_MODES[mode], align_corners=False
        )
        ours = functools.partial(onnx_opt.grid_sample, bench.ours(x), bench.ours(grid), mode)
        # PyTorch rounds positions otherwise, which shows at ties.
        require_close(ours(), theirs(x.float(), grid.float()), 5e-3, 0.02 * (mode == "nearest"))
        calls: dict[str, Call] = {"ours": ours, "torch": functools.partial(theirs, x, grid)}
        times = bench.race(
            f"grid_sample {mode} {dtype} {shape} at {points}",
            calls | bench.onnx_runtime("GridSample", [x, grid], mode),
        )
        own = times.pop("ours")
        for name in f"grid_sample {mode}", "grid_sample":
            bench.note(f"{name}, speed over the faster peer's", min(times.values()) / own)


def pad(bench: Bench, dtype: torch.dtype) -> None:
    for (shape, amount), mode in itertools.product(PAD_SHAPES, TORCH_PADS):
        shape = (bench.cut(shape[0], 4), *shape[1:])
        x, pads = torch.randn(shape).to(bench.device, dtype), [0, 0, amount, amount] * 2
        theirs = functools.partial(torch.nn.functional.pad, x, [amount] * 4, TORCH_PADS[mode])
        ours = functools.partial(onnx_opt.pad, bench.ours(x), pads, mode)
        expected = theirs()
        require_close(ours(), expected, 0)
        size = x.nbytes + expected.nbytes
        calls: dict[str, Call] = {"ours": ours, "torch": theirs, "copy": bench.copy(size)}
        if dtype == torch.float32:
            calls |= bench.onnx_runtime("Pad", [x, torch.tensor(pads)], mode)
        bench.note_padding("pad", size, bench.race(f"pad {mode} {dtype} {shape}", calls))


def torch_pad_batch(samples: list[torch.Tensor]) -> torch.Tensor:
    largest = np.max([sample.shape for sample in samples], 0)
    batch = samples[0].new_zeros(len(samples), *largest)
    for row, sample in zip(batch, samples, strict=True):
        row[tuple(map(slice, sample.shape))] = sample
    return batch


def pad_batch(bench: Bench, dtype: torch.dtype) -> None:
    rng = np.random.default_rng(0)
    for count, largest in BATCH_SHAPES:
        shapes = [
            [size if size == 3 else rng.integers(size // 2, size + 1) for size in largest]
            for _ in range(bench.cut(count, 4))
        ]
        samples = [torch.rand(shape).to(bench.device, dtype) for shape in shapes]
        theirs = functools.partial(torch_pad_batch, samples)
        ours = functools.partial(onnx_opt.pad_batch, list(map(bench.ours, samples)), dense=True)
        expected = theirs()
        require_close(ours(), expected, 0)
        size = sum(sample.nbytes for sample in samples) + expected.nbytes
        label = f"pad_batch {dtype} {len(samples)} up to {largest}"
        calls: dict[str, Call] = {"ours": ours, "torch": theirs, "copy": bench.copy(size)}
        times = bench.race(label, calls | bench.dali(samples, expected))
        if "dali" in times:
            bench.note("pad_batch, speed over DALI's", times["dali"] / times["ours"])
        bench.note_padding("pad_batch", size, times)


def main() -> None:
    kernels = {kernel.__name__: kernel for kernel in (grid_sample, pad, pad_batch)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=kernels)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--random", type=int, default=0, help="shapes to draw for grid_sample")
    parser.add_argument("--seed", type=int, default=0, help="of those shapes")
    args = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    onnx_opt.set_num_threads(args.threads)
    print(f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}; milliseconds")
    shapes = random_sample_shapes(args.random, args.seed)
    bench = Bench(args.device, args.threads, args.rounds, shapes)
    cross_check(bench)
    for name, dtype in itertools.product(kernels, (torch.float32, torch.float16)):
        # On the CPU the peers have no tuned path for sampling halves.
        is_fair = (name, dtype, args.device) != ("grid_sample", torch.float16, "cpu")
        if args.only in (None, name) and is_fair:
            kernels[name](bench, dtype)
    for figure, ratios in bench.ratios.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{figure}: {mean:.2f} (geometric mean; {min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
