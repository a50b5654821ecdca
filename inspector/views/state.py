"""Values as a tree that is made only as far as it is opened: a state, writes, and a store."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

from inspector.debugger.position import Position
from inspector.debugger.variables import UNCOMPARED, Variable, channels, members
from inspector.history import Checkpoint, History, Task
from inspector.history.wording import age, counted, names
from inspector.storage import Database
from inspector.values import (
    MAX_DEPTH,
    MISSING,
    Items,
    Obj,
    Path,
    Secret,
    Unknown,
    Unreadable,
    Value,
    opened,
    preview,
)
from inspector.values.files import as_file, as_todo, files_in, todos_in
from inspector.views.rows import GIST, Fold, Row, Span, more, note

_PAGE = 100
_TAIL = 20
_OPEN_TASKS = 12
_OPEN_NAMESPACES = 5
_TODO_ROLES = {"completed": "good", "in_progress": "accent", "pending": ""}


def guess_rows(history: History, checkpoint: Checkpoint) -> Iterator[Row]:
    """Say which conversations may not be what the run had. Deep Agents' reducer is known."""
    rebuilt = [name for name in history.rebuilt(checkpoint) if name.endswith("messages")]
    if rebuilt and history.record(checkpoint).metadata.get("ls_integration") != "deepagents":
        yield note(f"{names(rebuilt)} is rebuilt by the usual reducer, which may not be yours.")


def state_rows(position: Position, *, internal: bool = False) -> Iterator[Row]:
    """Yield each channel's value. What this step changed has `●` at the right."""
    history, checkpoint = position
    if not (record := history.record(checkpoint)).readable:
        yield note(f"This checkpoint cannot be read: {record.problem}", "bad")
        return
    rebuilt, found = history.rebuilt(checkpoint), list(channels(position, internal=internal))
    for each in found:
        yield value_row(each, (each.key,), remark="rebuilt" * (each.key in rebuilt))
    if not found and (given := history.cell(checkpoint, "__start__")):
        yield _opened(value_row(Variable("__start__", "the input", given.value), ("__start__",)))
    elif not found:
        yield note("The state is still empty.")


def value_row(
    variable: Variable, path: Path | None = None, remark: str = "", level: int = 0
) -> Row:
    """Return a named value on one line, folding its parts or its whole text."""
    value, changed = opened(variable.value), variable.changed
    label = [(variable.label, "bold warn" if changed else "key"), ("  ", "")]
    file, fold = as_file(variable.key, value), None
    if file and file.text is not None:  # It reads as its text, which is what an edit changes.
        fold = Fold(partial(_text_rows, file.text, path and (*path, "content")))
    elif isinstance(value, str):
        size = counted(len(value), "character"), "dim"
        is_short = len(value) < GIST - 2 and "\n" not in value
        fold = Fold(partial(_text_rows, value, path), spans=[*label, size], repeats=is_short)
    elif isinstance(value, dict | list) and value and level < MAX_DEPTH:
        before = variable.before if changed else UNCOMPARED
        parts = partial(_member_rows, value, before, path, level + 1, 0, _PAGE)
        fold = Fold(parts, spans=[*label, (collection_title(value), "dim")])
    remark = " ".join(filter(None, [remark, "●" * changed]))
    return Row(
        [*label, (file.extent, "dim") if file else _gist(value)],
        [(remark, "warn" if changed else "dim")] if remark else (),
        fold=fold,
        key=variable.key,
        path=path,
        value=value,
    )


def _opened(row: Row) -> Row:
    return row._replace(fold=row.fold and row.fold._replace(open=True))


def _text_rows(text: str, path: Path | None) -> list[Row]:
    return [note(text, "string", key="text", path=path, value=text)]


def _member_rows(
    value: Value, before: Value, path: Path | None, level: int, start: int, count: int
) -> Iterator[Row]:
    """Yield a page of members. The first page of a long collection ends with its last few."""

    def rows(first: int, stop: int) -> Iterator[Row]:
        for member in members(value, before, first, stop):
            yield value_row(member, path and (*path, member.key), level=level)

    tail = max(len(value) - _TAIL, 0)
    yield from rows(start, min(start + count, tail))
    if (hidden := tail - start - count) > 0:
        rest = partial(_member_rows, value, before, path, level, start + count, 4 * count)
        yield more(counted(hidden, "more item"), ("more", start), rest)
    if not start:
        yield from rows(tail, len(value))


def value_span(value: Value, width: int = GIST) -> Span:
    """Return a value in short, in the role of its kind."""
    value = opened(value)
    if isinstance(value, Unreadable):
        role = "warn" if isinstance(value, Unknown) else "bad"
    elif value is None or value is MISSING or isinstance(value, Secret):
        role = "dim"
    elif isinstance(value, str | bytes):
        role = "string"
    else:
        role = "number" if isinstance(value, int | float) else ""
    return preview(value, width), role


def collection_title(value: Value) -> str:
    """Return `3 files`, `1 of 2 done`, `12 items` or the name of a class."""
    if todos := todos_in(value):
        return f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done"
    if files := files_in(value):
        return counted(len(files), "file")
    if isinstance(value, Obj):
        return value.type
    size = counted(len(value), "key" if isinstance(value, dict) else "item")
    return f"{value.type}, {size}" if isinstance(value, Items) else size


def _gist(value: Value) -> Span:
    if todo := as_todo(value):
        return f"{todo.mark} {todo.text}", _TODO_ROLES[todo.status]
    if todos := todos_in(value):
        now = next((f"  ▸ {todo.text}" for todo in todos if todo.status == "in_progress"), "")
        return collection_title(value) + now, ""
    if files := files_in(value):
        return f"{collection_title(value)}: {', '.join(file.path for file in files[:GIST])}", ""
    return value_span(value)


def metadata_row(position: Position, *, internal: bool = False) -> Row:
    """Return a row that folds a checkpoint's metadata, its id and its time."""

    def rows() -> Iterator[Row]:
        history, checkpoint = position
        record = history.record(checkpoint)
        facts: dict[str, Value] = {
            "thread": history.thread,
            "checkpoint": checkpoint.id,
            "short id": checkpoint.short,
            "parent": checkpoint.parent,
            "namespace": checkpoint.ns,
            "time": record.time,
            "format": record.v,
            "bytes": record.size,
        }
        if checkpoint.owner != history.thread:
            facts["stored in"] = checkpoint.owner
        if internal:
            facts |= {"channel_versions": record.versions, "versions_seen": record.seen}
        for group, fields in enumerate((history.metadata(checkpoint), facts)):
            yield from (value_row(Variable((group, k), k, v)) for k, v in fields.items())

    return Row([("Metadata", "dim")], key=("metadata",), fold=Fold(rows))


def write_rows(position: Position, *, internal: bool = False) -> Iterator[Row]:
    """Yield rows that fold what the nodes of a step returned, and the tasks that start from it."""
    history, at = position
    ran, upcoming = (step := history.step(at)).ran, step.next

    def made() -> Iterator[Row]:
        if not (makers := history.makers(at)):
            yield note(f"LangGraph did not keep what {names(ran)} returned.")
        yield from _task_rows(history, history.parent(at) or at, makers, internal)

    def starting() -> Iterator[Row]:
        return _task_rows(history, at, history.tasks(at), internal)

    if ran:
        yield Row([(f"What {names(ran)} returned", "dim")], key=("made",), fold=Fold(made))
    if upcoming:
        yield Row([(f"Next: {names(upcoming)}", "dim")], key=("next",), fold=Fold(starting))


def _task_rows(
    history: History, start: Checkpoint, tasks: list[Task], internal: bool
) -> Iterator[Row]:
    sends = history.record(start).sends()

    def inside(task: Task, send: int | None) -> Iterator[Row]:
        parts = [("input", sends[send]["arg"])] if send is not None else []
        parts += [("asked", question.value) for question in task.interrupts]
        parts += [("answered", answer) for answer in task.answers]
        parts += [("error", task.error)] if task.error is not None else []
        if task.error is not None and (failure := history.notes.failure(task.id)):
            parts += [("traceback", "\n".join(failure.lines()))]
        for at, (label, value) in enumerate(parts):
            yield value_row(Variable(at, label, value))._replace(node=task.name)
        for at, (channel, cell, is_internal) in enumerate(task.writes):
            if internal or not is_internal:
                # Only the channel is a path in the state: a reducer places what is inside.
                row = value_row(Variable((channel, at), channel, cell.value))
                yield row._replace(path=(channel,), node=task.name)

    for number, task in enumerate(tasks):
        send = task.due.send if task.due else None
        name = task.name if send is None else f"{task.name} #{send}"
        yield Row(
            [(name, "node"), ("  ", ""), _task_result(task, internal)],
            fold=Fold(partial(inside, task, send), open=number < _OPEN_TASKS),
            key=(task.name, send),
            value=task.id,
            node=task.name,
        )


def _task_result(task: Task, internal: bool) -> Span:
    count = sum(internal or not write.internal for write in task.writes)
    if task.finished:
        return f"wrote {counted(count, 'value')}", "dim"
    if task.error is not None:
        return f"failed after writing {counted(count, 'value')}" if count else "failed", "bad"
    return ("asked a question", "warn") if task.interrupts else ("no result stored", "dim")


def memory_rows(db: Database, start: int = 0, count: int = _PAGE) -> Iterator[Row]:
    """Yield the namespaces of the database's long-term store, each folding its items."""
    from inspector.analysis.memory import Namespace, items, namespaces

    def item_rows(space: Namespace, first: int, most: int) -> Iterator[Row]:
        for item in islice(items(db, space.name), first, first + most):
            updated = age(item.updated.isoformat()) if item.updated else ""
            yield value_row(Variable(item.key, item.key, item.value), remark=updated)
        if (rest := space.items - first - most) > 0:
            later = partial(item_rows, space, first + most, 4 * most)
            yield more(counted(rest, "more item"), ("more", first), later)

    spaces = list(islice(namespaces(db), start, start + count + 1))
    for space in spaces[:count]:
        spans = [(" › ".join(space.labels), "node"), (f"  {counted(space.items, 'item')}", "dim")]
        fold = Fold(partial(item_rows, space, 0, _PAGE), open=len(spaces) <= _OPEN_NAMESPACES)
        yield Row(spans, key=space.name, fold=fold)
    if len(spaces) > count:
        later = partial(memory_rows, db, start + count, 4 * count)
        yield more("more namespaces", ("more", start), later)
