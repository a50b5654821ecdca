"""Opening the screen, and leaving the terminal as it was found."""

import ctypes
import gc
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from inspector.errors import Refusal
from inspector.history import History, find_thread, resolve
from inspector.signals import end_when_hung_up, ending_by
from inspector.sources import open_source, parse_address
from inspector.storage import Address, Database

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_M_MMAP_THRESHOLD = -3


class Options(NamedTuple):
    thread: str | None = None
    at: str | None = None
    graph: str | None = None
    python: str | None = None
    into: str | None = None
    write: bool = False
    theme: str = "dark"
    load_code: bool = False
    allow: tuple[str, ...] = ()


def rest_the_collector() -> None:
    """Pause garbage collection until the screen is up: importing makes no garbage."""
    gc.set_threshold(500_000)


def open_screen(source: Address | str, options: Options | None = None) -> None:
    rest_the_collector()
    options = options or Options()
    with open_for_screen(
        parse_address(source) if isinstance(source, str) else source, options
    ) as db:
        options = _with_known_place(db, options)
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise Refusal(
                "The screen needs a terminal.",
                "In a script or a pipe, use `inspector threads`, `history`, `show` or `diff`.",
            )
        # The timeline is painted first. At 60 frames a second, the diff would then wait for two.
        os.environ.setdefault("TEXTUAL_FPS", "500")
        with application(db, options) as app:
            # Drawing makes many short-lived objects. Left alone, the collector walks all imported
            # code for them every few dozen steps, and that step stutters.
            gc.freeze()
            gc.set_threshold(20_000)
            # A scan on another thread would otherwise hold each keystroke up many times over.
            sys.setswitchinterval(0.001)
            _give_back_large_rows()
            with ending_by(lambda: _leave(app)):
                end_when_hung_up(sys.stdin.fileno())
                app.run()


def open_for_screen(address: Address, options: Options) -> Database:
    into = None if options.into is None else parse_address(options.into)
    return open_source(address, into, write=options.write, live=True)


def _give_back_large_rows() -> None:
    """Have glibc return large freed blocks, which would otherwise be a third of our memory."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 1 << 20)


def _leave(app: "Inspector") -> None:
    """Quit from another thread: the one that a signal interrupts may hold a lock."""
    threading.Thread(target=app.call_later, args=[app.exit], daemon=True).start()


@contextmanager
def application(db: Database, options: Options) -> Iterator["Inspector"]:
    """Yield the application, on a session that ends with the block."""
    from inspector.debugger.session import Session
    from inspector.debugger.state import SessionSettings
    from inspector.tui.app import Inspector

    into = None if options.into is None else parse_address(options.into)
    settings = SessionSettings(
        options.graph, options.python, into, options.write, options.load_code, allow=options.allow
    )
    with Session(db, settings) as session:
        yield Inspector(session, options.thread, options.at, options.theme)


def _with_known_place(db: Database, options: Options) -> Options:
    """Resolve the thread and the step, so that an unknown one is refused before the screen."""
    thread = None if options.thread is None else find_thread(db, options.thread)
    if thread is None and options.at is not None:
        thread = next((key.thread for key in db.recent_thread_keys(60)), "")
    if thread is not None:
        resolve(History(db, thread, None if options.at else 1), options.at)
    return options._replace(thread=thread)
