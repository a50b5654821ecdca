"""Which tasks and tools the user means by "this step", also where a fork has yet to run it."""

from collections.abc import Iterator
from contextlib import suppress

from inspector.analysis.tool_counts import tool_calls_of
from inspector.debugger.position import Position
from inspector.debugger.stepping import previous
from inspector.errors import Refusal
from inspector.history import History, graph_path
from inspector.history.channels import START
from inspector.replay.tasks.recorded import RecordedTask, tasks_from
from inspector.values import children, lookup, opened
from inspector.values.messages import as_message


def tasks_in_focus(position: Position, node: str | None = None) -> list[RecordedTask]:
    """Return the deepest tasks that failed or wait here, or else those that just ran."""
    history, checkpoint = position
    parent = previous(history, checkpoint)
    starting = tasks_from(history, checkpoint)
    made = tasks_from(history, parent) if parent else []
    if node:
        return [t for t in made if t.task.name == node] or [
            t for t in starting if t.task.name == node
        ]
    stuck = [_deepest_unfinished(task) for task in starting if not task.task.finished]
    return stuck or made or starting


def node_in_focus(position: Position, node: str | None = None) -> tuple[str, ...] | None:
    """Return the name of the node in focus, after those of the subgraphs that it is in."""
    if node:
        return *position.path, node
    if tasks := tasks_in_focus(position):
        return *graph_path(tasks[0].checkpoint.ns), tasks[0].task.name
    step = position.history.step(position.checkpoint)
    return next(((*position.path, n) for n in (*step.ran, *step.next) if n != START), None)


def tools_in_focus(position: Position, node: str | None = None) -> Iterator[str]:
    """Yield the tools that the tasks in focus called, as far as their input tells."""
    for task in tasks_in_focus(position, node):
        yield from tools_called(task)


def _deepest_unfinished(task: RecordedTask) -> RecordedTask:
    unfinished = [inner for inner in task.inner() if not inner.task.finished]
    return max(unfinished, key=lambda inner: len(inner.path), default=task)


def departure(start: Position) -> list[tuple[RecordedTask, RecordedTask]]:
    """Return, if a fork begins here, each task as the fork would run it and as it was recorded.

    The first has the fork's state and the second's writes, so that the two can be compared.
    """
    history, at = start
    due = {task.id for task in history.tasks(at) if task.due}
    recorded: list[RecordedTask] = []
    seen = {history.thread}
    with suppress(Refusal):  # An origin can be deleted, or be in another database.
        while (origin := history.origin) and origin.checkpoint == at.id and not recorded:
            if origin.thread in seen:
                break
            seen.add(origin.thread)
            history = History(history.opened_in, origin.thread)
            recorded = tasks_from(history, history.by_id[at.id]) if at.id in history.by_id else []
    return [(RecordedTask(*start, each.task), each) for each in recorded if each.task.id in due]


def tools_called(task: RecordedTask) -> Iterator[str]:
    if task.send_index is None:
        for _, channel in children(opened(task.input())):
            if message := as_message(lookup(channel, (-1,))):
                yield from (call.name for call in message.tool_calls)
    else:
        yield from (call.name for call in tool_calls_of(task.history, task.checkpoint, task.task))


def will_call(position: Position, node: str, tool: str) -> bool:
    """Whether a task of that node, starting here, calls that tool."""
    tasks = (task for task in position.history.tasks(position.checkpoint) if task.name == node)
    return any(tool in tools_called(RecordedTask(*position, task)) for task in tasks if task.due)
