"""`inspector demo`."""

import os
import subprocess
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import click

import sample_graphs
from inspector.cli.options import json_option
from inspector.cli.output import notice, print_json, print_lines
from inspector.errors import Refusal
from inspector.sources import parse_address
from inspector.storage import SqliteAddress
from inspector.values import printable
from sample_graphs.catalogue import LANGGRAPH_JSON

_COMPANIONS = ("", "-wal", "-journal")


@click.command("demo")
@click.argument("file", required=False, type=click.Path())
@click.option("--no-open", is_flag=True, help="Only record; do not open the screen.")
@json_option
def command(file: str | None, no_open: bool, as_json: bool) -> None:
    """Record the sample graphs in a new file, and open it.

    FILE is demo.db by default, or demo-2.db if that exists, and so on. No key or network is needed.

    \b
    Example:
      inspector demo
    """
    path = _free_name() if file is None else _new_file(file)
    if sys.stderr.isatty():
        notice(f"Recording the sample graphs in {path} …")
    _record(path)
    with SqliteAddress(str(path)).open() as db:
        threads = [key.thread for key in db.thread_keys()]
    if as_json:
        print_json({"file": str(path), "threads": threads, "graphs": str(LANGGRAPH_JSON)})
    elif no_open or not sys.stdout.isatty():
        print_lines([f"Recorded {len(threads)} threads in {printable(str(path))}."])
    else:
        from inspector.tui.launch import Options, open_screen

        open_screen(str(path), Options(load_code=True))


def _is_taken(path: Path) -> bool:
    # SQLite would apply a log that was left behind to the new file.
    return any(os.path.lexists(f"{path}{suffix}") for suffix in _COMPANIONS)


def _free_name() -> Path:
    names = (Path(f"demo-{number}.db" if number > 1 else "demo.db") for number in count(1))
    return next(name for name in names if not _is_taken(name))


def _new_file(name: str) -> Path:
    if not isinstance(address := parse_address(name), SqliteAddress):
        raise Refusal("The demo is recorded in a SQLite file.", "Give a path, such as demo.db.")
    path = Path(os.path.expanduser(address.label))
    if _is_taken(path):
        raise Refusal(
            f"{path} exists, or a log of it does, and the demo never overwrites a file.",
            "Give another name, or look inside this one with `inspector open`.",
        )
    return path


def _record(path: Path) -> None:
    """Record the samples into a new file.

    The file is made in a folder beside it, so it appears whole or not at all.
    """
    try:
        with TemporaryDirectory(prefix=".inspector-demo-", dir=path.parent) as folder:
            unfinished = Path(folder).resolve() / "demo.db"
            _run_recorder(unfinished)
            path.touch(exist_ok=False)
            unfinished.replace(path)
    except OSError as error:
        raise Refusal(
            f"{path} cannot be created ({error.strerror}).",
            "Give a new file in a folder that you may write to.",
        ) from None


def _run_recorder(path: Path) -> None:
    # The samples must not be traced to anyone's account, nor shadowed by the current folder.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("LANGCHAIN_", "LANGSMITH_", "LANGGRAPH_"))
    }
    child = subprocess.run(
        [sys.executable, "-m", "sample_graphs", path],
        cwd=Path(sample_graphs.__file__).parent.parent,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2] or f"exit status {child.returncode}"
        raise Refusal(
            f"The samples could not be recorded: {reason}",
            "Check that the disk has room and that LangGraph is installed beside the inspector.",
        )
