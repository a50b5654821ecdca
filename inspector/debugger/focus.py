"""Which tasks the user means by "this step"."""

from collections.abc import Iterator

from inspector.debugger.position import Position
from inspector.debugger.stepping import previous
from inspector.debugger.tools import tools_called
from inspector.history import graph_path
from inspector.history.channels import START
from inspector.replay.tasks.recorded import RecordedTask, tasks_from


def tasks_in_focus(position: Position, node: str | None = None) -> list[RecordedTask]:
    """Those that failed or wait here, at their deepest; else those that made this checkpoint."""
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
    """A node's name, after those of the subgraphs that it is in."""
    if node:
        return *position.path, node
    if tasks := tasks_in_focus(position):
        return *graph_path(tasks[0].checkpoint.ns), tasks[0].task.name
    step = position.history.step(position.checkpoint)
    return next(((*position.path, n) for n in (*step.ran, *step.next) if n != START), None)


def tools_in_focus(position: Position, node: str | None = None) -> Iterator[str]:
    """The tools that the tasks in focus called, as far as their input tells."""
    for task in tasks_in_focus(position, node):
        yield from tools_called(task)


def _deepest_unfinished(task: RecordedTask) -> RecordedTask:
    unfinished = [inner for inner in task.inner() if not inner.task.finished]
    return max(unfinished, key=lambda inner: len(inner.path), default=task)
