"""Starting again the work of a step that is under way, where it would not see an edit."""

from collections.abc import Collection, Sequence

from inspector.errors import Refusal, Remedy
from inspector.history import NULL_TASK
from inspector.history.channels import CONTROL_WRITES, INTERRUPT, RESUME, RETURN
from inspector.protocol.questions import Edited, Restart
from inspector.protocol.requests import Departure, DueTask, Rows
from inspector.protocol.rows import WriteKey, WriteRow, write_key
from inspector.replay.events import Notice, OnEvent

_WHOLE_STEP = Remedy("at", "head")


def stale_work(
    rows: Rows, departure: Departure, edited: Edited, answered: Collection[str], on_event: OnEvent
) -> Restart:
    """Return what was done from the old values. `answered` has each asker's namespace."""
    writes = [write for write in edited.writes if write.task != NULL_TASK]
    old, new = list(edited.sends_before), list(edited.sends_after)
    dropped: list[WriteKey] = []
    namespaces: list[str] = []
    due = {task.id for task in departure.tasks}
    for task in departure.tasks:
        own = [write for write in writes if write.task == task.id]
        calls = [w for w in writes if w.task not in due and _is_called_by(task, w)]
        inner = _subgraphs_of(rows, departure, task)
        output = {write.channel for write in own} - set(CONTROL_WRITES)
        has_results = bool(output or inner or any(write.channel == RETURN for write in calls))
        if (index := task.send_index) is not None and old[index : index + 1] != new[
            index : index + 1
        ]:
            if old[index] in new and (has_results or any(w.channel == RESUME for w in own)):
                raise _would_repeat(task)
            is_gone = index >= len(new) or old[index] in new or len(new) < len(old)
            reason = "it was sent the old value"
        elif overwritten := sorted(output & set(edited.replaced)):
            is_gone, reason = False, f"it wrote {', '.join(overwritten)} before the edit"
        elif index is None and has_results and not output and task.node in edited.readers:
            is_gone, reason = False, "it had begun with the old value"
        else:
            continue
        _check_restart(task, inner)
        # Its own questions and answers stay. Those of its subgraphs and @task calls do not.
        keeps_questions = not (is_gone or inner or any(w.channel == INTERRUPT for w in calls))
        if not keeps_questions and any(task.id in ns for ns in answered):
            raise _drops_question(task)
        for write in (*own, *calls):
            if not (keeps_questions and write.channel in (INTERRUPT, RESUME)):
                dropped.append(write_key(write))
        namespaces += inner
        if has_results and not is_gone:
            on_event(Notice(f"{task.node} starts again from its top, since {reason}."))
    return Restart(dropped, namespaces)


def _is_called_by(task: DueTask, write: WriteRow) -> bool:
    """Whether a write may be that of a `@task` which this task called. Old savers keep no path."""
    sent = task.send_index is not None
    own = f"push, {task.send_index:010d}," if sent else f"pull, {task.node},"
    return not write.path or own in write.path


def _subgraphs_of(rows: Rows, departure: Departure, task: DueTask) -> list[str]:
    place = departure.at
    outer = [p.partition(":")[0] for p in place.ns.split("|") if p and not p.isdecimal()]
    newest = {row.ns: row for row in sorted(rows.checkpoints, key=lambda row: row.id)}
    return [
        ns
        for ns in departure.live
        if ns != place.ns
        and newest[ns].read_metadata().get("parents", {}).get(place.ns) == place.id
        and (task.id in ns or f"{ns}|".startswith(f"{'|'.join([*outer, task.node])}|"))
    ]


def _check_restart(task: DueTask, inner: Sequence[str]) -> None:
    if any(":" not in ns for ns in inner):  # Its state of earlier calls is not among the rows.
        raise Refusal(
            f"The subgraph of {task.node} has begun with its own copy of the old value, and keeps"
            " its state between calls.",
            "Run the whole step again, or edit the value at the subgraph's own checkpoint.",
            _WHOLE_STEP,
        )


def _drops_question(task: DueTask) -> Refusal:
    return Refusal(
        f"The edit starts {task.node} again, which drops the question that it asked.",
        "Make the edit without an answer, and answer when it asks again.",
    )


def _would_repeat(task: DueTask) -> Refusal:
    return Refusal(
        f"This edit would give a task of {task.node} another place in a step that is under way.",
        "Make it at the start of the step, which runs the step's other tasks again.",
        _WHOLE_STEP,
    )
