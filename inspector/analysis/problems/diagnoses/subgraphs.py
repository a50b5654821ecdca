"""Each subgraph's result beside what reached its caller: nothing at all, or some of it twice."""

from collections.abc import Iterator

from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.analysis.story.subagents import subagent_name
from inspector.history import Call, Checkpoint, History, Task
from inspector.history.channels import SENDS, START
from inspector.history.wording import located
from inspector.values import Value, preview, same
from inspector.values.messages import messages_in


def _that_returned(ends: Page) -> list[StoredStep]:
    return [end for end in ends if end.record.ns and not end.writes and not end.head]


def _written(tasks: list[Task], channel: str) -> list[Value]:
    return [w.cell.value for task in tasks for w in task.writes if w.channel == channel]


def _says_something(value: Value) -> bool:
    if messages := list(messages_in(value)):
        return any(message.text.strip() or message.artifact for message in messages)
    return value not in (None, "", [], {})


def _lost(subject: Subject, call: Call, start: Checkpoint, caller: Task) -> Iterator[Problem]:
    history, end = subject.history, call.checkpoints[-1]
    if not call.task:
        return  # A subgraph that keeps its state between calls has a use for it.
    returned = [write for write in caller.writes if not write.internal]
    results = [m for write in returned for m in messages_in(write.cell.value) if m.role == "tool"]
    if any(write.channel == SENDS for write in caller.writes) or any(
        _says_something(value := write.cell.value)
        and not same(value, history.value_at(call.checkpoints[0], (START, write.channel)))
        for write in returned
        if not results or any(messages_in(write.cell.value))
    ):
        return
    steps = (history.step(at) for at in call.checkpoints)
    changed = dict.fromkeys(name for step in steps if step.ran != [START] for name in step.changed)
    if made := [name for name in changed if _says_something(history.value_at(end, (name,)))]:
        name = subagent_name(history, call)
        what = "its caller got an empty result" if results else "none of it reached its caller"
        yield subject.problem(
            end,
            "lost-result",
            "warning" if results else "info",
            f"{located(start, name)} wrote {listed(made)}, and {what}.",
            "A subagent hands back the text of its last reply. Have it end on one, not on a"
            " tool's result."
            if results
            else "A subgraph hands back only the keys that its caller's state has too. Add the key"
            " there, or have the node that calls it return the value.",
            nodes=[caller.name],
            channels=made,
            fades=True,
        )


def _adds_up(start: Value, parts: list[Value], total: Value) -> bool:
    if isinstance(start, str):
        texts = all(isinstance(part, str) for part in (*parts, total))
        return texts and total.startswith(start) and len(total) == len(start + "".join(parts))
    numbers = all(type(part) in (int, float) for part in (start, *parts, total))
    return numbers and bool(abs(sum(parts, start) - total) <= 1e-9 * abs(total))


def _added_again(history: History, call: Call, start: Checkpoint, caller: Task) -> Iterator[str]:
    """Yield each number or text to which a subgraph only added, and whose sum was added again."""
    for result in history.children(start)[-1:]:
        for channel, cell, _ in caller.writes:
            before, total = (history.value_at(at, (channel,)) for at in (start, result))
            is_sum = before and type(before) in (int, float, str)
            if is_sum and _adds_up(before, _written(history.makers(result), channel), total):
                given = history.value_at(call.checkpoints[0], (START, channel))
                inner = [t for c in call.checkpoints for t in history.makers(c) if t.name != START]
                if given == before and _adds_up(before, _written(inner, channel), cell.value):
                    yield channel


def _results(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in ends:
        call, start = history.call_of(end), history.caller(end)
        caller = call and history.calling_task(call)
        if (
            not (call and start and caller and caller.finished)
            or history.status(end).name != "done"
        ):
            continue
        if not any(task.handed_off for task in history.tasks(end)):
            yield from _lost(subject, call, start, caller)
        for channel in _added_again(history, call, start, caller):
            said = f"{located(start, call.node)} returned all of {channel} to a reducer that adds"
            result = history.children(start)[-1]
            before, total = (preview(history.value_at(c, (channel,)), 40) for c in (start, result))
            mend = f"A subgraph returns its whole state. Give it an input_schema without {channel},"
            mend += " so that it starts from nothing, or call it from a node that returns only the"
            detail = f", so the {before} that it was given counts twice in {total}."
            found = Finding("duplicated-items", "warning", said, f"{mend} difference.", detail)
            yield subject.report(result, found, [call.node], channel)


DIAGNOSIS = Diagnosis(("duplicated-items", "lost-result"), "ends", _that_returned, _results)
