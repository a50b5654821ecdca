"""How cost grows with the forks of one thread, and with the branches of one checkpoint."""

import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks.timing import INSPECTOR, measure

FORKS = 50
BRANCHES = 600
SWEEPS = (("search", "no-such-text"), ("problems",), ("stats",))


def growth(deep: Path, scratch: Path) -> Iterator[list[str]]:
    yield from _rows(deep, scratch, _add_forks, FORKS, "forks", SWEEPS)
    yield from _rows(deep, scratch, _add_branches, BRANCHES, "branches", [("history", "deep")])


def _rows(
    deep: Path, scratch: Path, add: Callable[[Path, int], None], count: int, noun: str, commands
) -> Iterator[list[str]]:
    paths = [deep]
    for number in (count, 10 * count):
        paths.append(Path(shutil.copyfile(deep, scratch / f"{number}-{noun}.db")))
        add(paths[-1], number)
    for command, *words in commands:
        figures = [measure([INSPECTOR, command, path, *words]) for path in paths]
        title = f"`{' '.join([command, deep.name, *words])}`, {count} {noun}"
        yield [title, *(f"{figure.processor_seconds:.2f} s" for figure in figures)]


def _add_forks(path: Path, count: int) -> None:
    measure([INSPECTOR, "fork", path, "deep", "--name", "fork"])
    _repeat(path, "fork", lambda row, n: (f"fork-{n}", *row[1:]), count - 1)


def _add_branches(path: Path, count: int) -> None:
    """As if the last step had been run again that many times."""
    _repeat(path, "deep", lambda row, n: (*row[:2], f"{row[2][:-8]}{n:08x}", *row[3:]), count)


def _repeat(path: Path, thread: str, varied: Callable[[tuple, int], tuple], count: int) -> None:
    newest = "SELECT * FROM checkpoints WHERE thread_id = ? ORDER BY checkpoint_id DESC"
    with closing(sqlite3.connect(path)) as connection, connection:
        row = connection.execute(newest, [thread]).fetchone()
        copies = (varied(row, number) for number in range(count))
        connection.executemany("INSERT INTO checkpoints VALUES (?, ?, ?, ?, ?, ?, ?)", copies)
