"""Having the child run one recorded task by itself, in memory."""

from inspector.history.channels import SENDS
from inspector.protocol.questions import Listener
from inspector.protocol.reports import stopped_by
from inspector.protocol.requests import (
    TaskResult,
    Verify,
    WantedTask,
    Written,
)
from inspector.protocol.rows import Place
from inspector.replay.calls.steering import NO_REPLY, CutShort
from inspector.replay.events import Failure, Stopped
from inspector.replay.forks import forking
from inspector.replay.forks.selection import select
from inspector.replay.job import RunOptions, Start
from inspector.replay.process.child import ChildDied
from inspector.replay.process.graphs import CodeInChild
from inspector.replay.process.sealing import ActNotAllowed
from inspector.replay.tasks.answers import askers_in
from inspector.replay.tasks.recorded import RecordedTask


def run_alone(
    code: CodeInChild,
    task: RecordedTask,
    options: RunOptions,
    listener: Listener,
    start: Start | None = None,
    *,
    pdb: bool = False,
    traced: bool = False,
    only_a_model: bool = False,
) -> TaskResult:
    """Run one recorded task in memory, and return its result.

    `start` is the task's own checkpoint, with the edits to make there.
    """
    rows = select(task.history, task.checkpoint, keep_results=False)
    start = start or Start(task.history, task.checkpoint)
    edited = forking.departure(start, rows) if start.edits else None
    if edited and task.send_index is None:  # The Sends beside it do not run, and stay as they are.
        routes = (row for routing in edited.last_step for row in routing.writes)
        edited = edited._replace(resent=[row for row in routes if row.channel == SENDS])
    caller = task.caller() if task.task.handed_off else None
    request = Verify(
        setup=code.setup(options),
        rows=rows.for_child(task.history.thread, forking.replaced_channels(start)),
        task=WantedTask(_place(task), task.task.name, task.send_index, caller and _place(caller)),
        recorded=(caller or task).task.rows,
        answers=[asker.answers for asker in askers_in(task)],
        pdb=pdb,
        edited=edited,
        only_a_model=only_a_model,
        traced=traced,
    )
    try:
        result = code.call(request, listener)
    except (ChildDied, CutShort, ActNotAllowed) as end:
        stored = [Written(row.channel, row.blob) for row in request.recorded]
        if isinstance(end, ActNotAllowed):
            if end.loading:
                raise
            return TaskResult(stored, failure=stopped_by(end.effect, "/".join(task.path)))
        kind = NO_REPLY if isinstance(end, CutShort) else "Aborted"
        return TaskResult(stored, failure=Failure(kind, str(end)))
    if result.abandoned:
        raise Stopped
    return result


def _place(task: RecordedTask) -> Place:
    return Place(task.checkpoint.ns, task.checkpoint.id)
