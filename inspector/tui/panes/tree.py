"""Values as a tree that is built only as far as it is open."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

from textual.binding import Binding

from inspector.debugger.variables import UNCOMPARED, Variable, members
from inspector.history.wording import counted
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, paragraph
from inspector.tui.spans import Span, value_span
from inspector.values import MAX_DEPTH, Items, Obj, Path, Value, opened, same
from inspector.values.files import File, as_file, as_todo, files_in, todos_in

_PAGE = 100
_TAIL = 20
_CHARACTERS_PER_ITEM = 80
_TODO_ROLES = {"completed": "good", "in_progress": "accent", "pending": ""}


class Branch(NamedTuple):
    """One value in a tree. `key` is what stays open while the user steps."""

    key: tuple[Hashable, ...]
    label: str
    value: Value
    path: Path | None = None
    """Where it is in the state, if it is in the state."""
    before: Value = UNCOMPARED
    remark: str = ""
    node: str | None = None


class _More(NamedTuple):
    of: tuple[Hashable, ...]


class TreePane(Pane):
    BINDINGS = [
        Binding("right", "unfold(True)", show=False),
        Binding("left", "unfold(False)", show=False),
    ]

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._open: dict[Hashable, bool] = {}
        self._shown: dict[Hashable, int] = {}

    def branch_rows(
        self, branch: Branch, width: int, depth: int = 0, *, open_by_default: bool = False
    ) -> Iterator[Row]:
        value = opened(branch.value)
        file = as_file(branch.key[-1], value)
        indent = "  " * min(depth, width // 4)
        room = width - len(indent) - len(branch.label) - 4
        is_long_text = isinstance(value, str) and (len(value) > room - 2 or "\n" in value)
        can_open = is_long_text or (
            isinstance(value, dict | list) and bool(value) and depth < MAX_DEPTH
        )
        is_open = can_open and self._open.get(branch.key, open_by_default)
        changed = branch.before is not UNCOMPARED and not same(branch.before, branch.value)
        spans: list[Span] = [
            (indent + ("▾ " if is_open else "▸ " if can_open else "  "), "dim"),
            (branch.label, "bold warn" if changed else "key"),
            ("  ", ""),
            _gist(value, file, room + 1, is_open),
        ]
        remark = " ".join(filter(None, [branch.remark, "●" if changed else ""]))
        meaning = {"path": branch.path, "value": value, "node": branch.node}
        right = [(remark, "warn" if changed else "dim")] if remark else []
        yield Row(spans, right, key=branch.key, item=is_open if can_open else None, **meaning)
        if not is_open:
            return
        shown = self.shown(branch.key)
        if file and file.text is not None:  # It reads as its text, which is what an edit changes.
            value = file.text
            meaning |= {"path": branch.path and (*branch.path, "content"), "value": value}
        if isinstance(value, str):
            text = value[: shown * _CHARACTERS_PER_ITEM]
            yield from paragraph([(text, "string")], width, indent + "    ", **meaning)
            if len(text) < len(value):
                yield self.more_row(
                    branch.key, indent, counted(len(value) - len(text), "more character")
                )
            return
        before = branch.before if changed else UNCOMPARED
        hidden = len(value) - shown - _TAIL
        for member in members(value, before, 0, shown if hidden > 0 else None):
            yield from self.branch_rows(_inner(branch, member), width, depth + 1)
        if hidden > 0:
            yield self.more_row(branch.key, indent, counted(hidden, "more item"))
            for member in members(value, before, shown + hidden):
                yield from self.branch_rows(_inner(branch, member), width, depth + 1)

    def shown(self, key: Hashable) -> int:
        """How many of a long value's items are listed."""
        return self._shown.get(key, _PAGE)

    def more_row(self, key: tuple[Hashable, ...], indent: str, what: str) -> Row:
        return Row([(f"{indent}    … {what} (Enter shows more)", "dim")], item=_More(key))

    def chosen(self, row: Row) -> None:
        if isinstance(row.item, _More):
            self._shown[row.item.of] = 4 * self.shown(row.item.of)
        elif isinstance(row.item, bool):
            self._open[row.key] = not row.item
        self.reload()

    def reload(self) -> None:
        self.host.rebuild()

    def action_unfold(self, wanted: bool) -> None:
        if not (row := self.selected):
            return
        if row.item is (not wanted) or (wanted and isinstance(row.item, _More)):
            self.chosen(row)
        elif not wanted:
            above = row.key[:-1] if isinstance(row.key, tuple) else None
            for at in range(self.cursor - 1, -1, -1):
                key = self.rows.row(at).key
                if key is not None and above in (key, None):
                    self.place_cursor(at)
                    return


def _inner(parent: Branch, member: Variable) -> Branch:
    key, label, value, before = member
    path = None if parent.path is None else (*parent.path, key)
    return Branch((*parent.key, key), label, value, path, before, node=parent.node)


def _gist(value: Value, file: File | None, room: int, is_open: bool) -> Span:
    if file:
        return file.extent, "dim"
    if todo := as_todo(value):
        return f"{todo.mark} {todo.text}", _TODO_ROLES[todo.status]
    if todos := todos_in(value):
        done = sum(todo.status == "completed" for todo in todos)
        now = [f"  ▸ {todo.text}" for todo in todos if todo.status == "in_progress" and not is_open]
        return f"{done} of {len(todos)} done{''.join(now[:1])}", "dim" if is_open else ""
    if files := files_in(value):
        paths = "" if is_open else f": {', '.join(file.path for file in files[:room])}"
        return counted(len(files), "file") + paths, "dim" if is_open else ""
    return (_summary(value), "dim") if is_open else value_span(value, room)


def _summary(value: Value) -> str:
    if isinstance(value, Obj):
        return value.type
    if isinstance(value, str):
        return counted(len(value), "character")
    size = counted(len(value), "key" if isinstance(value, dict) else "item")
    return f"{value.type}, {size}" if isinstance(value, Items) else size
