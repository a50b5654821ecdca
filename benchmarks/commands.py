"""Time the commands as whole processes, and print the tables of docs/performance.md.

    python -m benchmarks.commands FOLDER [--only rivals|floor|growth|surveys|scale|postgres]

FOLDER keeps the databases, about 13 GB, which the first run writes. They are only ever read.
"""

import argparse
import os
import platform
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.growth import growth
from benchmarks.timing import INSPECTOR, ROOT, Measure, measure, print_table, seconds_to_print, warm

API = [sys.executable, "-m", "benchmarks.langgraph_api"]
FLOOR = [sys.executable, "-m", "benchmarks.floor"]
PEER = ROOT / ".venvs/peer/bin/langgraph-checkpoint"
PEER_PACKAGE = "langgraph-checkpoint-cli[sqlite]==0.1.0"

MOST_MEGABYTES = 150
MOST_MEGABYTES_TO_LIST = 100
MOST_TIMES_A_BARE_QUERY = 3
MOST_FORK_GROWTH = 0.01
RUNS = 5


class Work(NamedTuple):
    command: str
    file: str
    words: tuple[str, ...]
    rival: str
    """`peer`, `API` or `floor`: the one that the target is set against."""
    times: float
    """At least this much faster than a rival, or at most this much slower than the floor."""
    status: int = 0

    @property
    def title(self) -> str:
        return f"`{' '.join([self.command, f'{self.file}.db', *self.words])}`"

    def time(self, target: object, *options: str, runs: int = 1) -> Measure:
        command = [INSPECTOR, self.command, target, *self.words, *options]
        return measure(command, runs=runs, status=self.status)


WORKS = [
    Work("threads", "wide", (), "peer", 20),
    Work("problems", "wide", (), "API", 1, status=1),
    Work("history", "long", ("long",), "peer", 30),
    Work("diff", "long", ("long",), "peer", 3),
    Work("blame", "long", ("long", "messages[500].content"), "API", 15),
    Work("eval", "long", ("long", "len(messages)"), "API", 15),
    Work("search", "long", ("ref-000400",), "API", 15),
    Work("history", "deep", ("deep",), "peer", 8),
]


FLOOR_WORKS = [
    Work("diff", "delta", ("delta", "--from", "0"), "floor", 2.5),
    Work("blame", "delta", ("delta", "messages[500].content"), "floor", 3),
    Work("search", "delta", ("ref-000400",), "floor", 3),
    Work("eval", "delta", ("delta", "len(messages)"), "floor", 3),
    Work("search", "wide", ("no-such-text",), "floor", 2),
    Work("problems", "wide", (), "floor", 2.5, status=1),
    Work("problems", "wide", ("--group",), "floor", 2.5, status=1),
    Work("stats", "wide", (), "floor", 2.5),
]


def databases(folder: Path, scale: int) -> Path:
    made = folder / str(scale)
    if not made.exists():
        unfinished = folder / "unfinished"
        command = [
            sys.executable,
            "-m",
            "benchmarks.make_databases",
            unfinished,
            f"--scale={scale}",
        ]
        subprocess.run(command, check=True, cwd=ROOT)
        unfinished.rename(made)
    return made


def install_peer() -> None:
    if not PEER.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER.parents[1]], check=True)
        subprocess.run([PEER.with_name("pip"), "install", "--quiet", PEER_PACKAGE], check=True)


def check_every_row_is_printed(work: Work, path: Path, printed: Measure) -> None:
    counted = {"threads": "DISTINCT thread_id", "history": "*"}.get(work.command)
    if counted:
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            (rows,) = connection.execute(f"SELECT count({counted}) FROM checkpoints").fetchone()
        if printed.lines != rows + 1:
            raise SystemExit(f"{work.title} printed {printed.lines} lines for {rows} rows")


def shown(figure: Measure | None) -> str:
    return f"{figure.seconds:.2f} s, {figure.megabytes:,.0f} MB" if figure else ""


def verdict(holds: bool) -> str:
    return "holds" if holds else "**missed**"


@cache
def api_on(path: Path) -> Measure:
    """Only the reading that each of our answers would need first, so the ratios are floors."""
    return measure([*API, "list" if path.stem == "wide" else "history", path])


def against_rivals(copies: Path) -> Iterator[list[str]]:
    for work in WORKS:
        path = copies / f"{work.file}.db"
        warm(path)
        text, json = work.time(path, runs=RUNS), work.time(path, "--json", runs=RUNS)
        check_every_row_is_printed(work, path, text)
        peer = None
        if work.rival == "peer":
            command = [PEER, work.command, *work.words, "--db", path]
            peer = measure(command, runs=RUNS if work.command == "diff" else 1)
        api = None if work.command == "diff" else api_on(path)
        ratio = (peer or api).seconds / max(text.seconds, json.seconds)
        small = max(text.megabytes, json.megabytes) <= MOST_MEGABYTES
        yield [
            work.title,
            *map(shown, (text, json, peer, api)),
            f"{ratio:.1f}× the {work.rival}",
            f"{work.times}×: {verdict(ratio >= work.times and small)}",
        ]


def fork_growth(path: Path) -> Iterator[list[str]]:
    def size() -> int:
        return sum(file.stat().st_size for file in path.parent.glob(f"{path.name}*"))

    before = size()
    measure([INSPECTOR, "fork", path, "long"])
    growth = size() - before
    yield [
        "`fork long.db long`",
        f"{growth / 1e6:.2f} MB of {before / 1e6:.0f} MB, {growth / before:.2%}",
        f"{MOST_FORK_GROWTH:.0%}: {verdict(growth / before <= MOST_FORK_GROWTH)}",
    ]


def print_rivals(folder: Path) -> None:
    install_peer()
    measure([*API, "--help"])
    # LangGraph's savers open a file for writing.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        copies = Path(shutil.copytree(databases(folder, 1), scratch, dirs_exist_ok=True))
        os.sync()
        header = "work", "inspector", "with `--json`", "peer", "LangGraph's API", "speed", "target"
        print_table(header, against_rivals(copies))
        print_table(("work", "the file grows by", "target"), fork_growth(copies / "long.db"))


def against_the_floor(made: Path) -> Iterator[list[str]]:
    for work in FLOOR_WORKS:
        path = made / f"{work.file}.db"
        warm(path)
        floor, ours = measure([*FLOOR, path], runs=RUNS), work.time(path, runs=RUNS)
        ratio = ours.seconds / floor.seconds
        holds = ratio <= work.times and ours.megabytes <= MOST_MEGABYTES
        yield [
            work.title,
            shown(ours),
            f"{ours.processor_seconds:.2f} s",
            f"{floor.seconds:.2f} s",
            f"{ratio:.1f}×",
            f"{work.times}×: {verdict(holds)}",
        ]


def print_floor(folder: Path) -> None:
    header = "work", "inspector", "on all cores", "floor", "times the floor", "target"
    print_table(header, against_the_floor(databases(folder, 1)))


def print_growth(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        source = databases(folder, 1) / "deep.db"
        print_table(
            ("work", "as recorded", "with more", "with ten times that"),
            growth(source, Path(scratch)),
        )


def surveys(made: Path) -> Iterator[list[str]]:
    """The commands that read a whole file and have no rival there."""
    for command, file, status in (
        ("problems", "long", 0),
        ("problems", "deep", 0),
        ("stats", "long", 0),
        ("stats", "deep", 0),
    ):
        path = made / f"{file}.db"
        warm(path)
        figure = measure([INSPECTOR, command, path], runs=RUNS, status=status)
        yield [f"`{command} {path.name}`", shown(figure)]


def print_surveys(folder: Path) -> None:
    print_table(("work", "inspector"), surveys(databases(folder, 1)))


def at_both_scales(folder: Path) -> Iterator[list[str]]:
    for work in WORKS:
        paths = [databases(folder, scale) / f"{work.file}.db" for scale in (1, 10)]
        figures = []
        for path, runs in zip(paths, (RUNS, 1), strict=True):
            warm(path)
            figures.append(work.time(path, runs=runs))
            check_every_row_is_printed(work, path, figures[-1])
        small, large = figures
        more_data = paths[1].stat().st_size / paths[0].stat().st_size
        yield [
            work.title,
            shown(large),
            f"{more_data:.1f}×",
            f"{large.seconds / small.seconds:.1f}×",
        ]


def print_scale(folder: Path) -> None:
    print_table(("work", "at scale 10", "data", "time"), at_both_scales(folder))


@contextmanager
def large_server(folder: Path) -> Iterator[str]:
    """In a process of its own, which keeps this one small."""
    command = [sys.executable, "-m", "benchmarks.large_server", folder / "postgres"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as server:
        try:
            yield server.stdout.readline().strip() or sys.exit("The server did not start.")
        finally:
            server.terminate()


def on_postgres(url: str) -> Iterator[list[str]]:
    for command, *words in (
        ["threads", "--limit", "50"],
        ["threads", "--status", "error"],
        ["show", "ticket-7-500"],
        ["history", "long"],
        ["diff", "long"],
        ["history", "deep"],
    ):
        figure = measure([INSPECTOR, command, url, *words], runs=RUNS)
        yield [f"`{' '.join([command, 'URL', *words])}`", shown(figure), f"{figure.lines:,}"]


def lists_on_postgres(url: str) -> Iterator[list[str]]:
    bare = measure([sys.executable, "-m", "benchmarks.bare_query", url], runs=RUNS)
    command = [INSPECTOR, "threads", url, "--status", "error"]
    failed = statistics.median(seconds_to_print(command, lines=50) for _ in range(RUNS))
    ratio = failed / bare.seconds
    yield [
        "the first 50 of `threads URL --status error`",
        f"{failed:.2f} s, {ratio:.1f}× a bare query's {bare.seconds:.2f} s",
        f"{MOST_TIMES_A_BARE_QUERY}×: {verdict(ratio <= MOST_TIMES_A_BARE_QUERY)}",
    ]
    whole = measure([INSPECTOR, "threads", url])
    holds = whole.megabytes <= MOST_MEGABYTES_TO_LIST
    yield ["`threads URL`", shown(whole), f"{MOST_MEGABYTES_TO_LIST} MB: {verdict(holds)}"]


def print_postgres(folder: Path) -> None:
    with large_server(folder) as url:
        print_table(("work", "on PostgreSQL", "lines printed"), on_postgres(url))
        print_table(("work", "on PostgreSQL", "target"), lists_on_postgres(url))


PARTS = {
    "rivals": print_rivals,
    "floor": print_floor,
    "growth": print_growth,
    "surveys": print_surveys,
    "scale": print_scale,
    "postgres": print_postgres,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=PARTS)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    measure([INSPECTOR, "--help"])  # Compiles every command.
    print(
        f"Measured on {os.cpu_count()} {platform.machine()} cores under {platform.system()}, with"
        f" Python {platform.python_version()} and SQLite {sqlite3.sqlite_version}.\n"
    )
    for name, part in PARTS.items():
        if args.only in (None, name):
            part(args.folder.resolve())


if __name__ == "__main__":
    main()
