"""Every action, once. The keys, the status bar, the palette and the help all read this table."""

from collections.abc import Callable
from typing import Any, NamedTuple

from inspector.protocol.abilities import IN_WORDS, Ability
from inspector.tui.controls.answering import Supplying
from inspector.tui.controls.checking import Checking
from inspector.tui.controls.control import Control
from inspector.tui.controls.editing import Editing
from inspector.tui.controls.explaining import Explaining
from inspector.tui.controls.investigation import Investigation
from inspector.tui.controls.launching import Loading
from inspector.tui.controls.marking import Marking
from inspector.tui.controls.navigation import Navigation, Viewing
from inspector.tui.controls.prompting import Prompting
from inspector.tui.controls.saving import Saving
from inspector.tui.controls.stepping import Stepping
from inspector.tui.panes.pane import Pane
from inspector.tui.workbench import Workbench

Need = Callable[[Control], str | None]
"""Says why an action is unavailable, or None."""


class Tab(NamedTuple):
    """The deed of showing a pane."""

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
    "escape": "Esc",
    "left_square_bracket": "[",
    "right_square_bracket": "]",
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
    return None if history.caller(checkpoint) else "You are in the main graph already."


def _value(c: Control) -> str | None:
    marks = c.panes.focused in (c.panes.watch, c.panes.breakpoints)
    return None if marks and c.screen.selection.item else "Select a watch, breakpoint or bookmark."


def _tried(c: Control) -> str | None:
    return None if c.state.trials else "No step has been tried yet."


def _able(ability: Ability) -> tuple[Need, ...]:
    lacking = f"For this graph, the inspector cannot {IN_WORDS[ability]}."
    return *_RUNS, lambda c: None if c.state.can(ability) else lacking


_OPEN = (_thread,)
_RUNS = (_thread, _idle)
# Name, keys, title, what it does, and needs.
_Entry = tuple[str, str, str, Deed, tuple[Need, ...]]

# fmt: off
_TABLE: dict[str, list[_Entry]] = {
    "Move": [
        ("step_over", "n f10", "Step over, to the next step", Stepping.step_over, _RUNS),
        ("step_back", "p shift+f10", "Step back", Stepping.step_back, _OPEN),
        ("step_into", "s f11", "Step into a subgraph or a node", Stepping.step_into, _RUNS),
        ("step_out", "o shift+f11", "Step out", Stepping.step_out, (*_RUNS, _subgraph)),
        ("next_turn", "right_square_bracket", "Go to the next turn", Navigation.next_turn, _OPEN),
        ("previous_turn", "left_square_bracket", "Go back a turn", Navigation.last_turn, _OPEN),
        ("continue", "c f5", "Continue to a breakpoint", Stepping.proceed, _RUNS),
        ("reverse", "C", "Continue backwards", Stepping.reverse, _OPEN),
        ("head", "G", "Go to the latest step", Navigation.go_to_head, _OPEN),
        ("go_to", "number_sign", "Go to a step by its number", Navigation.ask_for_step, _OPEN),
    ],
    "Find out": [
        ("why", "W", "Why: find the cause of a wrong answer", Explaining.why, _RUNS),
        ("blame", "B", "Blame: see who set a value", Investigation.blame, _OPEN),
        ("search", "slash", "Search; in Threads, filter", Investigation.search_or_filter, _OPEN),
        ("search_all", "S", "Search all threads", Investigation.search_all, _OPEN),
        ("all_problems", "P", "Problems of all threads", Investigation.all_problems, ()),
        ("compare", "equals_sign", "Compare with the original", Investigation.compare, _OPEN),
        ("mark", "m", "Mark this step, to compare others with", Investigation.mark, _OPEN),
        ("break", "b f9", "Set a breakpoint", Marking.toggle_breakpoint, _OPEN),
        ("watch", "w", "Watch a value or an expression", Marking.watch, _OPEN),
        ("remove", "d delete", "Remove a breakpoint, watch or bookmark", Marking.remove, (_value,)),
        ("console", "greater_than_sign", "Type an expression", Investigation.console, ()),
        ("break_on", "", "Break on a condition", Marking.ask_for_breakpoint, _OPEN),
        ("break_errors", "", "Break on errors", Marking.toggle_errors, ()),
        ("break_interrupts", "", "Break on interrupts", Marking.toggle_interrupts, ()),
        ("bookmark", "", "Bookmark this step, with a note", Marking.bookmark, _OPEN),
        ("filter", "", "Filter the threads", Investigation.filter_threads, ()),
        ("costs", "", "Costs of this thread", Investigation.costs, _OPEN),
        ("all_costs", "", "Costs of all threads", Investigation.all_costs, ()),
        ("memory", "", "Long-term memory", Investigation.memory, ()),
    ],
    "Change and run": [
        ("edit", "e", "Edit a value, on a fork", Editing.edit, _RUNS),
        ("fork", "f", "Fork here, with no edit", Editing.fork, _RUNS),
        ("run", "r", "Run from here", Stepping.run, _RUNS),
        ("answer", "a", "Answer the graph's question", Supplying.answer, _RUNS),
        ("new_turn", "I", "Send a new turn", Supplying.new_turn, _RUNS),
        ("live", "L", "Go live: run one step at a time", Stepping.toggle_live, _RUNS),
        ("pause", "space", "Pause after this step", Stepping.pause, (_active,)),
        ("stop", "x shift+f5", "Stop the run", Stepping.stop, (_active,)),
        ("later_turns", "", "Run the chat's later turns", Stepping.run_later_turns, _RUNS),
        ("run_to", "", "Run to a node", Stepping.run_to_node, _RUNS),
        ("new_thread", "", "Start a new thread", Supplying.new_thread, (_idle,)),
        ("settings", "", "Set the run's context and config", Supplying.settings, ()),
    ],
    "Code": [
        ("load", "l", "Load the graph's code", Loading.load_now, (_idle,)),
        ("editor", "E", "Open the node in your editor", Loading.edit_source, _OPEN),
        ("again", "v", "Run this step again, on today's code", Checking.run_again, _RUNS),
        ("trials", "X", "Try this step many times", Prompting.trials, _RUNS),
        ("tried", "", "Show the last trials", Prompting.show_trials, (_tried,)),
        ("again_on_save", "", "Run this step again on every save", Checking.toggle_on_save, _OPEN),
        ("rebuild", "", "Rebuild this step's model request", Prompting.rebuild, _RUNS),
        ("step_asking", "", "Step through this node, asking models", None, _able("lines")),
        ("pdb", "", "Debug this step in pdb", Checking.debug, _able("pdb")),
        ("test", "", "Write a test of this step", Checking.write_test, _able("written_tests")),
        ("choose_graph", "", "Choose the graph and interpreter", Loading.choose, (_idle,)),
    ],
    "Take away": [
        ("copy", "y", "Copy the selected value", Saving.copy, ()),
        ("save_state", "", "Save this state as JSON", Saving.save_state, _OPEN),
        ("save_diff", "", "Save these changes as JSON", Saving.diff, _OPEN),
        ("save_request", "", "Save this model request as JSON", Saving.request, _OPEN),
        ("save_graph", "", "Save the graph as Mermaid", Saving.graph, _OPEN),
        ("export", "", "Export this thread to a new file", Saving.thread, _OPEN),
    ],
    "View": [
        ("changes", "1", "Changes", Tab(lambda panes: panes.changes), ()),
        ("state", "2", "State", Tab(lambda panes: panes.state), ()),
        ("messages", "3", "Messages", Tab(lambda panes: panes.messages), ()),
        ("model", "4", "Model", Tab(lambda panes: panes.model), ()),
        ("source", "5", "Source", Tab(lambda panes: panes.source), ()),
        ("steps", "6", "Timeline", Tab(lambda panes: panes.timeline), ()),
        ("problems", "7 exclamation_mark", "Problems", Tab(lambda panes: panes.problems), ()),
        ("results", "8", "Results", Tab(lambda panes: panes.results), ()),
        ("output", "9", "Output", Tab(lambda panes: panes.output), ()),
        ("threads", "t", "Threads", Tab(lambda panes: panes.threads), ()),
        ("graph", "g", "Graph", Workbench.toggle_graph, _OPEN),
        ("timeline", "escape", "Cancel, or go back to the timeline", Viewing.escape, ()),
        ("maximise", "z", "Enlarge the pane, or restore it", Workbench.toggle_maximised, ()),
        ("palette", "colon ctrl+p", "List every action", Viewing.palette, ()),
        ("help", "question_mark f1", "Help", Viewing.help, ()),
        ("quit", "q ctrl+c", "Quit", Viewing.quit, ()),
        ("hide", "", "Hide the pane", Workbench.hide_focused, ()),
        ("show_all", "", "Show all panes", Workbench.show_all, ()),
        ("unfold", "", "Unfold or fold turns and idle steps", Viewing.toggle_folding, ()),
        ("internal", "", "Show or hide LangGraph's own channels", Viewing.toggle_internal, ()),
        ("theme", "", "Switch between dark and light", Viewing.toggle_theme, ()),
        ("refresh", "", "Read the database again", Navigation.refresh, ()),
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
