"""The tasks that start from a checkpoint: their names, writes, errors and questions."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from inspector.history.channels import (
    CONTROL_WRITES,
    ERROR,
    HANDLED,
    HANDLER,
    INTERRUPT,
    RESUME,
    RETURN,
    START,
    is_internal,
)
from inspector.history.record import Record
from inspector.history.task_ids import PULL, PUSH, possible_ids
from inspector.history.wiring import Due, Wiring, due_tasks, is_unseen
from inspector.storage import WriteRow
from inspector.values import Cell, Value, opened, preview

NULL_TASK = "00000000-0000-0000-0000-000000000000"
"""Holds what a `Command` given as input wrote."""

INPUT = "(input)"
UNKNOWN = "(unknown)"
CALL = "(@task)"


class Write(NamedTuple):
    channel: str
    cell: Cell
    internal: bool


class Interrupt(NamedTuple):
    id: str | None
    value: Value
    schema: Value = None
    """The JSON schema of the answer, if the node gave one."""


class Task:
    """`due` is None for rows that no next node explains: input, `@task` calls, error handlers."""

    __slots__ = ("due", "id", "name", "path", "rows", "writes")

    def __init__(self, id: str, name: str, due: Due | None, rows: list[WriteRow], v: int) -> None:
        self.id, self.name, self.due, self.rows = id, name, due, rows
        self.path = rows[0].path if rows else ""
        self.writes = [
            Write(
                row.channel,
                Cell(row.type, row.value),
                is_internal(row.channel) or (v < 3 and row.channel == name),
            )
            for row in rows
            if row.channel not in CONTROL_WRITES
        ]

    def _control(self, channel: str) -> list[Value]:
        return [Cell(row.type, row.value).value for row in self.rows if row.channel == channel]

    @property
    def finished(self) -> bool:
        return bool(self.writes)

    @property
    def error(self) -> str | None:
        """It stays on record after a retry has succeeded."""
        return next(map(_error_text, self._control(ERROR)), None)

    @property
    def handled(self) -> bool:
        """Whether its error went to an error handler."""
        return any(row.channel == HANDLED for row in self.rows)

    @property
    def interrupts(self) -> list[Interrupt]:
        """The last question that it asked. It stays on record after its answer."""
        return [_interrupt(item) for item in self._asked()]

    @property
    def answers(self) -> list[Value]:
        stored = self._control(RESUME)
        return stored if self.id == NULL_TASK else list(_flat(stored))

    def _asked(self) -> Iterator[Value]:
        return _flat(self._control(INTERRUPT))

    def names_left_behind(self) -> Iterator[str]:
        """Texts in its rows that may be its node's name."""
        parts = self.path.split(", ")
        if f"~{PULL}" in parts[:-1]:
            yield parts[parts.index(f"~{PULL}") + 1]
        yield from (row.channel for row in self.rows)
        for item in self._asked():
            if isinstance(item, dict) and isinstance(item.get("ns"), list):
                yield from (str(part).partition(":")[0] for part in item["ns"])


def tasks_at(
    record: Record,
    wiring: Wiring,
    rows: Iterable[WriteRow],
    callers: Sequence[tuple[str, str]] = (),
) -> list[Task]:
    """`callers` are the node and task id of each subgraph run that started here."""
    grouped: dict[str, list[WriteRow]] = {}
    for row in sorted(rows, key=lambda row: (row.path, row.task, row.idx)):
        grouped.setdefault(row.task, []).append(row)
    by_path = {rows[0].path: id for id, rows in grouped.items() if rows[0].path}
    known = grouped.keys() | {id for _, id in callers}

    def id_of(due: Due) -> str | None:
        path = f"~{PULL}, {due.name}" if due.send is None else f"~{PUSH}, {due.send:010}"
        found = by_path.get(path) or by_path.get(f"{path}, 0000000000")
        if found or not known:
            return found
        return next((id for id in possible_ids(record, due, wiring) if id in known), None)

    named = [(due, id_of(due)) for due in due_tasks(record, wiring)]
    strays = [
        Task(id, UNKNOWN, None, grouped[id], record.v)
        for id in _without(grouped, (id for _, id in named))
    ]
    if record.v < 3 or START in record.held:
        names = {name for name, _ in callers}
        names.update(name for task in strays for name in task.names_left_behind())
        for due in _unwired(record, sorted(names - {due.name for due, _ in named})):
            if id := id_of(due):
                # An entrypoint takes the place of the `__start__` node that was assumed.
                named = [(d, i) for d, i in named if i or d.triggers != (START,)]
                named.append((due, id))

    tasks = {}
    for due, id in named:
        id = id or next(possible_ids(record, due, wiring), due.name)
        tasks[id] = Task(id, due.name, due, grouped.get(id, []), record.v)
    for task in strays:
        if task.id not in tasks:
            tasks[task.id] = Task(task.id, _stray_name(task, record), None, task.rows, record.v)
    return list(tasks.values())


def _without(ids: Iterable[str], taken: Iterable[str | None]) -> list[str]:
    excluded = set(taken)
    return [id for id in ids if id not in excluded]


def _unwired(record: Record, names: Sequence[str]) -> Iterator[Due]:
    """What each name's task would be, had a channel whose target is not on record started it."""
    channels = [c for c in record.held if c == START or (c in record.seen and record.hides(c))]
    for name in names:
        fired = tuple(channel for channel in channels if is_unseen(record, name, channel))
        yield from (Due(name, (channel,)) for channel in fired)
        if len(fired) > 1:
            yield Due(name, fired)


def _stray_name(task: Task, record: Record) -> str:
    parts = task.path.split(", ")
    if task.id == NULL_TASK:
        return INPUT
    if "node_error_handler" in parts:
        node = next(task.names_left_behind(), "") if parts[0] == f"~{PULL}" else ""
        return HANDLER + node
    if parts[0] == f"~{PULL}":
        return task.path.partition(", ")[2]
    if any(row.channel == RETURN for row in task.rows) or task.path.count("~") > 1:
        return CALL
    if record.v < 3:  # A node wrote its own name to a channel of that name.
        return next((w.channel for w in task.writes if w.cell.value == w.channel), UNKNOWN)
    return UNKNOWN


def _flat(stored: list[Value]) -> Iterator[Value]:
    for value in stored:
        yield from map(opened, value) if isinstance(value, list) else [value]


def _interrupt(item: Value) -> Interrupt:
    if not isinstance(item, dict):
        return Interrupt(None, item)
    id = item.get("id")
    return Interrupt(
        id if isinstance(id, str) else None, opened(item.get("value")), item.get("response_schema")
    )


def _error_text(error: Value) -> str:
    if isinstance(error, dict) and "message" in error:
        return f"{error.get('name', 'Error')}: {error['message']}"
    return error if isinstance(error, str) else preview(error, 2000)
