"""Starting again the work of a step that is under way, where it would not see an edit."""

from collections.abc import Collection, Sequence
from typing import Any

from ...protocol.channels import CONTROL_WRITES, INTERRUPT, NULL_TASK, RESUME, RETURN, START
from ...protocol.refusal import Refusal, Remedy
from ...protocol.requests import Departure, DueTask
from ...protocol.rows import FullRow, WriteRow
from .. import internals
from ..scene import Scene
from .patch import Patch
from .pending_calls import calls_in
from .resending import node_of, sends_in

_WHOLE_STEP = Remedy("at", "head")


def restart_stale_work(
    scene: Scene, departure: Departure, patch: Patch, unedited: FullRow, answered: Collection[str]
) -> None:
    """Forget what was done from the old values. `answered` has each asker's namespace."""
    saver, place = scene.saver, departure.at
    writes = [write for write in saver.writes_at(place) if write.task != NULL_TASK]
    old, new = (
        [_gist(scene, send) for send in sends_in(scene, row)]
        for row in (unedited, saver.rows[place])
    )
    due = {task.id for task in departure.tasks}
    for task in departure.tasks:
        own = [write for write in writes if write.task == task.id]
        calls = [w for w in writes if w.task not in due and _is_called_by(task, w)]
        inner = _subgraphs_of(scene, departure, task)
        output = {write.channel for write in own} - set(CONTROL_WRITES)
        has_results = bool(output or inner or any(write.channel == RETURN for write in calls))
        if (index := task.send_index) is not None and old[index : index + 1] != new[
            index : index + 1
        ]:
            if old[index] in new and (has_results or any(w.channel == RESUME for w in own)):
                raise _would_repeat(task)
            is_gone = index >= len(new) or old[index] in new or len(new) < len(old)
            reason = "it was sent the old value"
        elif overwritten := sorted(output & patch.replaced):
            is_gone, reason = False, f"it wrote {', '.join(overwritten)} before the edit"
        elif index is None and has_results and not output and _reads(scene, departure, task, patch):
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
                saver.drop(write)
        for ns in inner:
            saver.forget(ns)
        if has_results and not is_gone:
            scene.link.notice(f"{task.node} starts again from its top, since {reason}.")


def _gist(scene: Scene, send: Any) -> object:
    """What tells a Send from another. Of a tool call, not the state that may be sent along."""
    return node_of(send), scene.export(calls_in(send) or send)


def _is_called_by(task: DueTask, write: WriteRow) -> bool:
    """Whether a write may be that of a `@task` which this task called. Old savers keep no path."""
    sent = task.send_index is not None
    own = f"push, {task.send_index:010d}," if sent else f"pull, {task.node},"
    return not write.path or own in write.path


def _subgraphs_of(scene: Scene, departure: Departure, task: DueTask) -> list[str]:
    saver, place = scene.saver, departure.at
    path = [*internals.node_path(place.ns), task.node]
    return [
        ns
        for ns in departure.live
        if ns != place.ns
        and saver.holds(ns)
        and saver.parents(ns).get(place.ns) == place.id
        and (task.id in ns or f"{ns}|".startswith(f"{'|'.join(path)}|"))
    ]


def _reads(scene: Scene, departure: Departure, task: DueTask, patch: Patch) -> bool:
    """Whether an edited channel is in the node's input. Without the graph, it may be."""
    view = scene.view(departure.at.ns)
    node = view.graph.nodes.get(task.node) if view else None
    if node is None or START in patch.changed:
        return True
    read = {node.channels} if isinstance(node.channels, str) else set(node.channels)
    if builder := getattr(node.bound, "builder", None):
        read &= builder.schemas[builder.input_schema].keys()
    return not read.isdisjoint(patch.changed)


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
