"""Looking at a stop: its variables, hovers, watches and the console; and setting a value."""

import re
from collections.abc import Iterable
from functools import partial

from inspector.analysis.expressions.expression import Expression
from inspector.dap.console import Console
from inspector.dap.loop import Answer, Handler, Later
from inspector.dap.reading import blamed_steps
from inspector.dap.running import RunControl
from inspector.dap.scopes import Scopes
from inspector.dap.stack import Stack
from inspector.dap.stage import Stage
from inspector.dap.values import PAGE, Variables, in_full, shown, state_path
from inspector.dap.why import first_guess
from inspector.dap.wire import Arguments, Json
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.values import Path, Value, opened, printable

_TYPED_PATH = re.compile(r"""(?:([^\W\d]\w*(?:\.\w+|\[[^][]*\])*)\.)?(\w*)$""")


class Inspecting:
    def __init__(self, stage: Stage, stack: Stack, running: RunControl, console: Console) -> None:
        self._stage, self._stack, self._running, self._console = stage, stack, running, console
        self.variables = Variables(stage)
        self._scopes = Scopes(stage, self.variables)
        self.handlers: dict[str, Handler] = {
            "scopes": self._list_scopes,
            "variables": self.variables.page,
            "evaluate": self._evaluate,
            "inspector/blame": self._blame,
            "inspector/why": self._why,
            "completions": self._complete,
            "setVariable": self._set_variable,
            "setExpression": self._set_expression,
        }

    def _list_scopes(self, arguments: Arguments) -> Json:
        return {"scopes": self._scopes.of(self._stack.row(arguments["frameId"]).frame)}

    def _evaluate(self, arguments: Arguments) -> Answer:
        text, context = arguments["expression"].strip(), arguments.get("context")
        row = self._stack.row(arguments.get("frameId"))
        if context == "repl" and (command := self._console.command(text, row.frame)):
            return command()
        position = row.frame.position
        value = Expression(text).evaluate(*position)
        if context == "clipboard":
            return {"result": in_full(value), "variablesReference": 0}
        is_prose = context == "repl" and type(value) is str and shown(value).endswith("…")
        result = printable(value, lines=True) if is_prose else shown(value)
        path = state_path(position, text)
        place = (position, path) if path else (None, ())
        return {"result": result, **self.variables.described(value, *place)}

    def _blame(self, arguments: Arguments) -> Later:
        position = self._stack.row(arguments.get("frameId")).frame.position
        work = partial(blamed_steps, position, arguments["expression"])
        return Later(work, lambda steps: {"steps": steps})

    def _why(self, arguments: Arguments) -> Later:
        position = self._stack.row(arguments.get("frameId")).frame.position
        return Later(lambda _: first_guess(position, arguments.get("expression") or ""))

    def _complete(self, arguments: Arguments) -> Json:
        position = self._stack.row(arguments.get("frameId")).frame.position
        typed = arguments["text"][: arguments["column"] - self._stage.client.first_column][-500:]
        found = _TYPED_PATH.search(typed)
        parent, start = found.groups() if found else (None, "")
        kinds: dict[str, Iterable[object]] = {}
        if parent:
            try:
                value: Value = opened(Expression(parent).evaluate(*position))
            except Refusal:
                value = None
            kinds["property"] = value if isinstance(value, dict) else ()
        else:
            kinds["variable"] = position.history.channels(position.checkpoint)
            kinds["keyword"] = self._console.names if typed.lstrip(": ") == start else ()
        targets = [
            {"label": name, "type": kind}
            for kind, names in kinds.items()
            for name in names
            if isinstance(name, str) and name.isidentifier() and name.startswith(start)
        ]
        return {"targets": targets[:PAGE]}

    def _set_variable(self, arguments: Arguments) -> Answer:
        place = self.variables.place_of(arguments["variablesReference"], arguments["name"])
        return self._set(*place, arguments["value"])

    def _set_expression(self, arguments: Arguments) -> Answer:
        position = self._stack.row(arguments.get("frameId")).frame.position
        if not (path := state_path(position, arguments["expression"])):
            raise Refusal("Only a value of the state can be set, such as order.total.")
        return self._set(position, path, arguments["value"])

    def _set(self, position: Position, path: Path, typed: str) -> Answer:
        def result(fork: Position) -> Json:
            value = fork.history.value_at(fork.checkpoint, path)
            return {"value": shown(value), **self.variables.described(value, fork, path)}

        return self._running.edit(position, path, typed, result)
