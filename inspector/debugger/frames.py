"""A place in a recording as a call stack: the tasks that are next, and those that called them."""

from typing import TYPE_CHECKING, NamedTuple

from inspector.analysis.shape import is_hook
from inspector.debugger.position import Position
from inspector.debugger.source import SourceLine, agents_on_the_way
from inspector.history import Call, Checkpoint, History, Task
from inspector.history.channels import START
from inspector.history.status import failed_tasks, waiting_tasks

if TYPE_CHECKING:
    from inspector.replay import GraphInfo, RecordedTask


class TaskFrame(NamedTuple):
    position: Position
    task: Task | None
    """One that starts there. None at the end of a run."""

    @property
    def recorded(self) -> "RecordedTask | None":
        from inspector.replay import RecordedTask

        is_node = self.task and self.task.name != START
        return RecordedTask(*self.position, self.task) if self.task and is_node else None

    @property
    def tools(self) -> list[str]:
        """The tools that its task calls, if that is an agent's node of tools."""
        if not (self.task and "tool" in self.task.name.lower()) or is_hook(self.task.name):
            return []
        from inspector.debugger.focus import tools_called

        return list(tools_called(task)) if (task := self.recorded) else []

    @property
    def calls(self) -> list[Call]:
        """The subgraph runs that its task made."""
        history, at = self.position
        if not (self.task and (calls := history.calls(at))):
            return []
        from inspector.replay.forks.selection import made_call

        return [call for call in calls if made_call(self.task, call)]


def next_frames(position: Position) -> list[TaskFrame]:
    """Return a frame for each task that starts here, those that ask or failed first. Never none."""
    tasks = position.history.tasks(position.checkpoint)
    stuck = [*waiting_tasks(tasks), *failed_tasks(tasks)]
    due = dict.fromkeys(task for task in (*stuck, *tasks) if task.due)
    return [TaskFrame(position, task) for task in due] or [TaskFrame(position, None)]


def caller_frames(position: Position) -> list[TaskFrame]:
    """Return the frames of the tasks that called this subgraph, the innermost first."""
    history, at = position
    stack, frames = history.stack(at), []
    for inner, outer in zip(stack[:0:-1], stack[-2::-1], strict=True):
        call = history.call_of(inner)
        frames.append(TaskFrame(position.to(outer), history.calling_task(call) if call else None))
    return frames


def deepest_stop(history: History, end: Checkpoint) -> Checkpoint:
    """Return the checkpoint, at any depth, at which a branch's error or question began."""
    stuck = ("error", "interrupted")
    while not history.children(end) and history.status(end).name in stuck:
        ends = [call.checkpoints[-1] for call in next_frames(Position(history, end))[0].calls]
        if not ends or history.status(ends[-1]).name not in stuck:
            break
        end = ends[-1]
    return end


def place_of(graph: "GraphInfo | None", frame: TaskFrame) -> SourceLine | None:
    """Return the user's line for a frame's node, or for the tool that it calls."""
    if not (graph and (task := frame.recorded)):
        return None
    node = graph.shape.node_at(task.path, agents_on_the_way(frame.position))
    if node and node.tools:
        from inspector.debugger.focus import tools_called

        if tool := next((name for name in tools_called(task) if name in node.tools), None):
            return SourceLine(*node.tools[tool])
    return SourceLine(node.file, node.line or 1) if node and node.file and node.users else None
