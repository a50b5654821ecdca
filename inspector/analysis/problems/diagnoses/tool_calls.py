"""`unanswered-tool-call`: a conversation that model providers would reject."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.problems.conversations import as_messages, first_where
from inspector.analysis.problems.model import Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint
from inspector.history.channels import START
from inspector.history.deltas import without_snapshot_wrapper
from inspector.history.wording import counted, located, what_happened
from inspector.values import Path, format_path
from inspector.values.content import field
from inspector.values.messages import Message
from inspector.values.tools import results_in

# Every call and every result has one of these, as msgpack or JSON spells it.
_CALL_OR_RESULT = re.compile(rb'tool_(?:call_id|result|use|calls(?!\x90|": ?\[\]))')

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


def _broken_or_unknown(page: Page) -> list[StoredStep]:
    """Return the ends whose conversations are broken, or cannot be judged from their rows.

    A DeltaChannel needs the history, and a subgraph counts only if it has not returned.
    """
    return [
        end
        for end in page
        if (end.head or (end.writes and end.record.ns))
        and end.may_hold(b"tool_", _CALL_OR_RESULT)
        and (
            end.rebuilds
            or any(
                _faults(name, as_messages(without_snapshot_wrapper(end.record.cell(name).value)))
                for name in end.record.held
            )
        )
    ]


def _broken_conversations(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    reported: set[_Fault] = set()  # A subgraph inherits its parent's conversation.
    for end in subject.ends(subject.history.head):
        for path, messages in subject.conversations(end.checkpoint):
            faults = [fault for fault in _faults(path[-1], messages) if fault not in reported]
            reported.update(faults)
            for sort in _MENDS:
                if alike := [fault for fault in faults if fault.sort == sort]:
                    yield _problem(subject, end.checkpoint, path, alike)


def _faults(channel: str, messages: list[Message]) -> list[_Fault]:
    roles = {message.role for message in messages}
    if len(roles) < 2 and (channel != "messages" or roles == {"tool"}):
        return []  # One party's messages, such as collected results, are no conversation.
    known: set[str | None] = set()
    awaited: dict[str, str] = {}
    passed: dict[str, _Fault] = {}
    unasked = []
    for message in messages:
        results = [result.answers for result in results_in(message) if result.answers]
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


def _other_call_ids(message: Message) -> Iterator[str]:
    """Yield the ids of calls that may have a result, though `tool_calls` does not list them."""
    raw_calls = field(field(message.fields, "additional_kwargs"), "tool_calls")
    places = (field(message.fields, name) for name in ("invalid_tool_calls", "content"))
    for place in (raw_calls, *places):
        for block in place if isinstance(place, list) else ():
            yield str(field(block, "call_id", "id"))


def _problem(subject: Subject, end: Checkpoint, path: Path, faults: list[_Fault]) -> Problem:
    history, first, channel = subject.history, faults[0], format_path(path)

    def is_broken(checkpoint: Checkpoint) -> bool:
        messages = as_messages(history.value_at(checkpoint, path))
        return any(fault.call == first.call for fault in _faults(path[-1], messages))

    start = first_where(history.branch(end), is_broken)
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
    return subject.problem(
        start,
        "unanswered-tool-call",
        "warning",
        f"The conversation in {channel} {what}. It has been so since {cause} at step"
        f" {step.number}.{more if faults[1:] else ''}",
        _MENDS[first.sort],
        nodes=nodes,
        channels=[channel],
        cause=f"The conversation in {channel} {what.replace(f' ({first.call})', '')}.",
    )


DIAGNOSIS = Diagnosis(("unanswered-tool-call",), "ends", _broken_or_unknown, _broken_conversations)
