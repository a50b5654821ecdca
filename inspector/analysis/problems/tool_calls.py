"""`unanswered-tool-call`: a conversation that model providers would reject."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.analysis.problems.model import Problem, listed, problem_at
from inspector.history import Checkpoint, History, Record
from inspector.history.channels import START
from inspector.history.deltas import without_snapshot_wrapper
from inspector.history.wording import counted, located, what_happened
from inspector.values import Cell, Value, opened
from inspector.values.messages import Message, as_message

# Every call and every result has one of these, as msgpack or JSON spells it.
_TOOL_KEYS = (b"tool_call_id", b"tool_result", b"\xa4args", b'"args"', b"function")
_SMALLEST_CONVERSATION = 30

_MENDS = {
    "unanswered": "Model providers reject such a conversation. Put a ToolMessage with that"
    " tool_call_id straight after the call, or remove the call.",
    "late": "Model providers reject such a conversation. Move the result straight after its call.",
    "unasked": "Model providers reject such a conversation. When trimming or summarising, remove"
    " a call and its results together.",
}


class _Fault(NamedTuple):
    sort: str
    """A key of `_MENDS`."""
    call: str
    tool: str


def conversations(history: History, checkpoint: Checkpoint) -> Iterator[tuple[str, list[Message]]]:
    """By channel, those that may involve tools."""
    record = history.record(checkpoint)
    stored = [name for name in record.held if _may_involve_tools(record.cell(name))]
    for channel in (*stored, *record.deltas()):
        value = None if record.hides(channel) else history.value_at(checkpoint, (channel,))
        if messages := _conversation(channel, value):
            yield channel, messages


def holds_broken_conversation(record: Record) -> bool:
    """Of the stored values alone: a DeltaChannel needs the history."""
    cells = ((name, record.cell(name)) for name in record.held)
    return any(
        _faults(_conversation(name, without_snapshot_wrapper(cell.value)))
        for name, cell in cells
        if _may_involve_tools(cell)
    )


def _may_involve_tools(cell: Cell) -> bool:
    if 0 < cell.size < _SMALLEST_CONVERSATION:
        return False
    if not (payload := cell.payload) or payload[0] not in ("msgpack", "json"):
        return True
    return any(map(bytes(payload[1]).__contains__, _TOOL_KEYS))


def _conversation(channel: str, value: Value) -> list[Message]:
    """A list of one party's messages, such as collected tool results, is none."""
    if not isinstance(value, list):
        return []
    messages = []
    for item in value:
        if (message := as_message(item)) is None:
            return []  # With an item unreadable or of another form, nothing can be said.
        messages.append(message)
    is_dialogue = channel == "messages" or len({message.role for message in messages}) > 1
    return messages if is_dialogue else []


def broken_conversations(history: History, ends: Sequence[Checkpoint]) -> Iterator[Problem]:
    reported: set[_Fault] = set()  # A subgraph inherits its parent's conversation.
    for end in ends:
        for channel, messages in conversations(history, end):
            faults = [fault for fault in _faults(messages) if fault not in reported]
            reported.update(faults)
            for sort in _MENDS:
                if alike := [fault for fault in faults if fault.sort == sort]:
                    yield _problem(history, end, channel, alike)


def _faults(messages: list[Message]) -> list[_Fault]:
    known: set[str | None] = set()
    awaited: dict[str, str] = {}
    passed: dict[str, _Fault] = {}
    unasked = []
    for message in messages:
        results = _results(message)
        for id in results:
            if id in awaited:
                del awaited[id]
            elif id in passed:
                passed[id] = passed[id]._replace(sort="late")
            elif id not in known:
                unasked.append(_Fault("unasked", id, message.name or "a tool"))
        if message.role in ("tool", "function") or (results and not awaited):
            continue
        if awaited:
            passed.update((id, _Fault("unanswered", id, tool)) for id, tool in awaited.items())
        awaited = {call.id: call.name for call in message.tool_calls if call.id}
        if message.role == "ai":
            known.update(awaited, _other_call_ids(message))
    return [*passed.values(), *unasked]


def _blocks(value: Value) -> list[dict[str, Value]]:
    value = opened(value)
    if not value or not isinstance(value, list):
        return []
    return [block for block in map(opened, value) if isinstance(block, dict)]


def _results(message: Message) -> list[str]:
    """The calls that it answers. In Anthropic's own format the user's message does that."""
    if message.role == "tool":
        return [message.answers] if message.answers else []
    blocks = _blocks(message.fields.get("content")) if message.role == "human" else ()
    return [str(block.get("tool_use_id")) for block in blocks if block.get("type") == "tool_result"]


def _other_call_ids(message: Message) -> Iterator[str]:
    """Calls that may have a result although LangChain does not list them in `tool_calls`."""
    fields = message.fields
    extra = opened(fields.get("additional_kwargs"))
    raw_calls = extra.get("tool_calls") if isinstance(extra, dict) else None
    for place in (fields.get("invalid_tool_calls"), fields.get("content"), raw_calls):
        for block in _blocks(place):
            yield str(block.get("call_id") or block.get("id"))


def _problem(history: History, end: Checkpoint, channel: str, faults: list[_Fault]) -> Problem:
    first = faults[0]

    def is_broken(checkpoint: Checkpoint) -> bool:
        messages = _conversation(channel, history.value_at(checkpoint, (channel,)))
        return any(fault.call == first.call for fault in _faults(messages))

    line = history.branch(end)
    start = line[bisect_left(line, True, hi=len(line) - 1, key=is_broken)]
    step = history.step(start)
    nodes = [node for node in dict.fromkeys(step.ran) if node != START]
    cause = listed([located(start, node) for node in nodes]) or (
        "the input" if step.ran else what_happened(step)
    )
    what = {
        "unanswered": f"goes on past a call of {first.tool} ({first.call}) that has no result",
        "late": f"has other messages between a call of {first.tool} ({first.call}) and its result",
        "unasked": f"holds a result of {first.tool} ({first.call}) with no call before it",
    }[first.sort]
    more = f" There {'is' if len(faults) == 2 else 'are'} {counted(len(faults) - 1, 'other')}."
    return problem_at(
        history,
        start,
        "unanswered-tool-call",
        "warning",
        f"The conversation in {channel} {what}. It has been so since {cause} at step"
        f" {step.number}.{more if faults[1:] else ''}",
        _MENDS[first.sort],
        nodes=nodes,
        channels=[channel],
    )
