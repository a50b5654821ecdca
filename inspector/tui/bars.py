"""The title bar, which says where the cursor is, and the status bar, which offers keys."""

import os
from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple

from textual import events
from textual.strip import Strip

from inspector.debugger import folding
from inspector.debugger.source import agents_on_the_way
from inspector.debugger.state import Running, State, Visit
from inspector.history.wording import shortened, step_number
from inspector.tui.actions import ACTIONS
from inspector.tui.canvas import Canvas, strip
from inspector.tui.typesetting import fit, width_of
from inspector.views.rows import Span, Spans


class TitleBar(Canvas):
    _left: Spans = ()
    _right: Spans = ()

    def show(self, state: State, situation: "Situation", name: str, turn: int | None) -> None:
        """Show where the cursor is. `name` is what the user knows the open thread by."""
        db = state.position.history.db if state.position else state.db
        left: list[Span] = [(f" {db.address.name}", "dim")]
        if position := state.position:
            left += [(" › ", "dim"), (shortened(name, max(self.size.width // 3, 24)), "bold")]
            left += [(" › ", "dim"), (f"turn {turn}", "")] if turn else []
            left += [(f" › {node}", "node") for node in situation.within]
            left += [(" › ", "dim"), (f"step {step_number(situation.step)}", "bold")]
            left += [("  latest" * position.at_head, "dim")]
        text, role = _activity(state)
        if (left, [(f"{text} ", role)]) != (self._left, self._right):
            self._left, self._right = left, [(f"{text} ", role)]
            self.refresh()

    def line(self, y: int) -> Strip:
        width = self.look.width
        aside = max(min(width_of(self._right), width - width_of(self._left) - 2), 0)
        if aside < width_of(self._right) and self._right[0][1] == "dim":
            aside = 0  # Only news is worth showing in part.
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
        return "loading the code…", "warn"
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
    """The mode, and then a message, or else as many keys as fit. The last two always show."""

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
        """Show a message in place of the keys, and return whether all of it fits."""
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
            len(hints) > 2
            and width_of(spans) + sum(len(k + t) + 3 for k, t, _ in hints) > width + 2
        ):
            del hints[-3]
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


_Labels = dict[str, str]
"""By action, in the order of their worth: a narrow screen drops them from the end."""

_MOST = 7
_STEPS = {"step_over": "next", "step_back": "back"}
_TURNS = {"previous_turn": "turn before"}
_LIVE = {"step_over": "run a step", "continue": "continue", "stop": "leave live mode"}
_ON_VALUES = {"edit": "edit", "blame": "who set it", "break": "break", "watch": "watch"}
_ANYWHERE = {"why": "why", "edit": "edit", "run": "run", "search": "search"}
_BY_TOPIC = {
    "threads": {"search": "filter", "search_all": "search all", "all_problems": "all problems"},
    "graph": {"break": "break", "source": "source", "maximise": "enlarge"},
    "source": {"editor": "edit", "again": "run again"},
    "watch": {"watch": "watch", "remove": "remove"},
    "breakpoints": {"continue": "continue", "reverse": "reverse", "remove": "remove"},
    "results": {"maximise": "enlarge", "copy": "copy", "timeline": "timeline"},
    "model": {"edit": "edit", "why": "why", "trials": "try", "compare": "since last call"},
    "trials": {"fork": "fork this outcome", "trials": "try again", "run": "run"},
    "changes": _ON_VALUES,
    "state": _ON_VALUES,
    "messages": {"why": "why", **_ON_VALUES},
    "suspects": {"why": "prove", "edit": "edit", "maximise": "enlarge"},
    "cause": {"edit": "edit the cause", "maximise": "enlarge", "timeline": "timeline"},
}


class Situation(NamedTuple):
    """What the bars say of the cursor's place. Finding it out may query."""

    step: int | None = None
    within: tuple[str, ...] = ()
    """The subgraphs that it is in; a subagent by its name."""
    calls_for: tuple[tuple[str, str], ...] = ()
    """Actions, with their labels."""

    @classmethod
    def of(cls, state: State) -> "Situation":
        history, checkpoint = state.here
        labels: _Labels = {}
        status = None if history.children(checkpoint) else history.status(checkpoint).name
        if status == "interrupted":
            labels["answer"] = "answer"
        elif status == "error":
            labels |= {"run": "run again"}
        elif status == "pending":
            labels["run"] = "run on"
        elif status == "done" and history.origin:
            labels["compare"] = "compare"
        if folding.ways(state, "into"):
            labels["step_into"] = "into"
        if history.caller(checkpoint):
            labels["step_out"] = "out"
        agents, path = tuple(agents_on_the_way(state.here)[::-1]), state.here.path
        within = agents if len(agents) == len(path) and set(path) == {"tools"} else path
        return cls(history.record(checkpoint).step, within, tuple(labels.items()))


def _inside(visit: Visit, pane: str | None) -> _Labels:
    stand, leave = visit.stand, {"stop": "leave"}
    if visit.moving or not stand:
        return {"pause": "pause", **leave} if stand else leave
    if stand.error:
        return {"step_back": "back", "editor": "edit", "again": "restart", **leave}
    labels = {**_STEPS, "step_into": "into"}
    labels |= {"step_out": "out"} if len(stand.stack) > 1 else {}
    labels |= {"edit": "set"} if pane == "locals" and stand.live else {}
    return {**labels, "continue": "continue", **leave, "break": "break", "again": "restart"}


def footer_hints(
    state: State, situation: Situation, pane: str | None, has_turns: bool
) -> list[Hint]:
    if pane == "console":  # Every other key is typed into it.
        return [(ACTIONS["timeline"].key_names[0], "leaves this line", "timeline")]
    if state.inside:
        labels = list(_inside(state.inside, pane).items())
    elif isinstance(state.mode, Running):
        labels = [("pause", "pause")] * (state.mode.what == "graph") + [("stop", "stop")]
    elif state.is_live:
        here = [
            hint for hint in situation.calls_for if hint[0] in ("answer", "step_into", "step_out")
        ]
        labels = [*_LIVE.items(), *here]
    else:
        here = [hint for hint in situation.calls_for if hint[0] != pane]
        enters = pane == "source" and state.can("lines")
        labels = [
            *_STEPS.items(),
            *[*_TURNS.items()] * has_turns,
            *here,
            *[("step_into", "step through")] * enters,
            *_BY_TOPIC.get(pane or "", _ANYWHERE).items(),
        ]
    first_labels = {name: dict(reversed(labels))[name] for name, _ in labels}
    chosen = dict([*islice(first_labels.items(), _MOST), ("palette", "more"), ("help", "help")])
    return [(ACTIONS[name].key_names[0], label, name) for name, label in chosen.items()]
