"""`unanswered-tool-call`: a conversation that model providers would reject."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.problems.conversations import as_messages, first_where
from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, Record
from inspector.history.channels import START
from inspector.history.deltas import without_snapshot_wrapper
from inspector.history.wording import counted, located, what_happened
from inspector.values import Path, format_path
from inspector.values.content import field
from inspector.values.messages import Message
from inspector.values.tools import results_in

# Every call and every result has one of these, as msgpack or JSON spells it.
_CALL_OR_RESULT = re.compile(rb'tool_(?:call_id|result|use|calls(?!\x90|": ?\[\]))')

_SORTS = {
    "unanswered": (
        "goes on past a call of {} that has no result",
        "Put a ToolMessage with that tool_call_id straight after the call, or remove the call.",
    ),
    "left out": (
        "goes on past a call of {} that has no result, though one beside it has",
        "Each call needs a ToolMessage. A handoff's Command drops those of the calls beside it:"
        " then bind the tools with parallel_tool_calls=False.",
    ),
    "reused": (
        "goes on past a call of {} that has no result, and the id of an earlier call",
        "A tool node may take it for answered. Give each call an id of its own.",
    ),
    "late": (
        "has other messages between a call of {} and its result",
        "Move the result straight after its call.",
    ),
    "twice": (
        "holds a second result of {}",
        "The tool ran for a call that had its answer, such as a rejection. Run only the others.",
    ),
    "unasked": (
        "holds a result of {} with no call before it",
        "When trimming, summarising or replacing messages, remove a call and its results together.",
    ),
}


class _Fault(NamedTuple):
    sort: str
    """A key of `_SORTS`."""
    call: str
    tool: str


def _broken_or_unknown(page: Page) -> list[StoredStep]:
    """Return the open ends whose conversations are broken, or need the history to be rebuilt."""
    open_ends = (end for end in page if end.head or (end.writes and end.record.ns))
    with_calls = (end for end in open_ends if end.may_hold(b"tool_", _CALL_OR_RESULT))
    return [end for end in with_calls if end.rebuilds or _has_faults(end.record)]


def _has_faults(record: Record) -> bool:
    values = ((name, without_snapshot_wrapper(record.cell(name).value)) for name in record.held)
    return any(_faults(name, as_messages(value)) for name, value in values)


def _broken_conversations(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    reported: set[_Fault] = set()  # A subgraph inherits its parent's conversation.
    for end in subject.ends(subject.history.head):
        for path, messages in subject.conversations(end.checkpoint):
            faults = [fault for fault in _faults(path[-1], messages) if fault not in reported]
            reported.update(faults)
            for sort in _SORTS:
                if alike := [fault for fault in faults if fault.sort == sort]:
                    yield _problem(subject, end.checkpoint, path, alike)


def _faults(channel: str, messages: list[Message]) -> list[_Fault]:
    roles = {message.role for message in messages}
    if len(roles) < 2 and (channel != "messages" or roles == {"tool"}):
        return []  # One party's messages, such as collected results, are no conversation.
    known: set[str | None] = set()
    awaited: dict[str, str] = {}
    passed: dict[str, _Fault] = {}
    odd, answered, fresh, calls = [], set[str](), set[str](), 0
    for message in messages:
        results = [result.answers for result in results_in(message) if result.answers]
        for id in results:
            if id in awaited:
                del awaited[id]
                fresh.add(id)
            elif id in passed:
                passed[id] = passed[id]._replace(sort="late")
            elif id not in known or (id in fresh and len(fresh) == calls):
                sort = "twice" if id in fresh else "unasked"
                odd.append(_Fault(sort, id, message.name or "a tool"))
        if message.role in ("tool", "function") or (results and not awaited):
            continue
        for id, tool in awaited.items():
            sort = "reused" if id in answered else "left out" if fresh else "unanswered"
            passed[id] = _Fault(sort, id, tool)
        answered |= fresh
        fresh, calls = set(), len(made := message.tool_calls)
        awaited = {call.id: call.name for call in made if call.id}
        if message.role == "ai":
            known.update(awaited, _other_call_ids(message))
    return [*passed.values(), *odd]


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
        # A handoff drops the result, and whoever speaks next is not to blame.
        messages += [Message("human", {})] * (first.sort == "left out")
        return any(fault.call == first.call for fault in _faults(path[-1], messages))

    start = first_where(history.branch(end), is_broken)
    step = history.step(start)
    nodes = [node for node in dict.fromkeys(step.ran) if node != START]
    client = "the input" if step.ran else what_happened(step)
    cause = listed([located(start, node) for node in nodes]) or client
    what, mend = _SORTS[first.sort]
    more = f" There {'is' if len(faults) == 2 else 'are'} {counted(len(faults) - 1, 'other')}."
    said = f"The conversation in {channel} {what.format(f'{first.tool} ({first.call})')}"
    detail = f". It has been so since {cause} at step {step.number}.{more if faults[1:] else ''}"
    mend = f"Model providers reject such a conversation. {mend}"
    general = f"The conversation in {channel} {what.format(first.tool)}."
    found = Finding("unanswered-tool-call", "warning", said, mend, detail, general)
    return subject.report(start, found, nodes, channel)


DIAGNOSIS = Diagnosis(("unanswered-tool-call",), "ends", _broken_or_unknown, _broken_conversations)
