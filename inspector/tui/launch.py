"""Opening the screen."""

import gc
import sys
from typing import NamedTuple

from inspector.errors import Refusal
from inspector.history import History, resolve
from inspector.storage import Database, open_database


class Options(NamedTuple):
    thread: str | None = None
    at: str | None = None
    graph: str | None = None
    python: str | None = None
    into: str | None = None
    write: bool = False
    theme: str = "dark"
    load_code: bool = False


def open_screen(target: str, options: Options | None = None) -> None:
    options = options or Options()
    with open_database(target) as db:
        _check_place(db, options)
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise Refusal(
                "The screen needs a terminal.",
                "In a script or a pipe, use `inspector threads`, `history`, `show` or `diff`.",
            )
        # Drawing makes many short-lived objects. Left alone, the collector walks all imported code
        # for them every few dozen steps, and that step stutters.
        gc.set_threshold(20_000)
        from inspector.tui.app import Inspector

        gc.freeze()
        # A scan on another thread would otherwise hold each keystroke up many times over.
        sys.setswitchinterval(0.001)
        Inspector(db, options).run()


def _check_place(db: Database, options: Options) -> None:
    """An unknown thread or checkpoint is refused on the command line, not inside the screen."""
    thread = options.thread
    if thread is None and options.at is not None:
        thread = next((key.thread for key in db.recent_thread_keys(60)), "")
    if thread is not None:
        resolve(History(db, thread, None if options.at else 1), options.at)
