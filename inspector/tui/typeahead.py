"""Keeping keys that are typed ahead in their order.

Textual hands a key to whatever has focus when it arrives. The text after `b` would then reach the
panes before the dialog is up, and its letters would be taken for actions.
"""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from time import monotonic
from typing import Any

from textual import events
from textual.app import App

from inspector.debugger.jobs import Jobs
from inspector.tui.lanes import Lane

_ROW_KEYS = ("enter", "down", "j", "end")
_TICK = 0.002

Typed = events.Key | events.Paste


class Typeahead:
    def __init__(
        self,
        app: App[Any],
        jobs: Jobs,
        deliver: Callable[[Typed], Awaitable[None]],
        urgent_keys: Callable[[], Collection[str]],
    ) -> None:
        """Make the queue. No key waits for a job while an urgent key is behind it."""
        self._urgent_keys = urgent_keys
        self._app, self._jobs, self._deliver = app, jobs, deliver
        self._queue: asyncio.Queue[tuple[Typed, bool]] = asyncio.Queue()
        self._urgent = 0
        self.pending = 0

    def add(self, event: Typed) -> None:
        self.pending += 1
        is_urgent = _key(event) in self._urgent_keys()
        self._urgent += is_urgent
        self._queue.put_nowait((event, is_urgent))

    async def feed(self) -> None:
        last, last_at, was_text, busy_before = None, monotonic(), False, set[Lane]()
        while True:
            event, is_urgent = await self._queue.get()
            is_text = self._is_text(event)
            # A held key must not wait for its own repeats, or it would run on after its release.
            repeats = _key(event) == last != "enter"
            ignored = busy_before | (set() if _key(event) in _ROW_KEYS else {Lane.RESULTS})
            if not (is_text and was_text):
                await self._catch_up(last_at, set(Lane) if repeats else ignored)
            was_text = self._is_text(event)
            last, last_at = _key(event), monotonic()
            busy_before = self._busy() & {Lane.RESULTS, Lane.CONTINUE}
            await self._deliver(event)
            self._urgent -= is_urgent
            self.pending -= 1

    async def _catch_up(self, since: float, ignored: set[Lane]) -> None:
        longest, calm = max(lane.patience for lane in Lane), 0
        while calm < 2 and (waited := monotonic() - since) < longest:
            lanes = set() if self._urgent else self._busy() - ignored
            working = any(waited < lane.patience for lane in lanes)
            calm = 0 if working or self._is_dispatching(waited) else calm + 1
            await asyncio.sleep(0 if calm else _TICK)

    def _is_text(self, event: Typed) -> bool:
        focused = self._app.focused
        return bool(focused and focused.check_consume_key("a", "a") and _is_printable(event))

    def _busy(self) -> set[Lane]:
        lanes = (lane for lane in self._jobs.busy_lanes() if isinstance(lane, Lane))
        return {lane for lane in lanes if not self._jobs.is_cancelled(lane)}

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
