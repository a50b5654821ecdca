"""The tools that a task calls, as far as its input tells."""

from collections.abc import Iterator

from inspector.analysis.tool_counts import tool_calls_of
from inspector.debugger.position import Position
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import children, lookup, opened
from inspector.values.messages import as_message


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
