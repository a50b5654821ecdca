"""Finding what a node's `Command` sends from an edited state, by running that node alone."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.errors import Refusal, Remedy
from inspector.history.channels import SENDS
from inspector.history.record import as_send
from inspector.protocol.rows import WriteRow
from inspector.replay.events import Notice
from inspector.replay.job import Job, Start
from inspector.replay.runners.runner import Runner
from inspector.replay.tasks.recorded import RecordedTask
from inspector.replay.tasks.verifying import SENT, OneTask, Verdict
from inspector.values import Cell, Path, Value, format_path, opened
from inspector.values.generated import no_ids
from inspector.values.sameness import alike


def sent_again(runner: Runner, start: Start, job: Job) -> list[WriteRow]:
    """Return the writes of the Sends that are due once the edits are made, or refuse the edits.

    Each sender runs sealed and with its recorded replies, so this costs nothing and does nothing.
    """
    history, at = start.history, start.checkpoint
    before = history.parent(at)
    senders = [
        RecordedTask(history, before, task)
        for task in history.makers(at)
        if before and _sends_of(task.rows)
    ]
    senders.sort(key=lambda sender: sender.task.rows[0].path)
    recorded = [Cell(*row.blob).value for each in senders for row in _sends_of(each.task.rows)]
    due = history.record(at).sends()
    if history.edits(at) or not alike([*map(_gist, recorded)], [*map(_gist, due)]):
        raise Refusal(
            "The next tasks were sent their own input, and it is not known from what.",
            "Edit that input too, or start from before the node that sent it.",
            Remedy("set", f"{SENDS}[0].arg=…"),
            Remedy("at"),
        )
    sends = [row for sender in senders for row in _sent_by(sender, runner, start, job)]
    if not sends:
        raise _refusal(senders[0], "it would send no task at all after this edit")
    return sends


def _sent_by(sender: RecordedTask, runner: Runner, start: Start, job: Job) -> list[WriteRow]:
    if made := next((e.path for e in start.edits if _is_new(e.path, sender, start)), None):
        raise _refusal(sender, f"{format_path(made)} was written in that same step")
    if sender.send_index is not None:  # It was sent its own input, and saw none of the state.
        return _sends_of(sender.task.rows)
    quiet = Job(replace(job.options, recorded_replies=True, allow=()), cancel=job.cancel)
    plain, edited = (runner.run(OneTask(sender).attempt(e), quiet) for e in ((), start.edits))
    if failure := plain.failure or edited.failure:
        raise _refusal(sender, f"it cannot be run again by itself ({failure.summary.rstrip('.')})")
    if _sends_differ(plain):
        raise _refusal(sender, "it sends other tasks today, even without the edit")
    if plain.request_text != edited.request_text:
        raise _refusal(sender, "the edit changes what it asks a model")
    if not _sends_differ(edited):
        return _sends_of(sender.task.rows)
    job.on_event(Notice(f"The tasks that {sender.task.name} sent are sent again, with the edit."))
    return _sends_of(edited.rows)


def _is_new(path: Path, sender: RecordedTask, start: Start) -> bool:
    """Return whether the value at a path is the output of the sender's step, and not its input."""
    history, places = start.history, (sender.checkpoint, start.checkpoint)
    given, held = (history.value_at(at, path) for at in places)
    old, new = (opened(history.value_at(at, path[:1])) for at in places)
    # Unless it only added to a list, it may have made the same value anew.
    has_grown = isinstance(old, list) and isinstance(new, list) and len(old) < len(new)
    is_written = any(row.channel == path[0] for row in sender.task.rows)
    return not alike(given, held) or (is_written and not has_grown)


def _sends_of(rows: Sequence[WriteRow]) -> list[WriteRow]:
    return [row for row in rows if row.channel == SENDS]


def _gist(send: Value) -> Value:
    return [as_send(opened(send)).get(field) for field in ("node", "arg")]


def _sends_differ(verdict: Verdict) -> bool:
    return not alike(verdict.recorded.get(SENT), verdict.writes.get(SENT), no_ids)


def _refusal(sender: RecordedTask, reason: str) -> Refusal:
    name = sender.task.name
    return Refusal(
        f"The next tasks have their own copy of what {name} sent them. The edit cannot be carried"
        f" into that, since {reason}.",
        f"Edit that copy too, or start from before {name}.",
        Remedy("set", f"{SENDS}[0].arg=…"),
        Remedy("at", sender.checkpoint.short),
    )
