"""The title bar, which says where the cursor is, and the status bar, which offers keys."""

import os
from collections.abc import Callable, Sequence

from textual import events
from textual.strip import Strip

from inspector.debugger.state import Running, State
from inspector.history import short_ids
from inspector.history.wording import step_number
from inspector.tui.canvas import Canvas, strip
from inspector.tui.spans import Span, Spans, fit, width_of


class TitleBar(Canvas):
    _left: Spans = ()
    _right: Spans = ()

    def show(self, state: State, step: int | None, within: Sequence[str]) -> None:
        db = state.position.history.db if state.position else state.db
        left: list[Span] = [(f" {db.address.name}", "dim")]
        if position := state.position:
            left += [(" › ", "dim"), (short_ids([position.thread])[position.thread], "bold")]
            left += [(f" › {node}", "node") for node in within]
            left += [(" › ", "dim"), (f"step {step_number(step)}", "bold")]
            left += [(f"  {position.checkpoint.short}{'  head' * position.at_head}", "dim")]
        text, role = _activity(state)
        if (left, [(f"{text} ", role)]) != (self._left, self._right):
            self._left, self._right = left, [(f"{text} ", role)]
            self.refresh()

    def line(self, y: int) -> Strip:
        width = self.look.width
        aside = max(min(width_of(self._right), width - width_of(self._left) - 2), 0)
        spans = [*fit(self._left, width - aside), *fit(self._right, aside)]
        return strip(spans, "bar", self.look.dark)


def _activity(state: State) -> Span:
    if state.lost:
        return "connection lost, retrying", "bad"
    if state.inside and state.code == "ready":
        return f"in {'/'.join(state.inside.task.path)}", "warn"
    if isinstance(state.mode, Running) and state.mode.node:
        return f"running {state.mode.node}", "warn"
    if state.code == "loading":
        return "loading the code…", "dim"
    if state.code == "broken":
        return "the saved code does not load", "bad"
    label = f"graph: {os.path.basename(state.graph.label)}" if state.graph else "no code loaded"
    return label, "dim"


def mode_badge(state: State) -> Span:
    if state.inside and not state.inside.moving:
        return " IN A NODE ", "live"
    if state.is_running:
        return " RUNNING ", "live"
    return (" LIVE ", "live") if state.is_live else (" RECORDED ", "recorded")


Hint = tuple[str, str, str]
"""A key, its label and its action."""


class StatusBar(Canvas):
    """The mode, and then a message, or else as many keys as fit. The last key always shows."""

    def __init__(self, perform: Callable[[str], None]) -> None:
        super().__init__(id="status")
        self._perform = perform
        self._mode: Span = ("", "")
        self._hints: Sequence[Hint] = ()
        self._message: Spans = ()
        self._targets: list[tuple[int, str]] = []

    def offer(self, mode: Span, hints: Sequence[Hint]) -> None:
        if (mode, hints) != (self._mode, self._hints):
            self._mode, self._hints = mode, hints
            self.refresh()

    @property
    def has_message(self) -> bool:
        return bool(self._message)

    def say(self, message: Spans) -> bool:
        """Whether all of it fits."""
        if message != self._message:
            self._message = message
            self.refresh()
        return width_of([self._mode, *message]) < self.size.width

    def line(self, y: int) -> Strip:
        width = self.look.width
        spans = [self._mode, (" ", ""), *self._message]
        self._targets = [(width_of(spans), "")]
        hints = [] if self._message else list(self._hints)
        while (
            len(hints) > 1
            and width_of(spans) + sum(len(k + t) + 3 for k, t, _ in hints) > width + 2
        ):
            del hints[-2]
        for key, label, action in hints:
            spans += [
                (key, "bold accent"),
                (f" {label}", ""),
                ("  " * (action != hints[-1][2]), ""),
            ]
            self._targets.append((width_of(spans), action))
        return strip(fit(spans, width), "bar", self.look.dark)

    def on_click(self, event: events.Click) -> None:
        if action := next((action for end, action in self._targets if event.x < end), ""):
            self._perform(action)
        else:
            self.say(())
