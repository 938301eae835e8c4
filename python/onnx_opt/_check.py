"""Checking a model, here or on an executor."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from ._core import CheckReport, Error
from ._datasets import Workers, default_workers, indexable, opened
from ._types import DataLike, ModelLike

if TYPE_CHECKING:
    from concurrent.futures import Executor


def _check_shard(model: Any, other: Any, data: Any, options: dict[str, Any]) -> CheckReport:
    with opened(data) as source:
        return _core._check(model, other, source, **options)


def _portable(thing: Any) -> Any:
    """What another process can take, whatever its current folder."""
    if isinstance(thing, str | os.PathLike):
        return os.path.join(os.getcwd(), os.fsdecode(thing))
    return _core.to_bytes(thing) if isinstance(thing, _core.Model) else thing


def check(
    model: ModelLike,
    other: ModelLike | None = None,
    *,
    data: DataLike | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    seed: int = 0,
    dims: Mapping[str, int] | None = None,
    float64: bool = False,
    batch_size: int | None = None,
    by_length: bool = False,
    fill: Mapping[str, float] | None = None,
    mask: Mapping[str, str] | None = None,
    length: Mapping[str, str] | None = None,
    num_workers: Workers = None,
    skip_bad: bool = False,
    shard: tuple[int, int] | None = None,
    executor: Executor | None = None,
    num_shards: int = 16,
) -> CheckReport:
    """Compares a model's outputs with those of another, or with the expected ones in `data`.

    `data` is whatever a DataLoader takes, a dict of arrays by name, or several. Without it inputs
    are generated, with the sizes in `dims`. The other options are the command's flags. An
    `executor` gets the work in `num_shards` parts, and gives the same report; its workers must see
    the same paths. Raises if nothing could be compared.
    """
    if data is None and other is None:
        raise Error("nothing to check against: give data or a second model")
    if data is None and any([batch_size, by_length, fill, mask, length, skip_bad, shard, executor]):
        raise Error("the options for batches, shards and bad samples need data")
    if shard and executor:
        raise Error("give a shard or an executor, not both")
    options = {
        "rtol": rtol,
        "atol": atol,
        "seed": seed,
        "dims": dict(dims or {}),
        "float64": float64,
        "batch_size": batch_size or 0,
        "by_length": by_length,
        "fill": dict(fill or {}),
        "mask": dict(mask or {}),
        "length": dict(length or {}),
        "num_workers": default_workers(data, num_workers),
        "skip_bad": skip_bad,
    }

    def options_of(index: int, count: int) -> dict[str, Any]:
        return options | {"shard_index": index, "shard_count": count}

    if executor is None:
        return _check_shard(model, other, data, options_of(*shard or (0, 1)))
    arguments = _portable(model), _portable(other), _portable(indexable(data))
    futures = [
        executor.submit(_check_shard, *arguments, options_of(index, num_shards))
        for index in range(num_shards)
    ]
    try:
        return CheckReport.merge([future.result() for future in futures])
    finally:
        for future in futures:
            future.cancel()
