"""Opening the screen, and leaving the terminal as it was found."""

import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from inspector.errors import Refusal
from inspector.history import History, find_thread, resolve
from inspector.sources import parse_address
from inspector.storage import Address, Database

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_LAST_SECONDS = 5


class Options(NamedTuple):
    thread: str | None = None
    at: str | None = None
    graph: str | None = None
    python: str | None = None
    into: str | None = None
    write: bool = False
    theme: str = "dark"
    load_code: bool = False


def open_screen(source: Address | str, options: Options | None = None) -> None:
    options = options or Options()
    with (parse_address(source) if isinstance(source, str) else source).open() as db:
        options = _with_known_place(db, options)
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise Refusal(
                "The screen needs a terminal.",
                "In a script or a pipe, use `inspector threads`, `history`, `show` or `diff`.",
            )
        # Drawing makes many short-lived objects. Left alone, the collector walks all imported code
        # for them every few dozen steps, and that step stutters.
        gc.set_threshold(20_000)
        with application(db, options) as app:
            gc.freeze()
            # A scan on another thread would otherwise hold each keystroke up many times over.
            sys.setswitchinterval(0.001)

            def leave() -> None:
                app.call_later(app.exit)
                app.session.close()

            with _leaving_on_signals(leave):
                app.run()


@contextmanager
def application(db: Database, options: Options) -> Iterator["Inspector"]:
    """The screen, on a session that ends with the block."""
    from inspector.debugger.session import Session
    from inspector.debugger.state import Settings
    from inspector.tui.app import Inspector

    into = None if options.into is None else parse_address(options.into)
    settings = Settings(options.graph, options.python, into, options.write, options.load_code)
    with Session(db, settings) as session:
        yield Inspector(session, options.thread, options.at, options.theme)


@contextmanager
def _leaving_on_signals(leave: Callable[[], None]) -> Iterator[None]:
    """The exit status is then the shell's for that signal."""
    received: list[int] = []

    def leave_in_time() -> None:
        leave()
        time.sleep(_LAST_SECONDS)
        os._exit(128 + received[0])  # A terminal that is gone, or an editor, holds the screen up.

    def handle(number: int, _: object) -> None:
        received.append(number)
        # The handler interrupts the UI thread, which may hold a lock that leaving needs.
        threading.Thread(target=leave_in_time, daemon=True).start()

    wanted = [number for number in _SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, handle) for number in wanted}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if received:
            raise SystemExit(128 + received[0])


def _with_known_place(db: Database, options: Options) -> Options:
    """An unknown thread or checkpoint is refused on the command line, not inside the screen."""
    thread = None if options.thread is None else find_thread(db, options.thread)
    if thread is None and options.at is not None:
        thread = next((key.thread for key in db.recent_thread_keys(60)), "")
    if thread is not None:
        resolve(History(db, thread, None if options.at else 1), options.at)
    return options._replace(thread=thread)
