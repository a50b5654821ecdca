"""`duplicated-items`: a subgraph hands back a number or a text that its caller then adds again."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Call, Checkpoint, History, Task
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
    history: History, call: Call, caller: Checkpoint, result: Checkpoint
) -> Iterator[tuple[str, Value]]:
    """Each channel that the subgraph only added to, and whose whole value was then added."""
    makers = history.makers(result)
    own = [task for task in makers if task.name == call.node and call.task in ("", task.id)]
    given = history.value_at(call.checkpoints[0], (START,))
    for channel, before in given.items() if isinstance(given, dict) else ():
        if type(before) not in _ADDABLE or not before or not (returned := _written(own, channel)):
            continue
        after = history.value_at(result, (channel,))
        held = history.value_at(caller, (channel,))
        if held == before and _adds_up(before, _written(makers, channel), after):
            inner = [t for c in call.checkpoints for t in history.makers(c) if t.name != START]
            if _adds_up(before, _written(inner, channel), returned[0]):
                yield channel, before


def _counted_twice(subject: Subject, inputs: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    told = set()
    for start in inputs:
        call, caller = history.call_of(start), history.caller(start)
        if not call or not caller or not (results := history.children(caller)):
            continue
        place = located(caller, call.node)
        for channel, before in _added_again(history, call, caller, results[-1]):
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
                nodes=[call.node],
                channels=[channel],
                cause=f"{place} returned all of {channel} to a reducer that adds.",
            )


DIAGNOSIS = Diagnosis(("duplicated-items",), "steps", _subgraph_inputs, _counted_twice)
