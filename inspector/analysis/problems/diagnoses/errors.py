"""`error`: the tasks that failed at the end of the run."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis, unfinished_head
from inspector.analysis.problems.ends import Failure, one_of_each, told
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint


def _mend(failure: Failure) -> str:
    if failure.task.wrote:
        return (
            "Its router raised, or other code that runs after the node. Mend that, then resume"
            " with the inspector: invoke(None) takes the task for finished, and skips its route."
        )
    if "serializable" in failure.error:
        return "Keep clients, locks and files out of the state: pass them in the run's context."
    return "Mend the node or the value that it read, then resume: finished tasks are not repeated."


def _errors(subject: Subject, _: list[Checkpoint]) -> Iterator[Problem]:
    for failure, words in one_of_each(subject.failures):
        yield subject.problem(
            failure.checkpoint,
            "error",
            "error",
            words,
            _mend(failure),
            nodes=[failure.task.name],
            cause=told(failure),
        )


DIAGNOSIS = Diagnosis(("error",), "ends", unfinished_head, _errors)
