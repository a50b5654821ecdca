"""The tasks that start from a checkpoint: their names, writes, errors and questions."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from inspector.history.channels import (
    CONTROL_WRITES,
    DEFAULT_HANDLER,
    ERROR,
    HANDLED,
    HANDLER,
    INTERRUPT,
    RESUME,
    RETURN,
    SENDS,
    START,
    edge_target,
    is_internal,
)
from inspector.history.record import Record
from inspector.history.secrets import remember_state
from inspector.history.task_ids import HANDLING, PULL, PUSH, earliest_id, handler_id, possible_ids
from inspector.history.wiring import Due, Wiring, due_tasks, is_unseen
from inspector.protocol.channels import NULL_TASK as NULL_TASK
from inspector.storage import WriteRow
from inspector.values import Cell, Value, opened, preview
from inspector.values.secrets import masked_error

INPUT = "(input)"
UNKNOWN = "(unknown)"
CALL = "(@task)"
SERVERS_TASK = "00000000-0000-0000-0000-00000000dead"
"""Under this id a source gives an error that an Agent Server noted of a run, and no task stored."""
UNEXPLAINED = "The server says that the run failed."

_CANCELLED = ("CancelledError(", "KeyboardInterrupt(", "AbortError:", "Error: Abort")
_NOT_PLAIN = CONTROL_WRITES | {RETURN, SENDS}
_PLAIN_TYPES = frozenset({"msgpack", "json", "null"})
_channel = attrgetter("channel")
_applied_order = attrgetter("path", "task", "idx")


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
    """One run of a node, with the writes that it stored.

    `due` is None for rows that no next node explains: input, `@task` calls, error handlers.
    """

    __slots__ = (
        "due",
        "failed",
        "failed_last",
        "handed_off",
        "handles",
        "id",
        "name",
        "path",
        "rows",
        "writes",
    )

    failed: bool
    """Whether its last attempt raised. It may have written first, as when its router raised."""
    failed_last: bool | None
    """Whether its error was stored after its writes or its question, where that is known."""
    handles: str | None
    """Of an error handler, the id of the task that failed."""
    handed_off: bool
    """It returned `Command.PARENT`. Then `writes` are its caller's, and are in none of `rows`."""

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
        self.failed = not self.writes and self.has(ERROR)
        self.failed_last, self.handles, self.handed_off = None, None, False

    def has(self, channel: str) -> bool:
        return channel in map(_channel, self.rows)

    def _control(self, channel: str) -> list[Value]:
        return [Cell(row.type, row.value).value for row in self.rows if row.channel == channel]

    @property
    def wrote(self) -> bool:
        """Whether it stored writes of its own.

        LangGraph takes such a task for finished, and never runs it again, even if it failed.
        """
        return bool(self.writes) and not self.handed_off

    @property
    def finished(self) -> bool:
        return self.handed_off or (bool(self.writes) and not self.failed)

    @property
    def routed(self) -> bool:
        """Whether it wrote to any edge or Send."""
        return any(write.channel == SENDS or edge_target(write.channel) for write in self.writes)

    @property
    def cancelled(self) -> bool:
        """Whether its error says only that it was stopped, as when a sibling fails."""
        return (self.error or "").startswith(_CANCELLED)

    @property
    def error(self) -> str | None:
        """The text of its error. That stays on record after a retry has succeeded."""
        return next((masked_error(_error_text(error)) for error in self._control(ERROR)), None)

    @property
    def handled(self) -> bool:
        """Whether its error went to an error handler."""
        return self.has(HANDLED)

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
        """Yield texts in its rows that may be its node's name."""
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
    """Return the tasks that start from a checkpoint, with their names.

    `callers` are the node and task id of each subgraph run that started here.
    """
    grouped: dict[str, list[WriteRow]] = {}
    for row in sorted(rows, key=_applied_order):
        grouped.setdefault(row.task, []).append(row)
        if row.channel in (ERROR, INTERRUPT):  # The list of threads shows these, and no state.
            remember_state(record, nested=True)
    grouped.pop(SERVERS_TASK, None)
    by_path = {rows[0].path: id for id, rows in grouped.items() if rows[0].path}
    known = grouped.keys() | {id for _, id in callers} if callers else grouped.keys()

    def id_of(due: Due) -> str | None:
        path = f"~{PULL}, {due.name}" if due.send is None else f"~{PUSH}, {due.send:010}"
        found = by_path.get(path) or by_path.get(f"{path}, 0000000000")
        if found or not known:
            return found
        ids: Iterable[str | None] = possible_ids(record, due, wiring)
        if record.v == 1:
            places = range(len(dues) + len(known)) if due.send is None else [due.send]
            ids = chain(ids, (earliest_id(record, due, place) for place in places))
        return next((id for id in ids if id in known), None)

    dues = due_tasks(record, wiring)
    named = [(due, id_of(due)) for due in dues]
    taken = {id for _, id in named}
    strays = [Task(id, UNKNOWN, None, grouped[id], record.v) for id in grouped if id not in taken]
    if record.v < 3 or START in record.held:
        names = {name for name, _ in callers}
        names.update(name for task in strays for name in task.names_left_behind())
        for due in _unwired(record, sorted(names - {due.name for due, _ in named})):
            if id := id_of(due):
                # An entrypoint takes the place of the `__start__` node that was assumed.
                named = [(d, i) for d, i in named if i or d.triggers != (START,)]
                named.append((due, id))

    if strays and record.v >= 3:
        named += _spent(record, wiring, strays)

    tasks = {}
    for due, id in named:
        id = id or next(possible_ids(record, due, wiring), due.name)
        tasks[id] = Task(id, due.name, due, grouped.get(id, []), record.v)
    for task in strays:
        if task.id not in tasks:
            tasks[task.id] = Task(task.id, _stray_name(task, record), None, task.rows, record.v)
    if strays:
        _name_handlers(record, tasks)
    return list(tasks.values())


def is_one_plain_task(rows: Sequence[WriteRow]) -> bool:
    """Whether one task wrote these rows, at its first try. If one node ran, they need no names."""
    if not rows or (task := rows[0].task) == NULL_TASK:
        return False
    for row in rows:
        if row.task != task or row.channel in _NOT_PLAIN or row.type not in _PLAIN_TYPES:
            return False
    return True


def run_error(rows: Iterable[WriteRow]) -> str | None:
    """Return the error that an Agent Server noted of the run that ended at these rows."""
    noted = (Cell(row.type, row.value).value for row in rows if row.task == SERVERS_TASK)
    return next(map(_error_text, noted), None)


def _spent(record: Record, wiring: Wiring, strays: Sequence[Task]) -> list[tuple[Due, str]]:
    """Return tasks that started here although the checkpoint has them as run.

    Their ids prove it.
    """
    ids = {t.id for t in strays if t.wrote and t.id != NULL_TASK and not t.has(RETURN)}
    if not ids or record.source != "loop":
        return []
    found = []
    for node, seen in record.seen.items():
        pulled = [Due(node, tuple(seen), None, True)] if seen else []
        for due in (*pulled, *(Due(node, (), index, True) for index in range(len(ids)))):
            if (id := next(possible_ids(record, due, wiring), "")) in ids:
                found.append((due, id))
    return found


def _name_handlers(record: Record, tasks: dict[str, Task]) -> None:
    for failed in [task for task in tasks.values() if task.handled]:
        for name in (HANDLER + failed.name, DEFAULT_HANDLER):
            if handler := tasks.get(handler_id(record, name, failed.name, failed.id) or ""):
                handler.name, handler.handles = name, failed.id


def _unwired(record: Record, names: Sequence[str]) -> Iterator[Due]:
    """Yield what each name's task would be, had a channel with no known target started it."""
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
    if HANDLING in parts:
        node = next(task.names_left_behind(), "") if parts[0] == f"~{PULL}" else ""
        return HANDLER + node
    if parts[0] == f"~{PULL}":
        return task.path.partition(", ")[2]
    if task.has(RETURN) or task.path.count("~") > 1:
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
