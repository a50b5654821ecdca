"""Steps whose tasks all finished, but whose writes LangGraph could not apply.

It raises, and records no error. Parallel writers give a `write-conflict`, and a write that its
reducer cannot take gives an `error`. Reducers are not stored, so the values have to tell which.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.problems.ends import End, calls_of
from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import NULL_TASK, Checkpoint, History, Task, graph_path
from inspector.history.channels import CONTROL_WRITES, END, RETURN, START
from inspector.history.deltas import overwritten_with
from inspector.history.outcomes import applied_early
from inspector.history.wording import located
from inspector.values import MISSING, Unreadable, Value, preview, same
from inspector.values.messages import REMOVE_ALL, messages_in

# How many earlier steps are searched for signs of a reducer.
_WITNESSES = 200
_NAMED_CONFLICT = re.compile(
    r"At key '(.+?)': Can receive only one|for channel \W+(\w+).*one value"
)
_NO_RECORD = "A reducer that raises leaves no error on record."


class _UnappliedWrite(NamedTuple):
    task: Task
    value: Value


_Written = dict[str, list[_UnappliedWrite]]


def _ends_with_writes(page: Page) -> list[StoredStep]:
    return [end for end in page if any(w.channel not in CONTROL_WRITES for w in end.writes)]


def _unapplied_steps(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in (end for stop in subject.stops(leads) for end in subject.ends(stop)):
        if history.unapplied(end.checkpoint):
            written: _Written = defaultdict(list)
            taken = applied_early(history.record(end.checkpoint), end.tasks)
            for task in end.tasks:
                own = {w.channel: w.cell.value for w in task.writes if not w.internal}
                for channel in own.keys() - {RETURN} if task.id != NULL_TASK else ():
                    written[channel].append(_UnappliedWrite(task, own[channel]))
            if written and END not in written:
                rest = {c: written[c] for c in sorted(written) if c not in taken}
                yield from _causes(subject, end, rest or written)


def _causes(subject: Subject, end: End, written: _Written) -> Iterator[Problem]:
    """Yield the likely causes of an unapplied step, from the surest sign to the weakest."""
    history, at = subject.history, end.checkpoint
    shared = {channel: writes for channel, writes in written.items() if len(writes) > 1}
    named = _NAMED_CONFLICT.search(end.raised or "")
    resets = {c: [overwritten_with(w.value) is not MISSING for w in shared[c]] for c in shared}
    sure = [c for c in shared if sum(resets[c]) > 1 or (named and c in named.groups())]
    reduced = _seen_reducing(history, at, set(written))
    misfits = {
        channel: found
        for channel, writes in written.items()
        if (found := _misfit(history.value_at(at, (channel,)), writes))
    }
    # A value of another type is no fault in a channel that has no reducer.
    merging = {c for c, writes in shared.items() if any(_is_mergeable(w.value) for w in writes)}
    refused = [channel for channel in misfits if channel in reduced | merging]
    unproven = [c for c in shared if c not in reduced and c not in refused]
    single_values = [c for c in unproven if not all(_is_mergeable(w.value) for w in shared[c])]
    if conflicting := sure or single_values or ([] if refused else unproven):
        yield _conflict(subject, at, shared, conflicting, sure=bool(sure))
    for channel in refused if conflicting else refused or misfits:
        task, what, mend = misfits[channel]
        if channel in shared and channel not in reduced:
            mend += f" If {channel} has no reducer, its parallel writers need one."
        said = f"{_writer(at, task)} {what} {channel}, and the step never completed"
        cause = f"The reducer of {channel} refused what {_writer(at, task)} wrote."
        refusal = Finding("error", "error", said, f"{_NO_RECORD} {mend}", cause=cause)
        yield subject.report(at, refusal, [task.name], channel, fades=True)
    if not conflicting and not misfits:
        channels = [channel for channel in written if channel in reduced] or list(written)
        tasks = [write.task for channel in channels for write in written[channel]]
        who = listed(list(dict.fromkeys(_writer(at, task) for task in tasks)))
        said = f"{who} wrote {listed(channels)}, and the step never completed: a reducer raised,"
        said += " its result could not be stored, or the process was killed just then"
        mend = "Resume to see it, then mend the reducer or the value that it was given."
        unknown = Finding("error", "error", said, f"{_NO_RECORD} {mend}")
        yield subject.report(at, unknown, [task.name for task in tasks], *channels, fades=True)


def _shape(value: Value) -> str | None:
    plain = {dict: "dict", int: "number", float: "number", str: "string"}
    return "list" if isinstance(value, list) else plain.get(type(value))


def _misfit(held: Value, writes: list[_UnappliedWrite]) -> tuple[Task, str, str] | None:
    """Return the task, what it did and the mend, for a write that the usual reducers refuse."""
    present = {message.id for message in messages_in(held)}
    messages = [(task, message) for task, value in writes for message in messages_in(value)]
    removable = present | {REMOVE_ALL} | {m.id for _, m in messages if m.role != "remove"}
    for task, message in messages:
        if message.role == "remove" and message.id not in removable:
            what = f"removed the message {message.id!r}, which is not in"
            return task, what, "Remove only messages that are still there."
    readable = (write for write in writes if not isinstance(write.value, Unreadable))
    plain = [write for write in readable if overwritten_with(write.value) is MISSING]
    shapes = [_shape(value) for value in (held, *(write.value for write in plain))]
    wanted = shapes[0] or next((shape for shape in ("list", "dict") if shape in shapes), None)
    odd = [write for write in plain if _shape(write.value) != wanted]
    if present or messages:  # Their reducer takes one message as well, or a text.
        odd = [write for write in odd if not (_shape(write.value) or _is_mergeable(write.value))]
    # Several that all differ from the value suggest that there is no reducer at all.
    if not wanted or not odd or len(odd) == len(writes) > 1:
        return None
    mend = "a list of the new items" if wanted == "list" else f"a {wanted}"
    what = f"wrote {preview(odd[0].value, 60)} to the {wanted}"
    return odd[0].task, what, f"Return {mend}, or leave the key out when there is nothing to add."


def _writer(at: Checkpoint, task: Task) -> str:
    return located(at, "the input" if task.name == START else task.name)


def _conflict(
    subject: Subject, at: Checkpoint, shared: _Written, channels: list[str], *, sure: bool
) -> Problem:
    history = subject.history
    writes = [(channel, write) for channel in channels for write in shared[channel]]
    nodes = list(dict.fromkeys(write.task.name for _, write in writes))
    who = listed([located(at, node) for node in nodes])
    if len(nodes) == 1:
        who = f"{len(shared[channels[0]]):,} tasks of {who}"
    names = listed(channels)
    echoes = [(c, w.task) for c, w in writes if same(w.value, history.value_at(at, (c,)))]
    echoing = listed(list(dict.fromkeys(task.name for _, task in echoes)))
    # Leaving out what is unchanged mends a channel only if at most one writer is left.
    echoed = [c for c in channels if len(shared[c]) - sum(name == c for name, _ in echoes) < 2]
    contested = listed([channel for channel in channels if channel not in echoed])
    if any(overwritten_with(write.value) is not MISSING for _, write in writes):
        mend = "A channel takes one Overwrite in a step. Let only one node send it."
    else:
        mend = f"{echoing} only handed back {listed(echoed)} unchanged" if echoed else ""
        if echoed and any(calls_of(history, at, task) for _, task in echoes):
            mend += ", since a subgraph returns its whole state. Give it an output_schema without"
            mend += f" {listed(echoed)}."
        elif echoed:
            mend += ". Return just the keys that change."
        if contested:
            mend += " A channel takes one value in a step, unless it has a reducer. Let only one"
            mend += f" node write {contested}, or have each write a list to a reducer, as in"
            mend = f"{mend} Annotated[list, operator.add].".lstrip()
        if not sure:
            mend += f" If {names} has a reducer already, that reducer raised on these values."
    said = f"{who} wrote {names} in the same step, and the step never completed"
    found = Finding("write-conflict", "error", said, mend)
    return subject.report(at, found, nodes, *channels, fades=True)


def _is_mergeable(value: Value) -> bool:
    return isinstance(value, list) or type(value) is dict or any(messages_in(value))


def _seen_reducing(history: History, end: Checkpoint, channels: set[str]) -> set[str]:
    """Return the channels that once took two writes in a step, or came out unlike their write."""
    reduced = channels & set(history.deltas(end))
    path = graph_path(end.ns)
    line = [c for c in history.checkpoints if graph_path(c.ns) == path][-_WITNESSES:]
    for checkpoint in history.walk(line, writes=True):
        record = history.record(checkpoint)
        tasks = [] if history.edits(checkpoint) else history.makers(checkpoint)
        for name in (channels - reduced) & record.held.keys():
            values = [w.cell.value for t in tasks if t.due for w in t.writes if w.channel == name]
            pair = [*values[:1], record.cell(name).value]
            readable = values and not any(isinstance(value, Unreadable) for value in pair)
            if values[1:] or (readable and not same(*pair)):
                reduced.add(name)
    return reduced


DIAGNOSIS = Diagnosis(("error", "write-conflict"), "ends", _ends_with_writes, _unapplied_steps)
