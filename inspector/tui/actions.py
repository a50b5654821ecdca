"""Every action, once. The keys, the status bar, the palette and the help all read this table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from inspector.tui.controls.answering import Answering
from inspector.tui.controls.checking import Checking
from inspector.tui.controls.control import Control
from inspector.tui.controls.editing import Editing
from inspector.tui.controls.investigation import Investigation
from inspector.tui.controls.layout import Layout
from inspector.tui.controls.marking import Marking
from inspector.tui.controls.navigation import Navigation
from inspector.tui.controls.project import Project
from inspector.tui.controls.prompting import Prompting
from inspector.tui.controls.saving import Saving
from inspector.tui.controls.stepping import Stepping
from inspector.tui.panes.pane import Pane
from inspector.tui.workbench import Workbench

Need = Callable[[Control], str | None]
"""Says why an action is unavailable, or None."""


class Tab(NamedTuple):
    """To show a pane."""

    pane: Callable[[Workbench], Pane]


Deed = Callable[[Any], object] | Tab | None
"""A method of a control or of the workbench. None for what only `Tracing` does."""


class Action(NamedTuple):
    group: str
    title: str
    keys: tuple[str, ...]
    deed: Deed
    needs: tuple[Need, ...]
    inside: bool
    """Whether it has a meaning of its own inside a node, which `Tracing` gives it."""

    def unavailable(self, control: Control) -> str | None:
        if self.inside and control.state.inside:
            return None
        return next(filter(None, (need(control) for need in self.needs)), None)

    @property
    def key_names(self) -> list[str]:
        return [_KEY_NAMES.get(key) or key.replace("+f", "+F") for key in self.keys]


_KEY_NAMES = {
    **{f"f{number}": f"F{number}" for number in range(1, 13)},
    "slash": "/",
    "colon": ":",
    "question_mark": "?",
    "equals_sign": "=",
    "exclamation_mark": "!",
    "greater_than_sign": ">",
    "number_sign": "#",
    "apostrophe": "'",
    "escape": "Esc",
}


def _thread(c: Control) -> str | None:
    return None if c.state.position else "No thread is open yet."


def _idle(c: Control) -> str | None:
    if c.state.inside:
        return "A node is being stepped through: x leaves it."
    return "The graph is running: space pauses it, x stops it." if c.state.is_running else None


def _active(c: Control) -> str | None:
    return None if c.state.is_running or c.state.is_live else "Nothing is running."


def _subgraph(c: Control) -> str | None:
    history, checkpoint = c.state.here
    return None if history.caller(checkpoint) else "This is the root graph."


def _value(c: Control) -> str | None:
    marks = c.panes.focused in (c.panes.watch, c.panes.breakpoints)
    return None if marks and c.screen.selection.item else "Select a watch, breakpoint or bookmark."


def _tried(c: Control) -> str | None:
    return None if c.state.trials else "No step has been tried yet."


def _store(c: Control) -> str | None:
    return None if c.panes.memory.offered else "This database holds no LangGraph store."


_OPEN = (_thread,)
_RUNS = (_thread, _idle)
# Name, keys, title, what it does, and needs.
_Entry = tuple[str, str, str, Deed, tuple[Need, ...]]

# fmt: off
_TABLE: dict[str, list[_Entry]] = {
    "Step": [
        ("step_over", "n f10", "Step over", Stepping.step_over, _RUNS),
        ("step_back", "p shift+f10", "Step back", Stepping.step_back, _OPEN),
        ("step_into", "s f11", "Step into a subgraph or a node", Stepping.step_into, _RUNS),
        ("step_out", "o shift+f11", "Step out", Stepping.step_out, (*_RUNS, _subgraph)),
        ("continue", "c f5", "Continue to a breakpoint", Stepping.proceed, _RUNS),
        ("reverse", "C", "Reverse continue", Stepping.reverse, _OPEN),
        ("head", "G", "Go to the head", Navigation.go_to_head, _OPEN),
        ("go_to", "number_sign", "Go to a step or id", Navigation.ask_for_step, _OPEN),
    ],
    "Investigate": [
        ("break", "b f9", "Break on the selection", Marking.toggle_breakpoint, _OPEN),
        ("break_on", "", "Break on a condition", Marking.ask_for_breakpoint, _OPEN),
        ("break_errors", "", "Break on errors", Marking.toggle_errors, ()),
        ("break_interrupts", "", "Break on interrupts", Marking.toggle_interrupts, ()),
        ("watch", "w", "Watch a value or expression", Marking.watch, _OPEN),
        ("bookmark", "M", "Bookmark this step", Marking.bookmark, _OPEN),
        ("remove", "d delete", "Remove the selected mark", Marking.remove, (_value,)),
        ("blame", "B", "Blame the selected value", Investigation.blame, _OPEN),
        ("search", "slash", "Search; in Threads, filter", Investigation.search_or_filter, _OPEN),
        ("search_all", "S", "Search all threads", Investigation.search_all, _OPEN),
        ("filter", "", "Filter threads by text or age", Investigation.filter_threads, ()),
        ("status", "F", "Filter threads by status", Investigation.cycle_status, ()),
        ("mark", "m", "Mark this step to diff against", Investigation.mark, _OPEN),
        ("compare", "equals_sign", "Compare with origin or mark", Investigation.compare, _OPEN),
        ("all_problems", "", "Problems of all threads", Investigation.all_problems, ()),
    ],
    "Change and run": [
        ("fork", "f", "Fork here", Editing.fork, _RUNS),
        ("edit", "e", "Edit the selected value on a fork", Editing.edit, _RUNS),
        ("answer", "a", "Answer the interrupt", Answering.answer, _RUNS),
        ("run", "r", "Run from here", Stepping.run, _RUNS),
        ("live", "L", "Go live, or back to recorded", Stepping.toggle_live, _RUNS),
        ("run_to", "u", "Run to a node", Stepping.run_to_node, _RUNS),
        ("pause", "space", "Pause after this step", Stepping.pause, (_active,)),
        ("stop", "x shift+f5", "Stop the run", Stepping.stop, (_active,)),
        ("new_turn", "I", "Send a new turn", Answering.new_turn, _RUNS),
        ("new_thread", "N", "Start a new thread", Answering.new_thread, (_idle,)),
        ("settings", "", "Set the run's context and config", Answering.settings, ()),
    ],
    "Code": [
        ("load", "l", "Load the graph's code", Project.load_now, (_idle,)),
        ("choose_graph", "", "Choose the graph and interpreter", Project.choose, (_idle,)),
        ("editor", "E", "Open the node in $EDITOR", Project.edit_source, _OPEN),
        ("again", "v", "Run this step on today's code", Checking.run_again, _RUNS),
        ("again_on_save", "V", "Run it again on every save", Checking.toggle_on_save, _OPEN),
        ("trials", "X", "Try this step many times", Prompting.trials, _RUNS),
        ("rebuild", "", "Rebuild this step's model request", Prompting.rebuild, _RUNS),
        ("step_asking", "", "Step through this node, asking models", None, _RUNS),
        ("pdb", "D", "Debug this step in pdb", Checking.debug, _RUNS),
        ("test", "T", "Write a test of this step", Checking.write_test, _RUNS),
    ],
    "Take away": [
        ("copy", "y", "Copy the selection", Saving.copy, ()),
        ("save_state", "", "Save this state as JSON", Saving.save_state, _OPEN),
        ("save_diff", "", "Save this diff as JSON", Saving.diff, _OPEN),
        ("save_request", "", "Save this model request as JSON", Saving.request, _OPEN),
        ("save_graph", "", "Save the graph as Mermaid", Saving.graph, _OPEN),
        ("export", "", "Export this thread to a new file", Saving.thread, _OPEN),
    ],
    "View": [
        ("diff", "1", "Diff", Tab(lambda panes: panes.diff), ()),
        ("state", "2", "State", Tab(lambda panes: panes.state), ()),
        ("messages", "3", "Messages", Tab(lambda panes: panes.messages), ()),
        ("writes", "4", "Writes", Tab(lambda panes: panes.writes), ()),
        ("metadata", "5", "Metadata", Tab(lambda panes: panes.metadata), ()),
        ("source", "6", "Source", Tab(lambda panes: panes.source), ()),
        ("costs", "7", "Costs", Tab(lambda panes: panes.costs), ()),
        ("memory", "8", "Long-term memory", Tab(lambda panes: panes.memory), (_store,)),
        ("model", "9", "Model: what it was sent", Tab(lambda panes: panes.model), ()),
        ("threads", "t", "Threads", Tab(lambda panes: panes.threads), ()),
        ("graph", "g", "Graph", Workbench.toggle_graph, ()),
        ("timeline", "escape", "Timeline; or cancel", Layout.escape, ()),
        ("problems", "exclamation_mark", "Problems", Tab(lambda panes: panes.problems), ()),
        ("output", "O", "Output", Tab(lambda panes: panes.output), ()),
        ("console", "greater_than_sign", "Console", Tab(lambda panes: panes.console), ()),
        ("results", "R", "Results", Tab(lambda panes: panes.results), ()),
        ("tried", "", "Trials", Tab(lambda panes: panes.trials), (_tried,)),
        ("maximise", "z", "Maximise the pane", Workbench.toggle_maximised, ()),
        ("hide", "h", "Hide the pane", Workbench.hide_focused, ()),
        ("show_all", "H", "Show all panes", Workbench.show_all, ()),
        ("unfold", "U", "Unfold steps that changed nothing", Layout.toggle_folding, ()),
        ("internal", "i", "Show LangGraph's own channels", Layout.toggle_internal, ()),
        ("theme", "", "Switch between dark and light", Layout.toggle_theme, ()),
        ("refresh", "ctrl+r", "Read the database again", Navigation.refresh, ()),
        ("palette", "colon ctrl+p", "Command palette", Layout.palette, ()),
        ("help", "question_mark f1", "Help", Layout.help, ()),
        ("quit", "q ctrl+c", "Quit", Layout.quit, ()),
    ],
}
# fmt: on

_INSIDE = {
    *("step_over", "step_back", "step_into", "step_out", "continue", "reverse"),
    *("pause", "stop", "timeline", "again", "edit"),
}

ACTIONS = {
    name: Action(group, title, tuple(keys.split()), deed, needs, name in _INSIDE)
    for group, entries in _TABLE.items()
    for name, keys, title, deed, needs in entries
}
