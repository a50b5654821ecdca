"""Driving the screen through Pilot, and reading what a user would see."""

import asyncio
import gc
import time
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key
from textual.widgets import Input

from inspector.sources import parse_address
from inspector.tui.launch import Options, application, open_for_screen

SIZES = [(80, 24), (120, 36), (160, 48)]


class Screen:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    def _is_busy(self):
        app = self.app
        return bool(app.jobs.busy_lanes() or app.session.chores() or app.typeahead.pending)

    def _is_drawing(self):
        screen = self.app.screen
        nodes = [self.app, *screen.walk_children(with_self=True)]
        return bool(screen._callbacks) or any(node.message_queue_size for node in nodes)

    async def settle(self):
        """Until no work is under way, so that what is asserted next is not a stale screen."""
        deadline, quiet, nap = time.monotonic() + 90, 0, 0.001
        while quiet < 2:
            assert time.monotonic() < deadline, (self.app.jobs.busy_lanes(), self.text)
            if self._is_busy():  # Pilot's own pause sends a message to every widget.
                quiet, nap = 0, min(nap * 1.5, 0.05)
                await asyncio.sleep(nap)
            else:
                await self.pilot.pause(0)
                quiet = 0 if self._is_busy() or self._is_drawing() else quiet + 1
        if self.app.faults:
            raise self.app.faults[0]

    def send(self, *keys):
        """As a terminal would, with no wait."""
        for key in keys:
            character = " " if key == "space" else key if len(key) == 1 else None
            self.app.post_message(Key(_character_to_key(key) if len(key) == 1 else key, character))

    async def press(self, *keys):
        for at, key in enumerate(keys, 1):
            self.send(key)
            is_text = len(key) == 1 and isinstance(self.app.focused, Input)
            if at == len(keys) or not is_text:
                await self.settle()

    async def enter(self, text):
        """Replace the text of the focused line, and press Enter."""
        self.app.focused.value = text
        await self.press("enter")

    async def perform(self, title):
        """Through the palette."""
        await self.press(":")
        self.app.focused.value = title
        await self.settle()
        await self.press("enter")

    async def select(self, text):
        """Move down the focused pane until the cursor's row has this text."""
        pane = self.app.panes.focused
        await self.press("home")
        for _ in range(pane.rows.size):
            if text in "".join(part for part, _ in pane.selected.spans):
                return
            await self.press("down")
        raise AssertionError(f"no row has {text!r}:\n{self.text}")

    async def click(self, text, pane=None, times=1):
        region = self._region(pane)
        for y, line in enumerate(self._lines(region), region.y):
            if text in line:
                await self.pilot.click(offset=(region.x + line.index(text), y), times=times)
                return await self.settle()
        raise AssertionError(f"{text!r} is not on the screen:\n{self.text}")

    async def until(self, text, pane=None):
        """For what another process brings about."""
        deadline = time.monotonic() + 90
        while text not in self.pane(pane):
            assert time.monotonic() < deadline, f"{text!r} never appeared:\n{self.text}"
            await asyncio.sleep(0.05)

    def _region(self, pane):
        if pane == "dialog":
            return self.app.screen.query_one("#dialog").region
        return getattr(self.app.panes, pane).frame.region if pane else self.app.screen.region

    def _lines(self, region):
        strips = self.app.screen._compositor.render_strips()[region.y : region.bottom]
        return [strip.crop(region.x, region.right).text for strip in strips]

    def pane(self, name):
        return "\n".join(self._lines(self._region(name)))

    def words(self, pane=None):
        """A pane's text on one line, however it wraps."""
        return " ".join(self.pane(pane).replace("│", " ").split())

    @property
    def text(self):
        return self.pane(None)

    @property
    def title(self):
        return self.text.splitlines()[0]

    @property
    def status(self):
        return self.text.splitlines()[-1]


@asynccontextmanager
async def opened(database, thread=None, *, size=(160, 48), **options):
    gc.set_threshold(20_000)  # As the program does.
    address, given = parse_address(str(database)), Options(thread, **options)
    with open_for_screen(address, given) as db, application(db, given) as app:
        async with app.run_test(size=size, notifications=True) as pilot:
            screen = Screen(pilot)
            try:
                await screen.settle()
                yield screen
            finally:
                # Quit as the program does. Pilot would remove the widgets while timers still run.
                app.exit()
                await app._task
