"""A subgraph's run as a subagent: its name, its task, how it stands and what it cost."""

from typing import Any, NamedTuple

from inspector.analysis.tool_counts import tool_calls_of
from inspector.history import Call, Checkpoint, History, Status
from inspector.history.times import seconds_between
from inspector.history.titles import opening_of
from inspector.values import one_line, opened, printable
from inspector.values.content import text_field
from inspector.values.messages import ToolCall

_NAME_ARGUMENTS = ("subagent_type", "agent_name", "agent", "subagent")
_AGENT_NAME = "lc_agent_name"
_TASK_WIDTH = 200


class Subagent(NamedTuple):
    call: Call
    name: str
    """Printable, as `task` is. A plain subgraph has its node's name."""
    task: str
    """What it was asked, or its input in short."""
    tool: ToolCall | None
    """The tool call that started it."""
    status: Status
    seconds: float | None
    """From its first checkpoint to its last; None if it stored only one."""
    tokens: int


def subagent(history: History, call: Call) -> Subagent:
    from inspector.analysis.costs import call_tokens  # Most threads have no subagent.

    first, last = call.checkpoints[0], call.checkpoints[-1]
    asked = opening_of(history, call.checkpoints)
    tool = _tool_call(history, call, asked)
    times = history.record(first).time, history.record(last).time
    return Subagent(
        call,
        printable(_name(history, call, tool)),
        one_line(asked, _TASK_WIDTH),
        tool,
        history.status(last),
        seconds_between(*times) if first != last else None,
        call_tokens(history, call),
    )


def subagent_name(history: History, call: Call) -> str:
    tool = _tool_call(history, call, opening_of(history, call.checkpoints))
    return printable(_name(history, call, tool))


def calls_that_made(history: History, checkpoint: Checkpoint) -> list[Call]:
    """Return the subgraph runs of the step that led to a checkpoint."""
    parent = history.parent(checkpoint) if history.all_calls else None
    calls = history.calls(parent) if parent else []
    if not calls or history.record(checkpoint).source != "loop":
        return []
    return [call for call in calls if call.checkpoints[0].id < checkpoint.id]


def subagent_document(found: Subagent) -> dict[str, Any]:
    return {
        "name": found.name,
        "task": found.task,
        "status": found.status.name,
        "error": found.status.error,
        "seconds": found.seconds,
        "tokens": found.tokens,
    }


def _name(history: History, call: Call, tool: ToolCall | None) -> str:
    for key in _NAME_ARGUMENTS:
        if tool and (name := text_field(tool.args, key)):
            return name
    # An agent with no name of its own inherits its caller's in the metadata.
    own = history.record(call.checkpoints[0]).metadata.get(_AGENT_NAME)
    start = history.by_id.get(call.caller or "")
    if isinstance(own, str) and not (
        start and history.record(start).metadata.get(_AGENT_NAME) == own
    ):
        return own
    return tool.name if tool else call.node


def _tool_call(history: History, call: Call, asked: str) -> ToolCall | None:
    """Return the one that its task was sent, or else the one whose argument it was asked."""
    task, start = history.calling_task(call), history.by_id.get(call.caller or "")
    candidates = list(tool_calls_of(history, start, task)) if task and start else []
    if len(candidates) == 1:
        return candidates[0]
    for candidate in candidates:
        if isinstance(args := opened(candidate.args), dict) and any(
            isinstance(value, str) and value.strip() == asked for value in args.values()
        ):
            return candidate
    return None
