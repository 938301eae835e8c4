"""Runs and measures processes."""

import subprocess
import sys
from typing import NamedTuple

# A child's peak memory counts that of the process it was forked from, so a small one starts it.
STARTER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Wrong(Exception):
    """A tool failed, or its output is not equivalent to its input."""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float


def call(*command: object, timeout: int = 300) -> str:
    """Returns the standard output."""
    words = ["timeout", str(timeout), *map(str, command)]
    done = subprocess.run(words, capture_output=True, text=True, errors="replace")
    if done.returncode == 124:
        raise Wrong(f"no answer in {timeout} s")
    if done.returncode:
        raise Wrong(f"exit {done.returncode}: {done.stderr.strip()[-160:]}")
    return done.stdout


def measure(*command: object, timeout: int = 300) -> Cost:
    """Wall time and peak resident memory."""
    output = call(sys.executable, "-S", "-c", STARTER, *command, timeout=timeout)
    seconds, mebibytes = output.split()[-2:]
    return Cost(float(seconds), float(mebibytes))
