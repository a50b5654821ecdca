"""Making a fork of one trial, so that the run goes on from the outcome that was seen."""

from collections.abc import Iterator
from dataclasses import replace

from inspector.errors import Refusal
from inspector.history import History
from inspector.history.channels import CONTROL_WRITES
from inspector.protocol.questions import RecordedWrites, Reuse
from inspector.replay.calls.steering import Made
from inspector.replay.cancel import Cancel
from inspector.replay.events import OnEvent, Reused
from inspector.replay.process.launcher import Launcher
from inspector.replay.requests import Start, Where
from inspector.replay.runs import starting
from inspector.replay.runs.recorded import tasks_from
from inspector.replay.runs.reuse import Match
from inspector.replay.runs.run import Outcome
from inspector.replay.runs.verifying import Verdict


class _TriedStep:
    """The task takes the trial's writes, and the others of its step their recorded ones."""

    def __init__(self, verdict: Verdict) -> None:
        task = self._task = verdict.task
        others = [each for each in tasks_from(task.history, task.checkpoint) if each.task.finished]
        self.rows = {(each.path, each.send_index): each.task.rows for each in others}
        self.rows[task.path, task.send_index] = list(verdict.rows)

    def match(self, fork: History, asked: Reuse) -> Match | None:
        task, rows = self._task, self.rows.get((asked.path, asked.send_index))
        if not rows or asked.checkpoint != task.checkpoint.id:
            return None
        writes = [row for row in rows if row.channel not in CONTROL_WRITES]
        reused = Reused("/".join(asked.path), task.step, task.checkpoint.id)
        return Match(reused, RecordedWrites(writes, {}))


def fork_trial(
    launcher: Launcher, verdict: Verdict, where: Where, on_event: OnEvent, cancel: Cancel | None
) -> Outcome:
    task, variant = verdict.task, verdict.variant
    if verdict.failure or all(row.channel in CONTROL_WRITES for row in verdict.rows):
        raise Refusal(
            "That trial failed, asked or handed off, so it has no writes for a fork to take.",
            "Resume from its checkpoint instead.",
        )
    step = _TriedStep(verdict)
    # Replies that it did not take are not for the calls that follow.
    models = replace(variant.models, replies=variant.models.replies[: len(verdict.made)])
    start = Start(task.history, task.checkpoint, variant.edits, where=where, models=models)
    return starting.resume(
        launcher,
        start,
        replace(verdict.options, reuse=["/".join(path) for path, _ in step.rows], steps=None),
        lambda event: None if isinstance(event, Reused) else on_event(event),
        lambda stored: stored.ns != task.checkpoint.ns,
        cancel,
        starting.Tried(step, list(_calls_of(verdict))),
    )


def _calls_of(verdict: Verdict) -> Iterator[Made]:
    """Under the task's own id, since a Send that runs alone has another."""
    task = verdict.task
    for made in verdict.made:
        if caller := made.begun.caller:
            caller = caller._replace(checkpoint=task.checkpoint.id, task=task.task.id)
            yield made._replace(begun=made.begun._replace(caller=caller))
