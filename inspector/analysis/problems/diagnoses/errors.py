"""`error`: the tasks that failed at the end of the run."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis, unfinished_head
from inspector.analysis.problems.ends import Failure, one_of_each, told
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.subject import Subject
from inspector.analysis.story.subagents import subagent_name, tool_calls_of
from inspector.history import Checkpoint, History


def _mend(failure: Failure) -> str:
    if failure.task.wrote:
        return (
            "Its router raised, or other code that runs after the node. Mend that, then resume"
            " with the inspector: invoke(None) takes the task for finished, and skips its route."
        )
    if "serializable" in failure.error:
        return "Keep clients, locks and files out of the state: pass them in the run's context."
    return "Mend the node or the value that it read, then resume: finished tasks are not repeated."


def _whose(history: History, failure: Failure) -> str:
    """An agent's nodes are all called `model` and `tools`, which says little."""
    tools = {call.name for call in tool_calls_of(history, failure.checkpoint, failure.task)}
    parts = [f"the tool {tools.pop()}"] if len(tools) == 1 else []
    call = history.call_of(failure.checkpoint)
    if call and (name := subagent_name(history, call)) != call.node:
        parts.append(f"the subagent {name}")
    return f" (in {' of '.join(parts)})" if parts else ""


def _errors(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    by_owner: dict[str, list[Failure]] = {}
    for failure in subject.failures:
        by_owner.setdefault(_whose(subject.history, failure), []).append(failure)
    for whose, failures in by_owner.items():
        yield from _told_once(subject, failures, whose)


def _told_once(subject: Subject, failures: list[Failure], whose: str) -> Iterator[Problem]:
    for failure, words in one_of_each(failures):
        yield subject.problem(
            failure.checkpoint,
            "error",
            "error",
            words + whose,
            _mend(failure),
            nodes=[failure.task.name],
            cause=told(failure) + whose,
        )


DIAGNOSIS = Diagnosis(("error",), "ends", unfinished_head, _errors)
