"""Values as an editor's variables, a page at a time; and what the user types in their place."""

import json
from collections.abc import Callable, Iterable
from itertools import islice
from typing import NamedTuple

from inspector.dap.stage import Handles, Stage
from inspector.dap.wire import Arguments, Json
from inspector.debugger.position import Position
from inspector.debugger.variables import members
from inspector.errors import Refusal
from inspector.history import is_internal
from inspector.values import (
    MISSING,
    Items,
    Obj,
    Path,
    Text,
    Value,
    format_path,
    opened,
    parse_path,
    preview,
    printable,
    to_json,
)

PAGE = 100
_WIDTH = 120
_LONGEST_TEXT = 1000


class Container(NamedTuple):
    """A list, a map or an object; or the members of one from `start` up to `stop`."""

    value: Value
    position: Position | None = None
    path: Path = ()
    """With a `position`, where it is in the state: then its members can be set and watched."""
    start: int = 0
    stop: int | None = None


Listed = Callable[[], Iterable[Json]]
"""Variables that are no value's members."""


class Variables:
    def __init__(self, stage: Stage) -> None:
        self._pages = stage.client.pages
        self.handles: Handles[Container | Listed] = stage.handles()

    def described(self, value: Value, position: Position | None = None, path: Path = ()) -> Json:
        """Return the keys that a variable and the result of an expression share."""
        value = opened(value)
        found: Json = {"type": _type_of(value), "variablesReference": 0}
        if isinstance(value, dict | list) and value:
            found["variablesReference"] = self.handles.add(Container(value, position, path))
            if isinstance(value, list) and self._pages:
                found["indexedVariables"] = len(value)
        if position is None:
            found["presentationHint"] = {"attributes": ["readOnly"]}
        return found

    def variable(
        self, name: str, value: Value, position: Position | None = None, path: Path = ()
    ) -> Json:
        found = {"name": printable(name), "value": shown(value)}
        if position and not is_internal(str(path[0])):
            found["evaluateName"] = expression_for(path)
        return found | self.described(value, position, path)

    def page(self, arguments: Arguments) -> Json:
        parent = self.handles[arguments["variablesReference"]]
        start, count = arguments.get("start") or 0, arguments.get("count") or None
        is_indexed = (
            isinstance(parent, Container) and isinstance(parent.value, list) and self._pages
        )
        if arguments.get("filter") == ("named" if is_indexed else "indexed"):
            return {"variables": []}
        if not isinstance(parent, Container):
            return {"variables": list(islice(parent(), start, count and start + count))}
        start += parent.start
        stop = len(parent.value) if parent.stop is None else parent.stop
        if count is None and stop - start > PAGE and not is_indexed:
            return {"variables": self._ranges(parent, start, stop)}
        found = members(parent.value, start=start, stop=min(start + count, stop) if count else stop)
        variables = [
            self.variable(each.label, each.value, parent.position, (*parent.path, each.key))
            for each in found
        ]
        return {"variables": variables}

    def _ranges(self, parent: Container, start: int, stop: int) -> list[Json]:
        """Split many members into ranges, since editors page only lists, and some not those."""
        size = PAGE
        while size * PAGE < stop - start:
            size *= PAGE
        spans = ((at, min(at + size, stop)) for at in range(start, stop, size))
        return [
            {
                "name": f"[{first}..{end - 1}]",
                "value": "",
                "variablesReference": self.handles.add(parent._replace(start=first, stop=end)),
                "presentationHint": {"kind": "virtual", "attributes": ["readOnly"]},
            }
            for first, end in spans
        ]

    def place_of(self, reference: int, name: str) -> tuple[Position, Path]:
        """Return where in the state the member of that name is."""
        parent = self.handles[reference]
        if not (isinstance(parent, Container) and parent.position):
            raise Refusal("This value is not part of the state.", "Use the one under State.")
        for member in members(parent.value, start=parent.start, stop=parent.stop):
            if printable(member.label) == name:
                return parent.position, (*parent.path, member.key)
        raise Refusal(f"There is no {name!r} here.")


def expression_for(path: Path) -> str:
    text = format_path(path)
    return f"state{text}" if text.startswith("[") else text


def state_path(position: Position, expression: str) -> Path | None:
    """Return the path that an expression names in the state, or None if it does more."""
    history, at = position
    try:
        path = parse_path(expression)
    except Refusal:
        return None
    if path[0] == "state" and "state" not in history.channels(at):
        path = path[1:]
    return path if path and history.value_at(at, path) is not MISSING else None


def _type_of(value: Value) -> str:
    return printable(value.type) if isinstance(value, Obj | Items | Text) else type(value).__name__


def shown(value: Value) -> str:
    """Return a value on one line. Text is quoted, since an editor offers the line for editing."""
    if type(value := opened(value)) is not str:
        return preview(value, _WIDTH)
    quoted = printable(json.dumps(value[:_LONGEST_TEXT], ensure_ascii=False))
    return quoted if len(value) <= _LONGEST_TEXT else f"{quoted[:-1]}…"


def in_full(value: Value) -> str:
    value = opened(value)
    if isinstance(value, str):
        return str(value)
    return json.dumps(to_json(value), ensure_ascii=False, indent=2)
