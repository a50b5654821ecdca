"""Keeping keys that are typed ahead in their order.

Textual hands a key to whatever has focus when it arrives. The text after `b` would then reach the
panes before the dialog is up, and its letters would be taken for actions.
"""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import Any

from textual import events
from textual.app import App
from textual.widgets import Input, TextArea

from inspector.tui.jobs import Jobs

# How long the next key waits for work that the last one started, by lane.
_PATIENCE = {
    **dict.fromkeys(("first threads", "open", "dialog", "value", "plan", "choices", "track"), 15.0),
    **dict.fromkeys(("panes", "arrange", "lay out", "continue", "results"), 0.4),
}
_URGENT = ("escape", "ctrl+c")
_ROW_KEYS = ("enter", "down", "j", "end")
_TICK = 0.002

Typed = events.Key | events.Paste


class Typeahead:
    def __init__(
        self, app: App[Any], jobs: Jobs, deliver: Callable[[Typed], Awaitable[None]]
    ) -> None:
        self._app, self._jobs, self._deliver = app, jobs, deliver
        self._queue: asyncio.Queue[Typed] = asyncio.Queue()
        self._urgent = 0
        self.pending = 0

    def add(self, event: Typed) -> None:
        self.pending += 1
        self._urgent += _key(event) in _URGENT
        self._queue.put_nowait(event)

    async def feed(self) -> None:
        last, last_at, was_text, busy_before = None, monotonic(), False, set[str]()
        while True:
            event = await self._queue.get()
            is_text = isinstance(self._app.focused, Input | TextArea) and _is_printable(event)
            # A held key must not wait for its own repeats, or it would run on after its release.
            repeats = _key(event) == last != "enter"
            ignored = busy_before | (set() if _key(event) in _ROW_KEYS else {"results"})
            if not (is_text and was_text):
                await self._catch_up(last_at, set(_PATIENCE) if repeats else ignored)
            was_text = isinstance(self._app.focused, Input | TextArea) and _is_printable(event)
            last, last_at = _key(event), monotonic()
            busy_before = self._jobs.busy_lanes() & {"results", "continue"}
            await self._deliver(event)
            self._urgent -= last in _URGENT
            self.pending -= 1

    async def _catch_up(self, since: float, ignored: set[str]) -> None:
        longest, calm = max(_PATIENCE.values()), 0
        while calm < 2 and (waited := monotonic() - since) < longest:
            lanes = set() if self._urgent else self._jobs.busy_lanes() - ignored
            working = any(waited < _PATIENCE.get(lane, 0) for lane in lanes)
            calm = 0 if working or self._is_dispatching(waited) else calm + 1
            await asyncio.sleep(0 if calm else _TICK)

    def _is_dispatching(self, waited: float) -> bool:
        screen = self._app.screen
        if not screen.is_mounted or (screen.focused is None and waited < 1):
            return True
        path = screen.focused.ancestors_with_self if screen.focused else ()
        return waited < 1 and any(node.message_queue_size for node in path)


def _key(event: Typed) -> str | None:
    return event.key if isinstance(event, events.Key) else None


def _is_printable(event: Typed) -> bool:
    return isinstance(event, events.Paste) or event.is_printable
