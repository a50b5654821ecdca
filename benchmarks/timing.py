"""Timing whole processes, and writing the figures as Markdown."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
INSPECTOR = Path(sys.executable).with_name("inspector")

# Users have compiled bytecode.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"
}


class Measure(NamedTuple):
    seconds: float
    megabytes: float
    lines: int
    processor_seconds: float
    """With those of its helper processes."""


def measure(command: Sequence[object], *, runs: int = 1, status: int = 0) -> Measure:
    """The run of median wall time, with its peak resident memory and the lines that it printed.

    A child's peak starts at its parent's size, so the caller has to stay small.
    """
    return sorted(_run_once(list(map(str, command)), status) for _ in range(runs))[runs // 2]


def _run_once(command: list[str], status: int) -> Measure:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env=ENVIRONMENT, cwd=ROOT)
        _, ending, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode != status:
            errors.seek(0)
            raise SystemExit(f"{command} exited {process.returncode}:\n{errors.read().decode()}")
        output.seek(0)
        lines = sum(block.count(b"\n") for block in iter(lambda: output.read(1 << 20), b""))
    return Measure(seconds, usage.ru_maxrss / 1024, lines, usage.ru_utime + usage.ru_stime)


def seconds_to_print(command: Sequence[object], *, lines: int) -> float:
    """Return how long a command takes to print its first lines. It then runs to its end."""
    start = time.perf_counter()
    words = list(map(str, command))
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=ENVIRONMENT, cwd=ROOT) as process:
        if sum(1 for _ in islice(process.stdout, lines)) < lines:
            raise SystemExit(f"{command} printed fewer than {lines} lines")
        seconds = time.perf_counter() - start
        process.stdout.read()
    return seconds


def warm(path: Path) -> None:
    """Bring a file into the system's cache, so that no contestant pays for the disk."""
    for _ in range(2):  # Pages that were read only once are the first to be dropped.
        with open(path, "rb", buffering=0) as file:
            while file.read(1 << 20):
                pass


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header), flush=True)
    for row in rows:
        print("|", " | ".join(row), "|", flush=True)
    print()
