"""Finding the recorded task that shows what the user says is wrong."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.calls import ModelCall, calls_from
from inspector.analysis.calls.listing import checkpoints_of
from inspector.analysis.why.explanation import TaskPlace, WrongTask
from inspector.analysis.why.symptom import Symptom
from inspector.errors import Refusal, suggest
from inspector.history import Checkpoint, History
from inspector.protocol.requests import Written
from inspector.replay.tasks.recorded import RecordedTask, tasks_from
from inspector.replay.tasks.verifying import by_channel
from inspector.values import Value, call_line, one_line, preview
from inspector.values.messages import Message
from inspector.values.secrets import masked

_LONGEST_REPLY = 400


class Culprit(NamedTuple):
    """A task, and the call of it that is meant. That is None where no call is on record."""

    task: RecordedTask
    call: ModelCall | None

    @property
    def place(self) -> TaskPlace:
        at = self.task.checkpoint
        return TaskPlace(at.id, self.task.step, at.ns, self.task.task.name)

    @property
    def written(self) -> dict[str, Value]:
        task = self.task.task
        rows = [Written(row.channel, row.blob) for row in task.rows]
        return by_channel(rows, failed=task.failed)

    def described(self, symptom: Symptom) -> WrongTask:
        reply = self.call.message if self.call else None
        did = reply_line(reply) if reply else preview(self.written, _LONGEST_REPLY)
        at = self.place
        said = symptom.says, symptom.calls, symptom.wrong
        return WrongTask(at.checkpoint, at.step, at.ns, at.node, *said, did)


def reply_line(reply: Message) -> str:
    """Return what a reply says and calls, on one line."""
    said = [reply.text, *(f"→ {call_line(call, _LONGEST_REPLY)}" for call in reply.tool_calls)]
    return one_line(masked(" ".join(filter(None, said))), _LONGEST_REPLY)


def find_culprit(
    history: History,
    symptom: Symptom,
    at: Checkpoint | None,
    until: Checkpoint | None,
    reply_id: str | None,
) -> Culprit:
    """Return the newest task that shows the symptom. A model's reply goes before other writes.

    With `at`, it is one that starts there, or else one that made that checkpoint. With `until`, it
    is one that started before. The reply with `reply_id` goes before newer ones.
    """
    if at is None:
        line = checkpoints_of(history, tip=until and history.stack(until)[0])
        # The tasks at a branch's end have left their writes there, and made no checkpoint.
        is_whole = until is None or not (until.ns or history.children(until))
        lines = [[each for each in line if is_whole or (until and each.id < until.id)]]
    else:
        lines = [checkpoints_of(history, each) for each in (at, history.parent(at)) if each]
    for line in lines:
        if symptom.expression is None:
            newest = None
            for task, calls in _newest_first(history, line):
                for call in reversed(calls):
                    if (reply := call.message) and not call.purpose and symptom.is_in(reply):
                        if reply_id in (None, reply.id):
                            return Culprit(task, call)
                        newest = newest or Culprit(task, call)
            if newest:
                return newest
        for task, calls in _newest_first(history, line):
            culprit = Culprit(task, calls[-1] if calls else None)
            if symptom.is_true_of(culprit.written):
                return culprit
    raise _not_shown(history, symptom, at)


def _newest_first(
    history: History, line: list[Checkpoint]
) -> Iterator[tuple[RecordedTask, list[ModelCall]]]:
    """Yield the tasks of a line with their model calls, newest first.

    A subgraph's tasks come before the task that ran it, since they started later.
    """
    for checkpoint in history.walk(line[::-1], writes=True):
        calls = [call for call in calls_from(history, checkpoint) if call.is_chat]
        for task in reversed(tasks_from(history, checkpoint)):
            yield task, [call for call in calls if call.task == task.task.id and not call.error]


def _not_shown(history: History, symptom: Symptom, at: Checkpoint | None) -> Refusal:
    where = "at that checkpoint" if at else f"in thread {history.thread!r}"
    if symptom.expression:
        return Refusal(
            f"{symptom.wrong} is true of no task's writes {where}.",
            "It reads what one task wrote, by channel, and must be true of the wrong result.",
        )
    if symptom.says:
        return Refusal(
            f"No model said {symptom.says!r} {where}, and no node wrote it.",
            "Give whole words of the wrong reply.",
        )
    calls = (call for _, each in _newest_first(history, checkpoints_of(history)) for call in each)
    tools = {each.name for call in calls if call.message for each in call.message.tool_calls}
    others = sorted(tools - {symptom.calls})
    return Refusal(f"No model called {symptom.calls!r} {where}.", suggest(symptom.calls, others))
