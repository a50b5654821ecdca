"""The few keys that fit the moment, for the status bar."""

from typing import NamedTuple

from inspector.debugger import folding
from inspector.debugger.source import agents_on_the_way
from inspector.debugger.state import Running, State, Visit
from inspector.tui.actions import ACTIONS
from inspector.tui.bars import Hint

_Labels = dict[str, str]
"""By action, in the order of their worth: a narrow screen drops them from the end."""

_MOST = 7
_MODEL_NODES = {"model", "agent"}
_STEPS = {"step_over": "next", "step_back": "back"}
_LIVE = {"step_over": "run step", "continue": "continue", "stop": "leave live", "run_to": "run to"}
_ON_VALUES = {"edit": "edit", "blame": "blame", "break": "break", "watch": "watch"}
_ON_LINES = {"step_into": "step through", "editor": "edit"}
_ANYWHERE = {"break": "break", "reverse": "reverse", "search": "search", "run": "run"}
_BY_PANE = {
    "threads": {"search": "filter", "status": "by status", "search_all": "search all"},
    "graph": {"break": "break", "run_to": "run to", "source": "source"},
    "source": {**_ON_LINES, "again": "run again", "pdb": "pdb", "test": "write a test"},
    "watch": {"watch": "watch", "remove": "remove"},
    "breakpoints": {"continue": "continue", "reverse": "reverse", "remove": "remove"},
    "results": {"maximise": "enlarge", "copy": "copy"},
    "model": {"edit": "edit", "trials": "trials", "compare": "since last call", "copy": "copy"},
    "trials": {"fork": "fork this outcome", "trials": "try again", "maximise": "enlarge"},
    "diff": _ON_VALUES,
    "state": _ON_VALUES,
    "messages": _ON_VALUES,
}


class Moment(NamedTuple):
    """What the bars say of the cursor's place. Finding it out may query."""

    step: int | None = None
    within: tuple[str, ...] = ()
    """The subgraphs that it is in; a subagent by its name."""
    calls_for: tuple[tuple[str, str], ...] = ()
    """Actions, with their labels."""

    @classmethod
    def of(cls, state: State) -> "Moment":
        history, checkpoint = state.here
        labels: _Labels = {}
        status = None if history.children(checkpoint) else history.status(checkpoint).name
        if status == "interrupted":
            labels["answer"] = "answer"
        elif status == "error":
            labels |= {"run": "run again", "source": "source"}
        elif status == "pending":
            labels["run"] = "run on"
        elif status == "done" and history.origin:
            labels["compare"] = "compare"
        if not _MODEL_NODES.isdisjoint(history.step(checkpoint).ran):
            labels["model"] = "model"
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


def footer_hints(state: State, moment: Moment, pane: str | None) -> list[Hint]:
    if state.inside:
        labels = list(_inside(state.inside, pane).items())
    elif isinstance(state.mode, Running):
        labels = [("pause", "pause")] * (state.mode.what == "graph") + [("stop", "stop")]
    elif state.is_live:
        here = [hint for hint in moment.calls_for if hint[0] in ("answer", "step_into", "step_out")]
        labels = [*_LIVE.items(), *here]
    else:
        here = [hint for hint in moment.calls_for if hint[0] != pane]
        labels = [*_STEPS.items(), *here, *_BY_PANE.get(pane or "", _ANYWHERE).items()]
    chosen = dict([*labels[:_MOST], ("palette", "more"), ("help", "help")])
    return [(ACTIONS[name].key_names[0], label, name) for name, label in chosen.items()]
