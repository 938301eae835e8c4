"""The data loader."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._core import Error, Transform
from ._datasets import Dataset, Workers, default_workers, open_data
from ._types import ModelLike

log = logging.getLogger("onnx_opt")


class Batch(dict[str, Any]):
    """Padded tensors by name, each with the samples along its first axis."""

    indices: list[int]
    """Of the samples, in the data set."""
    lengths: dict[str, NDArray[np.int64]]
    """By name, [samples, rank]: the shape of each sample before it was padded."""

    def mask(self, name: str, axis: int = 0) -> NDArray[np.bool_]:
        """[samples, extent]: true where a sample is not padded along that axis of its own."""
        extent = self[name].shape[1:][axis]
        return np.arange(extent) < self.lengths[name][:, axis, None]


def _gpu(device: object) -> int | None:
    if not (match := re.fullmatch(r"cpu|(cuda)(?::(\d+))?", str(device))):
        raise Error(f"device must be 'cpu', 'cuda' or 'cuda:N', not {device!r}")
    return int(match[2] or 0) if match[1] else None


class DataLoader:
    """Reads, pads and stacks samples ahead of their use. Each iteration is one epoch.

    `dataset` is a folder of .npz or .npy files or of ONNX test data sets, an LMDB database, or an
    object with __len__ and __getitem__. Files are read by threads, by default as many as measure
    best. An object is read in this process, unless `num_workers` asks for worker processes.

    `by_length` is a bool, or the samples' lengths. `shard` is (i, n). `pad` has the keywords of
    pad_batch() for some fields, and `fill_value` is for the rest. `transforms` are Transforms or
    models. The batches depend on `seed` and `epoch`, but never on the workers.
    """

    epoch: int
    """That of the next iteration."""
    skipped: list[tuple[int, str]]
    """The index and the error of each sample that `skip_bad` has left out of the latest epoch."""

    def __init__(
        self,
        dataset: Any,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        seed: int = 0,
        by_length: bool | Iterable[int] = False,
        drop_last: bool = False,
        shard: tuple[int, int] = (0, 1),
        fields: Iterable[str] | None = None,
        fill_value: Any = None,
        pad: Mapping[str, Mapping[str, Any]] | None = None,
        transforms: Iterable[Transform | ModelLike] = (),
        device: Any = "cpu",
        num_workers: Workers = None,
        multiprocessing_context: Any = "forkserver",
        prefetch: int = 2,
        cache_bytes: int = 0,
        skip_bad: bool = False,
    ) -> None:
        shard_index, shard_count = shard
        self._settings = SimpleNamespace(
            batch_size=batch_size,
            shuffle=bool(shuffle),
            seed=seed,
            by_length=isinstance(by_length, Iterable) or bool(by_length),
            lengths=list(by_length) if isinstance(by_length, Iterable) else [],
            drop_last=bool(drop_last),
            shard_index=shard_index,
            shard_count=shard_count,
            fields=[fields] if isinstance(fields, str) else fields and list(fields),
            padding=_core._Padding.of(fill_value=fill_value),
            padding_by_field={
                name: _core._Padding.of(**{"fill_value": fill_value, **options})
                for name, options in (pad or {}).items()
            },
            transforms=list(transforms),
            gpu=_gpu(device),
            num_workers=default_workers(dataset, num_workers),
            prefetch=prefetch,
            cache_bytes=cache_bytes,
            skip_bad=bool(skip_bad),
        )
        self.dataset = dataset
        self.epoch = 0
        self.skipped = []
        self._context = multiprocessing_context
        self._source: str | Dataset | None = None
        self._loader: _core._Loader | None = None
        self._iteration: object = None
        self._length = self._open().num_batches()

    def _open(self) -> _core._Loader:
        if self._loader is None:
            self._source = open_data(self.dataset, self._context)
            try:
                self._loader = _core._Loader(self._source, self._settings)
            except BaseException as error:
                self._abort(error)
                raise
            self._iteration = None
        return self._loader

    def _abort(self, error: BaseException) -> None:
        if isinstance(self._source, Dataset):
            self._source.explain(error)
        self.close()

    def __len__(self) -> int:
        """The number of batches in an epoch."""
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        loader = self._open()
        # A new loader is at work on epoch 0 already.
        if self._iteration or self.epoch != 0:
            loader.start(self.epoch)
        self.epoch += 1
        self.skipped = []
        self._iteration = object()
        return self._batches(loader, self._iteration)

    def _batches(self, loader: _core._Loader, iteration: object) -> Iterator[Batch]:
        while True:
            if iteration is not self._iteration:
                raise Error("the loader has been closed, or has begun another epoch")
            try:
                parts = loader.next()
            except BaseException as error:
                self._abort(error)
                raise
            for index, message in loader.take_skipped():
                log.warning("skipped %s", message)
                self.skipped.append((index, message))
            if parts is None:
                return
            batch = Batch(parts[0])
            batch.lengths, batch.indices = parts[1:]
            yield batch

    @property
    def num_workers(self) -> int:
        """The count now, which "auto" keeps adjusting. It can be set at any time."""
        return int(self._open().workers())

    @num_workers.setter
    def num_workers(self, count: int | Literal["auto"]) -> None:
        self._open().set_workers(count)
        self._settings.num_workers = count

    def sample_name(self, index: int) -> str:
        """Its file's name or its key, or what the data set's own sample_name() says."""
        return str(self._open().name(index))

    def close(self) -> None:
        """Ends the workers and drops the cache. Another iteration starts them anew."""
        if self._loader is not None:
            self._loader.close()
        if isinstance(self._source, Dataset):
            self._source.stop_workers()
        self._loader = self._source = self._iteration = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
