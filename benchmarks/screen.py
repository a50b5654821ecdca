"""Time the screen as a real process on a pseudo-terminal: its first paint, and each step's.

    python -m benchmarks.screen FOLDER [--only PART]

FOLDER is the one that benchmarks.commands filled. What it does not hold is left out.
"""

import argparse
import os
import pty
import re
import select
import statistics
import subprocess
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.large_server import large_server
from benchmarks.make_databases import config, counter
from benchmarks.timing import ENVIRONMENT, print_table

INSPECTOR = Path(sys.executable).with_name("inspector")
EMPTY_APP = """
from textual.app import App
from textual.widgets import Static
class Empty(App):
    BINDINGS = [("q", "quit")]
    def compose(self):
        yield Static("painted")
Empty().run()
"""
# It fills the place of the graph and the tabs, which is the least that a step paints.
REPAINTING_APP = """
from textual.app import App
from textual.widgets import Static
class Repainting(App):
    CSS = "Static { width: 120; height: 27; }"
    BINDINGS = [("p", "step(-1)"), ("n", "step(1)")]
    step = 1000
    def compose(self):
        yield Static(self.text(), markup=False)
    def action_step(self, by):
        self.step += by
        self.query_one(Static).update(self.text(), layout=False)
    def text(self):
        return "\\n".join([f"› step {self.step} of many " * 5] * 27)
Repainting().run()
"""
OPENINGS = 15
STEPS = 100
DEMO_STEPS = 5
HELD_KEYS = 300
# With more new threads, the list scrolls to keep the open one in sight.
BUSY_TRIES = 15
STEPPED = ("long.db", "deep.db", "delta.db")
PARTS = ("open", "step", "hold", "busy", "postgres")

_ESCAPES = re.compile(r"\x1b\[[0-9;?<>$]*[A-Za-z]")
# The title bar's step. It is drawn together with the open tab.
_HEADING = r"› step ({}) "


class Terminal:
    def __init__(self, master: int, pid: int) -> None:
        self._master, self._pid = master, pid

    def wait_for(self, pattern: str) -> re.Match[str]:
        seen = b""
        while select.select([self._master], [], [], 60)[0]:
            seen += os.read(self._master, 1 << 16)
            if found := re.search(
                pattern, _ESCAPES.sub("", seen[-200_000:].decode(errors="ignore"))
            ):
                return found
        raise SystemExit(f"{pattern!r} never appeared")

    def drain(self, seconds: float) -> None:
        until = time.perf_counter() + seconds
        while select.select([self._master], [], [], max(until - time.perf_counter(), 0))[0]:
            os.read(self._master, 1 << 16)

    def settle(self) -> None:
        """Wait until the scans that follow an opening are over."""
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.02:
            before = now
            self.drain(1.5)

    def press(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self._pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        status = Path(f"/proc/{self._pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def terminal(*command: object) -> Iterator[Terminal]:
    master, slave = pty.openpty()
    termios.tcsetwinsize(slave, (48, 160))
    environment = {**ENVIRONMENT, "TERM": "xterm-256color"}
    process = subprocess.Popen(
        list(map(str, command)), stdin=slave, stdout=slave, stderr=slave, env=environment
    )
    try:
        yield Terminal(master, process.pid)
    finally:
        process.kill()
        process.wait()
        os.close(master)
        os.close(slave)


def first_paint(pattern: str, *command: object) -> float:
    start = time.perf_counter()
    with terminal(*command) as screen:
        screen.wait_for(pattern)
        return time.perf_counter() - start


def opening_rows(databases: dict[str, object]) -> Iterator[list[str]]:
    for name, database in databases.items():
        # In turns, so that a slow spell of the machine falls on both.
        pairs = [
            (
                first_paint("painted", sys.executable, "-c", EMPTY_APP),
                first_paint(_HEADING.format(r"\d+"), INSPECTOR, "open", database),
            )
            for _ in range(OPENINGS)
        ]
        empty, ours = map(statistics.median, zip(*pairs, strict=True))
        yield [name, f"{ours:.2f} s", f"{empty:.2f} s", f"{ours / empty:.1f}×", "at most 2×"]


class Stepper:
    def __init__(self, screen: Terminal) -> None:
        self._screen, self._times = screen, list[float]()
        self.step = int(screen.wait_for(_HEADING.format(r"\d+"))[1])
        screen.settle()
        self._cpu_before = screen.cpu_seconds()

    def take(self, key: str) -> None:
        self.step += 1 if key == "n" else -1
        start = time.perf_counter()
        self._screen.press(key)
        self._screen.wait_for(_HEADING.format(self.step))
        self._times.append(time.perf_counter() - start)
        self._screen.drain(0.05)

    def milliseconds(self) -> tuple[float, float, float]:
        """From a key to the new step, at the median and the 95th percentile; and CPU for a key."""
        times = statistics.quantiles(self._times, n=20)
        cpu = (self._screen.cpu_seconds() - self._cpu_before) / len(self._times)
        return times[9] * 1000, times[-1] * 1000, cpu * 1000


def stepping_rows(files: list[Path]) -> Iterator[list[str]]:
    for file in files:
        to_and_fro = ("p" * DEMO_STEPS + "n" * DEMO_STEPS) * (STEPS // DEMO_STEPS // 2)
        with (
            terminal(INSPECTOR, "open", file) as screen,
            terminal(sys.executable, "-c", REPAINTING_APP) as empty_screen,
        ):
            ours, empty = Stepper(screen), Stepper(empty_screen)
            for key in to_and_fro if ours.step < STEPS else "p" * STEPS:
                ours.take(key)
                empty.take(key)
            pairs = zip(ours.milliseconds(), empty.milliseconds(), strict=True)
            yield [file.name, *(f"{a:.1f} / {b:.1f} ms, {a / b:.1f}×" for a, b in pairs)]


def holding_rows(files: list[Path]) -> Iterator[list[str]]:
    for file in files:
        with terminal(INSPECTOR, "open", file) as screen:
            head = Stepper(screen).step
            yield [file.name, _held_key(screen, head) if head > HELD_KEYS else "", *_idle(screen)]


def _held_key(screen: Terminal, step: int) -> str:
    """How long the screen takes to catch up once a key that repeats 30 times a second is let go."""
    for _ in range(HELD_KEYS - 1):
        screen.press("p")
        screen.drain(1 / 30)
    start = time.perf_counter()
    screen.press("p")
    screen.wait_for(_HEADING.format(step - HELD_KEYS))
    return f"{(time.perf_counter() - start) * 1000:.0f} ms"


def _idle(screen: Terminal) -> list[str]:
    screen.drain(2)
    before = screen.cpu_seconds()
    screen.drain(5)
    return [f"{(screen.cpu_seconds() - before) / 5:.1%}", f"{screen.megabytes():.0f} MB"]


def busy_rows(folder: Path, scratch: Path) -> Iterator[list[str]]:
    with terminal(INSPECTOR, "open", folder / "long.db") as screen:
        head = int(screen.wait_for(_HEADING.format(r"\d+"))[1])
        screen.drain(5)
        times = []
        for step in range(head - 1, head - 1 - BUSY_TRIES, -1):
            screen.press("/no such text\r")
            screen.wait_for("looking…")
            start = time.perf_counter()
            screen.press("p")
            screen.wait_for(_HEADING.format(step))
            times.append(time.perf_counter() - start)
            screen.drain(1)
        yield ["a step while long.db is searched", f"{max(times) * 1000:.0f} ms"]

    with SqliteSaver.from_conn_string(str(scratch / "live.db")) as saver:
        graph, times = counter.compile(saver), []
        graph.invoke({"count": 0, "limit": 1}, config("first"))
        with terminal(INSPECTOR, "open", scratch / "live.db") as screen:
            screen.wait_for("1 thread")
            for number in range(BUSY_TRIES):
                screen.drain(0.4)
                graph.invoke({"count": 0, "limit": 1}, config(f"new-{number}-"))
                start = time.perf_counter()
                screen.wait_for(f"new-{number}-")
                times.append(time.perf_counter() - start)
        yield ["a new thread, from its last write", f"{max(times) * 1000:.0f} ms"]


def listing_rows(databases: dict[str, object]) -> Iterator[list[str]]:
    for name, database in databases.items():
        start = time.perf_counter()
        with terminal(INSPECTOR, "open", database) as screen:
            count = screen.wait_for(r"([\d,]+) threads?\b")[1]
            took = time.perf_counter() - start
            screen.drain(1)
            yield [name, count, f"{took:.1f} s", f"{screen.megabytes():.0f} MB"]


def print_openings(databases: dict[str, object]) -> None:
    header = ["`open`, to the first step", "took", "an empty Textual app", "ratio", "target"]
    print_table(header, opening_rows(databases))
    wide = {name: db for name, db in databases.items() if name.startswith(("wide", "PostgreSQL"))}
    print_table(["`open`, to the whole list", "threads", "took", "memory"], listing_rows(wide))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=PARTS, action="append")
    args = parser.parse_args()
    folder, parts = args.folder, args.only or PARTS
    with TemporaryDirectory() as scratch:
        ENVIRONMENT["XDG_STATE_HOME"] = scratch
        demo = Path(scratch, "demo.db")
        subprocess.run([INSPECTOR, "demo", demo, "--no-open"], check=True, capture_output=True)
        files = [demo, *(file for name in STEPPED if (file := folder / "1" / name).exists())]
        if "open" in parts:
            scaled = [
                file for scale in ("1", "10") for file in sorted(folder.glob(f"{scale}/*.db"))
            ]
            named = {f"{file.name}, scale {file.parent.name}": file for file in scaled}
            print_openings({demo.name: demo, **named})
        if "step" in parts:
            header = ["key to paint / an empty app's", "median", "95th percentile", "CPU for a key"]
            print_table(header, stepping_rows(files))
        if "hold" in parts:
            header = ["stepping in", "settled after a held key", "idle CPU", "memory"]
            print_table(header, holding_rows(files))
        if "busy" in parts:
            print_table(
                ["to paint", f"slowest of {BUSY_TRIES}"], busy_rows(folder / "1", Path(scratch))
            )
        if "postgres" in parts:
            with large_server(folder / "postgres") as url:
                print_openings({"PostgreSQL, a million checkpoints": url})


if __name__ == "__main__":
    main()
