"""Times onnx-opt on huge weights and on huge graphs.

It needs 9 GiB of free disk. The case `decoder` needs 40 GiB, and runs only when it is named.
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from huge_models import WIDE, write_chain, write_decoder, write_heavy
from processes import Cost, measure


def best(commands: list[list[object]], output: Path, repeat: int) -> list[Cost]:
    """The fastest run of each command, taking turns. They write into the folder `output`."""
    runs: list[list[Cost]] = [[] for _ in commands]
    for _ in range(repeat):
        for command, costs in zip(commands, runs, strict=True):
            os.sync()
            costs.append(measure(*command))
            for file in output.iterdir():
                file.unlink()
    return [min(costs) for costs in runs]


def weights(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    model = scratch / "heavy.onnx"
    data = write_heavy(model)
    copy, ours = best(
        [
            ["sh", "-c", 'cp "$0" "$1" "$2" && sync "$2"/*', model, data, output],
            [args.tool, model, output / "out.onnx"],
        ],
        output,
        args.repeat,
    )
    data.unlink()
    yield row("4 GiB of external weights, `cp` and `sync`", copy)
    yield row(f"the same, optimized: {ours.seconds / copy.seconds:.2f}x", ours)


def inline(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    model = args.corpus / "bert_base/model.onnx"
    (ours,) = best([[args.tool, model, output / "out.onnx"]], output, args.repeat)
    yield row(f"bert_base, {model.stat().st_size >> 20} MiB of inline weights", ours)


def graphs(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    for what, (write, count) in {"nodes in a chain": (write_chain, 1_000_000), **WIDE}.items():
        commands: list[list[object]] = []
        for size in (count // 10, count):
            write(scratch / f"{size}.onnx", size)
            commands.append([args.tool, scratch / f"{size}.onnx", output / "out.onnx"])
        small, large = best(commands, output, args.repeat)
        yield row(f"{count // 10:,} {what}", small)
        yield row(f"{count:,} {what}: {large.seconds / small.seconds:.1f}x", large)


def decoder(args: argparse.Namespace, scratch: Path, output: Path) -> Iterator[str]:
    """Each step runs once. For want of room, at most two of the models exist at a time."""
    full, half, again = scratch / "decoder.onnx", output / "half.onnx", output / "again.onnx"
    write_decoder(full, args.layers)
    size = full.with_suffix(".data").stat().st_size / 2**30
    steps: dict[str, list[object]] = {
        f"a decoder with {size:.1f} GiB of floats, optimized with `--fp16`": [full, half, "--fp16"],
        "`check` of that result against the original": ["check", full, half, "--rtol", "0.1"],
        "the result, optimized again with `--check`": [half, again, "--check"],
        "the same without `--check`": [half, again],
    }
    for label, arguments in steps.items():
        if again in arguments:
            full.with_suffix(".data").unlink(missing_ok=True)
        yield row(label, measure(args.tool, *arguments, timeout=3600))


def row(label: str, cost: Cost) -> str:
    return f"| {label} | {cost.seconds:.2f} | {cost.mebibytes:.0f} |"


def main() -> None:
    cases: dict[str, Callable[..., Iterator[str]]] = {
        case.__name__: case for case in (weights, inline, graphs, decoder)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path, help="the onnx-opt executable")
    parser.add_argument("corpus", type=Path, help="scratch files go beside this folder")
    parser.add_argument("--only", nargs="+", choices=cases, default=["weights", "inline", "graphs"])
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--layers", type=int, default=32, help="of the decoder")
    args = parser.parse_args()
    print("| Case | Seconds | Peak MiB |\n|---|--:|--:|")
    # Not in /tmp, which may be held in memory.
    with tempfile.TemporaryDirectory(dir=args.corpus.parent) as scratch:
        output = Path(scratch, "output")
        output.mkdir()
        for name in args.only:
            for line in cases[name](args, Path(scratch), output):
                print(line, flush=True)


if __name__ == "__main__":
    main()
