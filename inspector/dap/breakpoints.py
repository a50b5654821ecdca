"""An editor's four kinds of breakpoint, as the session's."""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from msgspec.structs import replace

from inspector.analysis.expressions.expression import Expression
from inspector.dap.listing import ThreadListing
from inspector.dap.loop import Handler, explain
from inspector.dap.stage import Stage
from inspector.dap.values import Variables, state_path
from inspector.dap.wire import Arguments, Json
from inspector.debugger.breakpoints import BreakpointSet
from inspector.debugger.functions import breakpoints_at, is_in_a_function
from inspector.debugger.saved import Breakpoint
from inspector.errors import Refusal
from inspector.history import is_internal
from inspector.protocol.tracing import LineBreak
from inspector.values import format_path, parse_path, printable

FILTERS = [
    {"filter": "errors", "label": "Failed tasks", "default": True, "supportsCondition": True},
    {"filter": "interrupts", "label": "Interrupts", "default": False, "supportsCondition": True},
]


@dataclass
class _Wanted:
    """One of the editor's breakpoints. What it means depends on the thread and on the code."""

    id: int
    reason: str
    find: Callable[[], Iterable[Breakpoint]]
    condition: str
    where: Json
    points: list[Breakpoint] = field(default_factory=list)
    problem: str = ""
    line: LineBreak | None = None
    """In a file: it also holds inside a node, where its condition is Python."""

    def resolve(self) -> None:
        try:
            when = Expression(self.condition).source if self.condition.strip() else ""
            self.points, self.problem = [replace(p, when=when) for p in self.find()], ""
        except Refusal as refusal:
            self.points, self.problem = [], explain(refusal)
            if self.line and self.condition.strip():
                with suppress(Refusal, SyntaxError, ValueError):
                    self.find()
                    ast.parse(self.condition.strip(), mode="eval")
                    self.problem = ""

    @property
    def document(self) -> Json:
        why = {"message": self.problem} if self.problem else {}
        return {"id": self.id, "verified": not self.problem, **why, **self.where}


class Breakpoints:
    def __init__(self, stage: Stage, variables: Variables) -> None:
        self._stage, self._variables = stage, variables
        self._groups: dict[object, list[_Wanted]] = {}
        self._ids = count(1)
        self._resolved_for: tuple[object, object] = None, None
        stage.on_stop.append(self.keep_up)
        self.handlers: dict[str, Handler] = {
            "setBreakpoints": self._set_lines,
            "setFunctionBreakpoints": self._set_functions,
            "setDataBreakpoints": self._set_data,
            "setExceptionBreakpoints": self._set_exceptions,
            "dataBreakpointInfo": self._data_info,
        }

    def keep_up(self) -> None:
        """Resolve the breakpoints again after a change of thread, new steps or saved code."""
        state = self._stage.session.state
        history, graph = self._resolved_for
        if history is state.here.history and graph is state.graph:
            return
        self._resolved_for = state.here.history, state.graph
        for each in self._all_wanted():
            before = each.document
            each.resolve()
            if each.document != before:
                self._stage.wire.event("breakpoint", reason="changed", breakpoint=each.document)
        self._apply()

    def stop_at_hit(self, description: str) -> None:
        """Tell the editor which of its breakpoints stopped the cursor."""
        self.keep_up()
        hit = [w for w in self._all_wanted() if BreakpointSet(w.points).reason(*self._stage.here)]
        reason = hit[0].reason if hit else "pause"
        self._stage.stop(reason, description, hitBreakpointIds=[each.id for each in hit])

    def _all_wanted(self) -> list[_Wanted]:
        return [each for group in self._groups.values() for each in group]

    def _apply(self) -> None:
        points = dict.fromkeys(point for each in self._all_wanted() for point in each.points)
        self._stage.session.marks.set_breakpoints(points)
        self._stage.session.marks.set_line_breaks(w.line for w in self._all_wanted() if w.line)

    def _want(
        self, reason: str, find: Callable[[], Iterable[Breakpoint]], given: Json, **where: int
    ) -> _Wanted:
        each = _Wanted(next(self._ids), reason, find, given.get("condition") or "", where)
        each.resolve()
        return each

    def _replace(self, group: object, wanted: list[_Wanted]) -> Json:
        self._groups[group] = wanted
        self._apply()
        return {"breakpoints": [each.document for each in wanted]}

    def _set_lines(self, arguments: Arguments) -> Json:
        source = Arguments(arguments["source"])
        reference = source.get("sourceReference")
        key = reference or source["path"]
        find: Callable[[int], list[Breakpoint]] = partial(self._in_file, key)
        if reference:
            find = partial(self._in_listing, key, self._stage.listing_of(reference))
        wanted = [
            self._want("breakpoint", partial(find, self._stage.line_in(line)), given, line=line)
            for given in arguments.get("breakpoints") or ()
            for line in [Arguments(given)["line"]]
        ]
        for each in () if reference else wanted:
            each.line = LineBreak(key, self._stage.line_in(each.where["line"]), each.condition)
            each.resolve()
        return self._replace(("lines", key), wanted)

    def _in_listing(
        self, reference: int, set_in: ThreadListing | None, line: int
    ) -> list[Breakpoint]:
        if not (listing := self._stage.listing_of(reference) or set_in):
            raise Refusal("This is the listing of another thread.")
        if not (checkpoint := listing.checkpoint_at(line)):
            raise Refusal("There is no step on this line.")
        if checkpoint.id not in self._stage.here.history.by_id:  # A fork shares the earlier ones.
            raise Refusal("This step is in another thread.")
        return [Breakpoint("checkpoint", checkpoint.id)]

    def _in_file(self, file: str, line: int) -> list[Breakpoint]:
        if not (graph := self._stage.session.state.graph):
            raise Refusal("The graph's code is not loaded.", "Type `load` in the console.")
        if not (
            (points := breakpoints_at(graph, file, line)) or is_in_a_function(graph, file, line)
        ):
            raise Refusal("This line is in no node, tool or function of the thread's graph.")
        return points

    def _set_functions(self, arguments: Arguments) -> Json:
        def find(text: str) -> list[Breakpoint]:
            return [self._stage.session.marks.parse_breakpoint(text.strip())]

        wanted = [
            self._want("function breakpoint", partial(find, Arguments(given)["name"]), given)
            for given in arguments["breakpoints"]
        ]
        return self._replace("functions", wanted)

    def _set_data(self, arguments: Arguments) -> Json:
        def find(path: str) -> list[Breakpoint]:
            text = f"{format_path(parse_path(path))} changes"
            return [self._stage.session.marks.parse_breakpoint(text)]

        wanted = [
            self._want("data breakpoint", partial(find, Arguments(given)["dataId"]), given)
            for given in arguments["breakpoints"]
        ]
        return self._replace("data", wanted)

    def _set_exceptions(self, arguments: Arguments) -> Json:
        def find(name: str) -> list[Breakpoint]:
            if name not in ("errors", "interrupts"):
                raise Refusal(f"There is no filter {name!r}.")
            return [Breakpoint("error" if name == "errors" else "interrupt")]

        plain = [{"filterId": name} for name in arguments.get("filters") or ()]
        wanted = [
            self._want("exception" if name == "errors" else "question", partial(find, name), given)
            for given in (*plain, *(arguments.get("filterOptions") or ()))
            for name in [Arguments(given)["filterId"]]
        ]
        return self._replace("exceptions", wanted)

    def _data_info(self, arguments: Arguments) -> Json:
        name = arguments["name"]
        try:
            if reference := arguments.get("variablesReference"):
                path = self._variables.place_of(reference, name)[1]
            else:
                path = state_path(self._stage.here, name) or parse_path(name)
            if is_internal(str(path[0])):
                raise Refusal("This value is not part of the state.")
        except Refusal as refusal:
            return {"dataId": None, "description": explain(refusal)}
        text = format_path(path)
        return {"dataId": text, "description": printable(text)} | {
            "accessTypes": ["write"],
            "canPersist": True,
        }
