"""The arguments of `launch`, and the session that they ask for."""

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import msgspec

from inspector.dap.wire import Json
from inspector.debugger.frames import deepest_stop
from inspector.debugger.session import Session
from inspector.debugger.state import SessionSettings
from inspector.errors import Refusal
from inspector.history import find_thread
from inspector.sources import open_source, parse_address
from inspector.values import MISSING


class LaunchArguments(msgspec.Struct, frozen=True, rename="camel"):
    database: str
    thread: str | None = None
    at: str | int | None = None
    graph: str | None = None
    python: str | None = None
    cwd: str | None = None
    load_code: bool = False
    allow_run: bool = False
    allow: tuple[str, ...] | str = ()
    recorded_replies: bool | None = None
    context: Any = None
    config: dict[str, Any] = {}
    into: str | None = None
    write: bool = False
    dialogs: bool = False
    """The editor asks for consent itself, when it gets the event `inspector/consent`."""

    @property
    def loads_code(self) -> bool:
        return bool(self.graph or self.load_code or self.allow_run)


def read_launch(arguments: Json) -> LaunchArguments:
    try:
        return msgspec.convert(arguments, LaunchArguments)
    except msgspec.ValidationError as error:
        raise Refusal(f"The launch configuration is wrong: {error}.") from None


def open_session(launch: LaunchArguments, resources: ExitStack) -> Session:
    """Open a session at the thread's head, or at the task that failed or asks. No code runs."""
    try:
        os.chdir(launch.cwd or ".")
    except OSError as error:
        raise Refusal(f"The folder {launch.cwd} cannot be used: {error.strerror}.") from None
    into = parse_address(launch.into) if launch.into else None
    address = parse_address(launch.database)
    db = resources.enter_context(open_source(address, into, write=launch.write, live=True))
    graph, python = launch.graph or None, launch.python or None
    allow = (launch.allow,) if isinstance(launch.allow, str) else launch.allow
    settings = SessionSettings(graph, python, into, launch.write, keep_marks=False, allow=allow)
    session = resources.enter_context(Session(db, settings))
    session.cursor.toggle_folding()  # An editor has its own: see `before_idle_hooks`.
    at = None if launch.at in (None, "") else str(launch.at)
    session.start(find_thread(db, launch.thread) if launch.thread else None, at)
    if session.state.position is None:
        raise Refusal(f"{db.address.label} has no threads yet.", "Run your graph first.")
    if at is None:
        to_the_end(session)
    if launch.allow_run or launch.context is not None or launch.config or launch.recorded_replies:
        session.engine.agreed = launch.allow_run
        session.engine.options = replace(
            session.engine.options,
            context=MISSING if launch.context is None else launch.context,
            config=launch.config,
            recorded_replies=bool(launch.recorded_replies),
        )
    return session


def to_the_end(session: Session) -> None:
    history = session.state.here.history
    session.cursor.move(history.thread, deepest_stop(history, history.head).id)
