"""`duplicated-items`: a subgraph hands back a number or a text that its caller then adds again."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, History, Task
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.values import Value, preview

_ADDABLE = (int, float, str)


def _subgraph_inputs(page: Page) -> list[Stored]:
    """Those with something to add up."""
    return [
        step
        for step in page
        if step.record.ns
        and START in step.record.held
        and isinstance(given := step.record.cell(START).value, dict)
        and any(type(value) in _ADDABLE and value for value in given.values())
    ]


def _written(tasks: list[Task], channel: str) -> list[Value]:
    return [w.cell.value for task in tasks for w in task.writes if w.channel == channel]


def _adds_up(start: Value, parts: list[Value], total: Value) -> bool:
    if isinstance(start, str):
        texts = all(isinstance(part, str) for part in (*parts, total))
        return texts and total.startswith(start) and len(total) == len(start + "".join(parts))
    numbers = all(type(part) in (int, float) for part in (*parts, total))
    return numbers and bool(abs(sum(parts, start) - total) <= 1e-9 * abs(total))


def _added_again(
    history: History, caller: Checkpoint, result: Checkpoint
) -> Iterator[tuple[str, str, Value]]:
    """The node, channel and value where a subgraph only added, and its whole sum was added."""
    makers = history.makers(result)
    for channel, cell in history.cells(caller).items():
        written = _written(makers, channel)
        if not written or type(before := cell.value) not in _ADDABLE or not before:
            continue
        if not _adds_up(before, written, history.value_at(result, (channel,))):
            continue
        for call in history.calls(caller):
            task = history.calling_task(call)
            given = history.value_at(call.checkpoints[0], (START, channel))
            if task and given == before and (returned := _written([task], channel)):
                inner = [t for c in call.checkpoints for t in history.makers(c) if t.name != START]
                if _adds_up(before, _written(inner, channel), returned[0]):
                    yield call.node, channel, before


def _counted_twice(subject: Subject, inputs: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    told = set()
    for caller in dict.fromkeys(map(history.caller, inputs)):
        if not caller or not (results := history.children(caller)):
            continue
        for node, channel, before in _added_again(history, caller, results[-1]):
            place = located(caller, node)
            if (place, channel) in told:
                continue
            told.add((place, channel))
            yield subject.problem(
                results[-1],
                "duplicated-items",
                "warning",
                f"{place} returned all of {channel} to a reducer that adds, so the"
                f" {preview(before, 40)} that it was given counts twice in"
                f" {preview(history.value_at(results[-1], (channel,)), 40)}.",
                f"A subgraph returns its whole state. Give it an input_schema without {channel},"
                " so that it starts from nothing, or call it from a node that returns only the"
                " difference.",
                nodes=[node],
                channels=[channel],
                cause=f"{place} returned all of {channel} to a reducer that adds.",
            )


DIAGNOSIS = Diagnosis(("duplicated-items",), "steps", _subgraph_inputs, _counted_twice)
