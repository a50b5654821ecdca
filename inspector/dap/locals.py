"""The variables of a Python frame: its locals, and expressions and assignments in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from inspector.dap.console import Console
from inspector.dap.loop import Answer, Handler, Later
from inspector.dap.running import said
from inspector.dap.stack import Stack
from inspector.dap.stage import Stage
from inspector.dap.values import PAGE, Variables, shown
from inspector.dap.wire import Arguments, Json
from inspector.protocol.tracing import Shown, Spot
from inspector.values import printable

if TYPE_CHECKING:
    from inspector.debugger.inside import AtCheckpoint

_MOST_LOCALS = 1000
_REQUESTS = ("scopes", "variables", "evaluate", "setVariable", "setExpression")


@dataclass(frozen=True)
class _Members:
    """The members of a value in the worker, from `start` up to `stop`."""

    spot: Spot
    start: int
    stop: int

    def __call__(self) -> list[Json]:
        """Return nothing. Being callable lets it take a number among the recording's variables."""
        return []


class FrameVariables:
    def __init__(self, stage: Stage, stack: Stack, variables: Variables, console: Console) -> None:
        self._stage, self._session, self._stack = stage, stage.session, stack
        self._variables, self._console = variables, console

    def taking_over(self, outside: Mapping[str, Handler]) -> dict[str, Handler]:
        """Return handlers that answer for a Python frame, and otherwise call those outside."""
        own = (self._scopes, self._page, self._evaluate, self._set_variable, self._set_expression)
        pairs = zip(_REQUESTS, own, strict=True)
        return {name: partial(handler, outside[name]) for name, handler in pairs}

    def _scopes(self, outside: Handler, arguments: Arguments) -> Answer:
        recorded, spot = outside(arguments), self._stack.row(arguments["frameId"]).spot
        if not (spot and isinstance(recorded, dict)):
            return recorded
        reference = self._variables.handles.add(_Members(spot, 0, _MOST_LOCALS))
        scope = {"name": "Locals", "presentationHint": "locals", "expensive": False}
        return {"scopes": [scope | {"variablesReference": reference}, *recorded["scopes"]]}

    def _page(self, outside: Handler, arguments: Arguments) -> Answer:
        parent = self._variables.handles[arguments["variablesReference"]]
        if not isinstance(parent, _Members):
            return outside(arguments)
        spot, start, stop = parent.spot, parent.start, parent.stop
        start += arguments.get("start") or 0
        stop = min(stop, start + (arguments.get("count") or stop))
        if arguments.get("filter") == "indexed":
            return {"variables": []}
        if stop - start > PAGE and (spot.path or spot.result):
            return {"variables": self._ranges(spot, start, stop)}
        return Later(
            lambda _: self._session.inside.members(spot, start, stop - start),
            lambda rows: {"variables": [self._variable(row, spot) for row in rows]},
        )

    def _ranges(self, spot: Spot, start: int, stop: int) -> list[Json]:
        size = PAGE
        while size * PAGE < stop - start:
            size *= PAGE
        parts = (_Members(spot, at, min(at + size, stop)) for at in range(start, stop, size))
        return [
            {"name": f"[{part.start}..{part.stop - 1}]", "value": ""}
            | {"variablesReference": self._variables.handles.add(part)}
            for part in parts
        ]

    def _variable(self, row: Shown, owner: Spot) -> Json:
        found = {"name": printable(row.name), "value": printable(row.text), **self._described(row)}
        if not (owner.path or owner.result) and row.name.isidentifier():
            found["evaluateName"] = row.name
        visit = self._session.state.inside
        if not (visit and visit.stand and visit.stand.live and visit.stand.moment == owner.moment):
            found["presentationHint"] = {"attributes": ["readOnly"]}
        return found

    def _described(self, row: Shown) -> Json:
        reference = row.spot and self._variables.handles.add(_Members(row.spot, 0, row.size))
        return {"type": printable(row.type), "variablesReference": reference or 0}

    def _evaluate(self, outside: Handler, arguments: Arguments) -> Answer:
        spot, text = self._stack.row(arguments.get("frameId")).spot, arguments["expression"].strip()
        is_typed = arguments.get("context") == "repl"
        if not spot or (is_typed and self._is_command(text)):
            return outside(arguments)

        def result(found: "Shown | AtCheckpoint | None") -> Json:
            if is_typed:
                self._refresh()
            if found is None:
                return said()
            if isinstance(found, Shown):
                return {"result": printable(found.text), **self._described(found)}
            text = shown(found.value) + "  (at the checkpoint)" * found.is_shadowed
            return {"result": text, **self._variables.described(found.value)}

        return Later(
            lambda _: self._session.inside.evaluate(spot, text, statements=is_typed), result
        )

    def _is_command(self, text: str) -> bool:
        """Return whether a line is a command. Without a colon, a local of that name wins."""
        visit, word = self._session.state.inside, re.match(r"(\w+)(?:$|\s+[^\s=])", text)
        names = {row.name for row in visit.stand.locals} if visit and visit.stand else set()
        return text.startswith(":") or bool(word and word[1] in {*self._console.names} - names)

    def _set_variable(self, outside: Handler, arguments: Arguments) -> Answer:
        parent = self._variables.handles[arguments["variablesReference"]]
        if not isinstance(parent, _Members):
            return outside(arguments)
        name, source = arguments["name"], arguments["value"]
        return Later(lambda _: self._session.inside.assign(parent.spot, name, source), self._set)

    def _set_expression(self, outside: Handler, arguments: Arguments) -> Answer:
        if not (spot := self._stack.row(arguments.get("frameId")).spot):
            return outside(arguments)
        target, source = arguments["expression"], arguments["value"]

        def work(_: object) -> object:
            self._session.inside.evaluate(spot, f"{target} = {source}", statements=True)
            return self._session.inside.evaluate(spot, target)

        return Later(work, self._set)

    def _set(self, row: Shown) -> Json:
        self._refresh()
        return {"value": printable(row.text), **self._described(row)}

    def _refresh(self) -> None:
        stage = self._stage
        if stage.client.invalidates:
            stage.loop.afterwards(lambda: stage.wire.event("invalidated", areas=["variables"]))
