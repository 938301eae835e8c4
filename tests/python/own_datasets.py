"""Data sets for worker processes, which import this module."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np


class Ragged:
    def __init__(self, size=24):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return {"x": np.full((1 + index * 7 % 5, 3), index + 1, np.float32)}


class Augmented(Ragged):
    def __getitem__(self, index):
        return np.array([np.random.rand(), random.random()]), index


class Reusing(Ragged):
    """Gives the same array each time, and larger than shared memory is at first."""

    buffer = np.zeros(50_000)

    def __getitem__(self, index):
        self.buffer[:] = index
        return {"x": self.buffer[::2], "text": f"größe {index}", "pid": os.getpid()}


class Torn(Ragged):
    def __getitem__(self, index):
        if index == 3:
            raise OSError("torn")
        return {"x": object()} if index == 9 else super().__getitem__(index)

    def sample_name(self, index):
        return f"clip-{index}.wav"


class Fatal(Ragged):
    def __getitem__(self, index):
        if index == 5:
            os.kill(os.getpid(), signal.SIGKILL)
        return super().__getitem__(index)


class Stuck(Ragged):
    def __getitem__(self, index):
        Path(f"stuck-{os.getpid()}").touch()
        time.sleep(600)
