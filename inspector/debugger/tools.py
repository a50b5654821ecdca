"""The tools that a task calls, as far as its input tells."""

from collections.abc import Iterator

from inspector.debugger.position import Position
from inspector.replay.runs.recorded import RecordedTask
from inspector.values import children, lookup, opened
from inspector.values.messages import as_message


def tools_called(task: RecordedTask) -> Iterator[str]:
    sent = opened(task.input())
    if task.send_index is None:
        for _, channel in children(sent):
            if message := as_message(lookup(channel, (-1,))):
                yield from (call.name for call in message.tool_calls)
    else:
        names = (lookup(sent, path) for path in ((0, "name"), ("tool_call", "name"), ("name",)))
        yield from (name for name in names if isinstance(name, str))


def will_call(position: Position, node: str, tool: str) -> bool:
    """Whether a task of that node, starting here, calls that tool."""
    tasks = (task for task in position.history.tasks(position.checkpoint) if task.name == node)
    return any(tool in tools_called(RecordedTask(*position, task)) for task in tasks if task.due)
