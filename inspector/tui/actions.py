"""Every action, once. The keys, the status bar, the palette and the help all read this table."""

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from inspector.tui.bars import Hint

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

Need = Callable[["Inspector"], str | None]
"""Says why an action is unavailable, or None."""


class Action(NamedTuple):
    group: str
    title: str
    keys: tuple[str, ...]
    run: Callable[["Inspector"], object]
    needs: tuple[Need, ...]

    def unavailable(self, app: "Inspector") -> str | None:
        return next(filter(None, (need(app) for need in self.needs)), None)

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


def _thread(app: "Inspector") -> str | None:
    return None if app.position else "No thread is open yet."


def _idle(app: "Inspector") -> str | None:
    return "The graph is running: space pauses it, x stops it." if app.is_running_graph else None


def _sound(app: "Inspector") -> str | None:
    return "The saved code does not load. O shows why." if app.project.is_broken else None


def _active(app: "Inspector") -> str | None:
    return None if app.is_running_graph or app.live else "Nothing is running."


def _subgraph(app: "Inspector") -> str | None:
    return None if app.here.history.caller(app.here.checkpoint) else "This is the root graph."


def _value(app: "Inspector") -> str | None:
    marks = app.panes.focused in (app.panes.watch, app.panes.breakpoints)
    return None if marks and app.selection.item else "Select a watch, breakpoint or bookmark."


def _other(app: "Inspector") -> str | None:
    return None if app.other_database else "No fork has gone to another database."


def _store(app: "Inspector") -> str | None:
    return None if app.panes.memory.offered else "This database holds no LangGraph store."


def _call(method: str) -> Callable[["Inspector"], object]:
    return lambda app: attrgetter(method)(app)()


def _step(method: str, *, recorded: str = "navigation") -> Callable[["Inspector"], object]:
    """The same key moves through the recording or, once the user has gone live, executes."""
    return lambda app: getattr(app.running if app.live else getattr(app, recorded), method)()


def _tab(pane: str) -> Callable[["Inspector"], object]:
    return lambda app: app.panes.show(getattr(app.panes, pane), focus=True)


def _search(app: "Inspector") -> None:
    if app.panes.threads.has_focus:
        app.catalogue.filter_threads()
    else:
        app.investigation.search()


def _escape(app: "Inspector") -> None:
    app.jobs.cancel("continue")
    if app.panes.results.stop() or app.panes.restore():
        return
    if app.panes.threads.has_focus and app.panes.threads.badge:
        app.catalogue.clear_filters()
    else:
        app.panes.show(app.panes.timeline, focus=True)


def _palette(app: "Inspector") -> None:
    from inspector.tui.help import Palette

    app.push_screen(Palette(app))


def _help(app: "Inspector") -> None:
    from inspector.tui.help import help_dialog

    app.push_screen(help_dialog(app))


_OPEN = (_thread,)
_RUNS = (_thread, _idle)
# Name, keys, title, a function or the path of a method of the app, and needs.
_Entry = tuple[str, str, str, Callable[["Inspector"], object] | str, tuple[Need, ...]]

# fmt: off
_TABLE: dict[str, list[_Entry]] = {
    "Step": [
        ("step_over", "n f10", "Step over", _step("step_over"), _RUNS),
        ("step_back", "p shift+f10", "Step back", "navigation.step_back", _OPEN),
        ("step_into", "s f11", "Step into a subgraph", _step("step_into"), _RUNS),
        ("step_out", "o shift+f11", "Step out of it", _step("step_out"), (*_RUNS, _subgraph)),
        ("continue", "c f5", "Continue to a breakpoint", _step("proceed", recorded="marks"), _RUNS),
        ("reverse", "C", "Reverse continue", "marks.reverse", _OPEN),
        ("head", "G", "Go to the head", "navigation.go_to_head", _OPEN),
        ("go_to", "number_sign", "Go to a step or id", "navigation.ask_for_step", _OPEN),
    ],
    "Investigate": [
        ("break", "b f9", "Break on the selection", "marks.toggle_breakpoint", _OPEN),
        ("break_on", "", "Break on a condition", "marks.ask_for_breakpoint", _OPEN),
        ("break_errors", "", "Break on errors", "marks.toggle_errors", ()),
        ("break_interrupts", "", "Break on interrupts", "marks.toggle_interrupts", ()),
        ("watch", "w", "Watch a value or expression", "marks.watch", _OPEN),
        ("bookmark", "M", "Bookmark this step", "marks.bookmark", _OPEN),
        ("remove", "d delete", "Remove the selected mark", "marks.remove", (_value,)),
        ("blame", "B", "Blame the selected value", "investigation.blame", _OPEN),
        ("search", "slash", "Search; in Threads, filter", _search, _OPEN),
        ("search_all", "S", "Search all threads", "investigation.search_all", _OPEN),
        ("filter", "", "Filter threads by text", "catalogue.filter_threads", ()),
        ("status", "F", "Filter threads by status", "catalogue.cycle_status_filter", ()),
        ("mark", "m", "Mark this step to diff against", "investigation.mark", _OPEN),
        ("compare", "equals_sign", "Compare with origin or mark", "investigation.compare", _OPEN),
        ("all_problems", "", "Problems of all threads", "investigation.all_problems", ()),
    ],
    "Change and run": [
        ("fork", "f", "Fork here", "editing.fork", _RUNS),
        ("edit", "e", "Edit the selected value on a fork", "editing.edit", _RUNS),
        ("answer", "a", "Answer the interrupt", "editing.answer", _RUNS),
        ("run", "r", "Run from here", "running.run", _RUNS),
        ("live", "L", "Go live, or back to recorded", "running.toggle_live", _RUNS),
        ("run_to", "u", "Run to a node", "running.run_to_node", _RUNS),
        ("pause", "space", "Pause after this step", "running.pause", (_active,)),
        ("stop", "x shift+f5", "Stop the run", "running.stop", (_active,)),
        ("new_turn", "I", "Send a new turn", "editing.new_turn", _RUNS),
        ("new_thread", "N", "Start a new thread", "editing.new_thread", (_idle,)),
        ("settings", "", "Set the run's context and config", "editing.settings", ()),
    ],
    "Code": [
        ("load", "l", "Load the graph's code", "project.load_now", (_idle,)),
        ("choose_graph", "", "Choose the graph and interpreter", "project.choose", (_idle,)),
        ("editor", "E", "Open the node in $EDITOR", "project.edit_source", _OPEN),
        ("again", "v", "Run this step on today's code", "checking.run_again", (*_RUNS, _sound)),
        ("again_on_save", "V", "Run it again on every save", "checking.toggle_on_save", _OPEN),
        ("pdb", "D", "Debug this step in pdb", "checking.debug", (*_RUNS, _sound)),
        ("test", "T", "Write a test of this step", "checking.write_test", (*_RUNS, _sound)),
    ],
    "Take away": [
        ("copy", "y", "Copy the selection", "saving.copy", ()),
        ("save_state", "", "Save this state as JSON", "saving.state", _OPEN),
        ("save_diff", "", "Save this diff as JSON", "saving.diff", _OPEN),
        ("save_graph", "", "Save the graph as Mermaid", "saving.graph", _OPEN),
        ("export", "", "Export this thread to a new file", "saving.thread", _OPEN),
    ],
    "View": [
        ("diff", "1", "Diff", _tab("diff"), ()),
        ("state", "2", "State", _tab("state"), ()),
        ("messages", "3", "Messages", _tab("messages"), ()),
        ("writes", "4", "Writes", _tab("writes"), ()),
        ("metadata", "5", "Metadata", _tab("metadata"), ()),
        ("source", "6", "Source", _tab("source"), ()),
        ("costs", "7", "Costs", _tab("costs"), ()),
        ("memory", "8", "Long-term memory", _tab("memory"), (_store,)),
        ("threads", "t", "Threads", _tab("threads"), ()),
        ("graph", "g", "Graph", "panes.toggle_graph", ()),
        ("timeline", "escape", "Timeline; or cancel", _escape, ()),
        ("problems", "exclamation_mark", "Problems", _tab("problems"), ()),
        ("output", "O", "Output", _tab("output"), ()),
        ("console", "greater_than_sign", "Console", _tab("console"), ()),
        ("results", "R", "Results", _tab("results"), ()),
        ("maximise", "z", "Maximise the pane", "panes.toggle_maximised", ()),
        ("hide", "h", "Hide the pane", "panes.hide_focused", ()),
        ("show_all", "H", "Show all panes", "panes.show_all", ()),
        ("internal", "i", "Show LangGraph's own channels", "toggle_internal", ()),
        ("theme", "", "Switch between dark and light", "toggle_theme", ()),
        ("refresh", "ctrl+r", "Read the database again", "catalogue.refresh", ()),
        ("database", "", "Switch to the other database", "switch_database", (_idle, _other)),
        ("palette", "colon ctrl+p", "Command palette", _palette, ()),
        ("help", "question_mark f1", "Help", _help, ()),
        ("quit", "q ctrl+c", "Quit", "exit", ()),
    ],
}
# fmt: on

ACTIONS = {
    name: Action(
        group, title, tuple(keys.split()), _call(run) if isinstance(run, str) else run, needs
    )
    for group, entries in _TABLE.items()
    for name, keys, title, run, needs in entries
}

# In the order of their worth: a narrow screen drops them from the end.
_RECORDED = {
    "step_over": "next",
    "step_back": "back",
    "break": "break",
    "reverse": "reverse",
    "blame": "blame",
    "edit": "edit",
    "run": "run",
    "step_into": "into",
    "step_out": "out",
    "continue": "continue",
    "fork": "fork",
    "watch": "watch",
    "search": "search",
    "live": "live",
    "palette": "more",
}
_LIVE = {
    "step_over": "run step",
    "step_into": "into",
    "step_out": "out",
    "continue": "continue",
    "stop": "leave live",
    "run_to": "run to",
    "break": "break",
    "edit": "edit",
    "palette": "more",
}
_RUNNING = {"pause": "pause", "stop": "stop"}


def footer_hints(app: "Inspector") -> list[Hint]:
    labels = _LIVE if app.live else _RECORDED
    if app.is_running_graph:
        labels = {"stop": "stop"} if app.jobs.is_running("verify") else _RUNNING
    return [
        (ACTIONS[name].key_names[0], label, name)
        for name, label in {**labels, "help": "help"}.items()
    ]
