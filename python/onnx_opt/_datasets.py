"""Data sets that are Python objects, and the processes that read them."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import random
import signal
import socket
import sys
import threading
import time
import traceback
import weakref
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, Literal, TypeAlias

import numpy as np

from . import _core
from ._types import path_or_bytes

Workers: TypeAlias = int | Literal["auto"] | None

# How long idle workers get to end by themselves.
_GRACE_SECONDS = 0.2


def _fields(sample: Any) -> dict[str, Any]:
    if isinstance(sample, Mapping):
        return dict(sample)
    if isinstance(sample, tuple):
        names = getattr(sample, "_fields", map(str, range(len(sample))))
        return dict(zip(names, sample, strict=True))
    return {"data": sample}


def _describe(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (at {frame.filename}:{frame.lineno})"


def _generators() -> list[tuple[Any, Any, Any]]:
    """For each global generator, the functions that seed it, get its state and set that."""
    found: list[tuple[Any, Any, Any]] = [
        (random.seed, random.getstate, random.setstate),
        (np.random.seed, np.random.get_state, np.random.set_state),
    ]
    if torch := getattr(sys.modules.get("torch"), "default_generator", None):
        found.append((torch.manual_seed, torch.get_state, torch.set_state))
    return found


def _stop(processes: list[BaseProcess], owner: int) -> None:
    deadline = time.monotonic() + _GRACE_SECONDS
    while processes and os.getpid() == owner:
        process = processes.pop()
        process.join(max(deadline - time.monotonic(), 0))
        process.kill()
        process.join()


def _work(dataset: Any, bell: socket.socket, memory: Connection) -> None:
    # Ctrl-C reaches the whole process group, and is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def follow_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
    # The parent learns of this process's death when the socket closes, so no child may hold it.
    bell.set_inheritable(False)
    end = bell.detach()
    os.register_at_fork(after_in_child=lambda: os.dup2(memory.fileno(), end))
    _core._serve(Dataset(dataset, is_in_worker=True), end, os.dup(memory.fileno()))


class Dataset:
    """What the extension module needs of a user's data set."""

    def __init__(self, dataset: Any, context: Any = None, *, is_in_worker: bool = False) -> None:
        self._dataset = dataset
        self._context = context or "forkserver"
        self._is_in_worker = is_in_worker
        self._processes: list[BaseProcess] = []
        self.stop_workers = weakref.finalize(self, _stop, self._processes, os.getpid())

    def __len__(self) -> int:
        return len(self._dataset)

    def name(self, index: int) -> str | None:
        own = getattr(self._dataset, "sample_name", None)
        return str(own(index)) if own else None

    def read(self, indices: list[int], seed: int) -> Iterator[dict[str, Any] | str]:
        """Each sample, or why it is bad. Random augmentation does not depend on who calls this."""
        generators = [] if type(self._dataset) is list else _generators()
        states = [] if self._is_in_worker else [(put, get()) for _, get, put in generators]
        for set_seed, _, _ in generators:
            set_seed(seed % 2**32)
        try:
            for index in indices:
                sample: dict[str, Any] | str
                try:
                    sample = _fields(self._dataset[index])
                except Exception as error:
                    sample = _describe(error)
                yield sample
        finally:
            for put, state in states:
                put(state)

    def start_worker(self) -> tuple[int, int]:
        """The descriptors of a socket, and of memory that has no name and so cannot leak."""
        given = self._context
        context: Any = multiprocessing.get_context(given) if isinstance(given, str) else given
        ours, theirs = socket.socketpair()
        with ours, theirs, Connection(_core._memory_file()) as memory:
            for end in (ours, theirs):
                end.setblocking(True)
            arguments = self._dataset, theirs, memory
            process = context.Process(target=_work, args=arguments, daemon=True)
            process.start()
            self._processes.append(process)
            return ours.detach(), os.dup(memory.fileno())

    def explain(self, error: BaseException) -> None:
        """Adds to an error how workers have ended, if any have."""
        if "a worker process" not in str(error):
            return
        deadline = time.monotonic() + _GRACE_SECONDS
        for process in self._processes:
            process.join(max(deadline - time.monotonic(), 0))
            if code := process.exitcode:
                how = f"by {signal.strsignal(-code)!r}" if code < 0 else f"with status {code}"
                error.add_note(f"The worker {process.pid} ended {how}.")


def open_data(data: Any, context: Any = None) -> str | Dataset:
    """From a path, or anything with a length and items by index."""
    if isinstance(path := path_or_bytes(data), str):
        return path
    if path is not None or not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
        kind = type(data).__name__
        raise TypeError(f"expected a path, or an object with __len__ and __getitem__, not {kind}")
    return Dataset(data, context)


def indexable(data: Any) -> Any:
    """Data for a model may also be one dict, or any iterable of them."""
    if isinstance(data, Mapping):
        return [data]
    return list(data) if hasattr(data, "__iter__") and not hasattr(data, "__getitem__") else data


def default_workers(data: Any, num_workers: Workers) -> int | str:
    """Processes are started only on request, as the data set and the script must allow for them."""
    if num_workers is not None:
        return num_workers
    return "auto" if isinstance(data, str | os.PathLike) else 0


@contextlib.contextmanager
def opened(data: Any) -> Iterator[str | Dataset | None]:
    """A model's data, if any, for the length of one call."""
    source = None if data is None else open_data(indexable(data))
    try:
        yield source
    finally:
        if isinstance(source, Dataset):
            source.stop_workers()
