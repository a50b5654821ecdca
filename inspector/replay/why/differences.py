"""Without a model: the values in which a bad run differs from a good one, tried in memory."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from inspector.analysis.expressions.expression import ExpressionError
from inspector.analysis.why.explanation import Fragment
from inspector.analysis.why.searching import Sample
from inspector.analysis.why.symptom import Symptom
from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History, turn_at, turns
from inspector.history.channels import ERROR, START
from inspector.replay.experiments import run_attempts
from inspector.replay.job import Assignment, Attempt, Job, Start, Steps
from inspector.replay.results import Outcome
from inspector.replay.runners.runner import Runner
from inspector.replay.tasks.verifying import GOTO
from inspector.replay.why.culprit import Culprit
from inspector.replay.why.spending import Spending
from inspector.values import (
    MAX_DEPTH,
    MISSING,
    Path,
    Secret,
    Value,
    format_path,
    opened,
    preview,
    same,
    to_json,
)
from inspector.values.messages import as_message

_LONGEST_VALUE = 200


class Difference(NamedTuple):
    path: Path
    bad: Value
    good: Value


class Contrast(NamedTuple):
    """A checkpoint of the bad run, and how the good run differs at the same point."""

    history: History
    at: Checkpoint
    steps: int
    """How many steps lead from there to the wrong result."""
    differences: list[Difference]

    def fragment(self, index: int) -> Fragment:
        path, bad, good = self.differences[index]
        makers = self.history.makers(self.at)
        wrote = [t.name for t in makers if any(write.channel == path[0] for write in t.writes)]
        node = next((name for name in wrote if name != START), None)
        return Fragment(
            checkpoint=self.at.id,
            step=self.history.record(self.at).step,
            ns=self.at.ns,
            node=node,
            kind="state",
            path=format_path(path),
            span=None,
            text=format_path(path),
            written_by=node or ("user" if wrote else "code"),
            value=_shown(bad),
            good=_shown(good),
        )


def _shown(value: Value) -> str:
    return "nothing" if value is MISSING else preview(value, _LONGEST_VALUE)


def contrasts(culprit: Culprit, good: History) -> Iterator[Contrast]:
    """Yield the points at which to compare: the turn's input, and then each later step."""
    history = culprit.task.history
    last = history.stack(culprit.task.checkpoint)[0]
    line = [at for at in turn_at(history, last).checkpoints if at.id <= last.id]
    others = [(at, good.step(at).next) for at in turns(good)[-1].checkpoints]
    for index, at in enumerate(line):
        upcoming = history.step(at).next
        twin = next((pair for pair in others if pair[1] == upcoming), None)
        if twin and START not in upcoming:
            others.remove(twin)
            found = list(_differences(history.values(at), good.values(twin[0]), ()))
            yield Contrast(history, at, len(line) - index, found)


def _differences(bad: Value, good: Value, path: Path) -> Iterator[Difference]:
    bad, good = opened(bad), opened(good)
    if (one := as_message(bad)) and (other := as_message(good)) and one.role == other.role:
        # Ids and counts of tokens differ in every run.
        bad, good = ({"content": message.fields.get("content")} for message in (one, other))
    if len(path) < MAX_DEPTH and isinstance(bad, dict) and type(bad) is type(good):
        for key in {**bad, **good}:
            yield from _differences(bad.get(key, MISSING), good.get(key, MISSING), (*path, key))
    elif len(path) < MAX_DEPTH and isinstance(bad, list) and isinstance(good, list):
        for index, pair in enumerate(zip(bad, good, strict=False)):
            yield from _differences(*pair, (*path, index))
        if len(bad) < len(good):  # Nothing can be set past the end of a list, so the list is.
            yield Difference(path, bad, good)
        # Last first, so that removing one leaves the others where they are.
        for index in reversed(range(len(good), len(bad))):
            yield Difference((*path, index), opened(bad[index]), MISSING)
    elif isinstance(good, Secret):  # It is masked, so it could not be tried.
        return
    elif MISSING in (bad, good) or not same(bad, good):
        yield Difference(path, bad, good)


def _edits(differences: Sequence[Difference], undone: frozenset[int]) -> list[Assignment]:
    """Return the edits that give these differences the good run's values, and the rest the bad."""
    lengthened = [differences[index] for index in undone if _is_shorter_list(differences[index])]
    edits = [_assignment(each.path, each.good) for each in lengthened]
    for index, each in enumerate(differences):
        is_inside = any(each.path[: len(whole.path)] == whole.path for whole in lengthened)
        if index in undone and not is_inside:
            edits.append(_assignment(each.path, each.good))
        elif index not in undone and is_inside and not _is_shorter_list(each):
            edits.append(_assignment(each.path, each.bad))
    return edits


def _is_shorter_list(difference: Difference) -> bool:
    return isinstance(difference.bad, list) and isinstance(difference.good, list)


def _assignment(path: Path, value: Value) -> Assignment:
    return Assignment(path) if value is MISSING else Assignment(path, to_json(value))


class MixedRuns:
    """Runs the bad thread in memory with some of the good one's values. No model is asked."""

    def __init__(
        self, runner: Runner, job: Job, symptom: Symptom, culprit: Culprit, spending: Spending
    ) -> None:
        self._runner, self._symptom, self._spending = runner, symptom, spending
        self._job = replace(job, options=replace(job.options, recorded_replies=True))
        self._channels = symptom.expression.names if symptom.expression else culprit.written.keys()

    def samples(self, contrast: Contrast, cuts: Sequence[frozenset[int]]) -> list[Sample | None]:
        self._spending.check(len(cuts))
        starts = (
            Start(contrast.history, contrast.at, _edits(contrast.differences, c)) for c in cuts
        )
        attempts = [Attempt(start, Steps(contrast.steps), keep=False) for start in starts]
        samples: list[Sample | None] = []
        # A run takes milliseconds, and a second child seconds to start.
        with closing(run_attempts(self._runner, attempts, self._job)) as ended:
            for attempt, future in ended:
                self._spending.spent.runs += 1
                self._job.cancel.check()
                try:
                    # The graph may refuse a mix of values that it took from either run.
                    if type(refusal := future.exception()) is Refusal and attempt.start.edits:
                        raise _NoEvidence(str(refusal))
                    samples.append(self._judged(future.result(), attempt))
                except (ExpressionError, _NoEvidence) as failure:
                    self._spending.note(str(failure))
                    samples.append(None)
                self._spending.show_progress()
        return samples

    def _judged(self, outcome: Outcome, attempt: Attempt[Outcome]) -> Sample:
        if (effect := outcome.effect) and (
            not attempt.start.edits or not self._spending.has_evidence
        ):
            raise Refusal(
                f"The run was stopped: it {effect.phrase}.",
                "Allow that if it does no harm.",
                Remedy("allow", effect.target),
            )
        failure = outcome.failure.summary if outcome.failure else None
        values = {
            **outcome.values,
            GOTO: list(outcome.next),
            **({ERROR: failure} if failure else {}),
        }
        if effect or (failure and ERROR not in self._channels):
            raise _NoEvidence(failure)
        self._spending.note(None)
        read = {name: value for name, value in values.items() if name in self._channels}
        is_wrong = self._symptom.is_true_of(values if self._symptom.expression else read)
        return Sample(is_wrong, preview(read or values, _LONGEST_VALUE))


class _NoEvidence(Exception):
    pass
