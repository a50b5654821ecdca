"""Running a recorded task again, and comparing what it writes with what it wrote."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from inspector.analysis.diff.values import Change, change_document, diff_values
from inspector.history import NULL_TASK
from inspector.history.channels import (
    CONTROL_WRITES,
    ERROR,
    HANDLED,
    INTERRUPT,
    RESUME,
    SENDS,
    edge_target,
    is_internal,
)
from inspector.replay.events import Failure, OnEvent, Stopped
from inspector.replay.forks.selection import Selection
from inspector.replay.process.child import ChildDied
from inspector.replay.process.graphs import Code, Teller
from inspector.replay.process.project import Project
from inspector.replay.requests import RunOptions
from inspector.replay.runs.recorded import RecordedTask
from inspector.values import Cell, Path, opened, to_json
from inspector.values.generated import every_id, ids_in, known_ids, no_ids, without_generated
from inspector.values.sameness import essence
from inspector.worker.protocol.questions import Prompt
from inspector.worker.protocol.requests import (
    RecordedAnswers,
    TaskResult,
    Verify,
    WantedTask,
    Written,
)
from inspector.worker.protocol.rows import Json, Place

GOTO = "__goto__"
SENT = "__sends__"
ANY_PART = "*"


class Verdict(NamedTuple):
    """Writes are JSON by channel, without generated ids, timings, usage and what is ignored.

    Routing is among them: `__goto__` has the nodes that are next, and `__sends__` the Sends. A
    task that did not finish has `__interrupt__` or `__error__` instead.
    """

    task: RecordedTask
    result: str
    """`same`, `different` or `failed`."""
    changes: list[Change]
    recorded: dict[str, Any]
    writes: dict[str, Any]
    failure: Failure | None
    project: Project
    graph: str
    options: RunOptions
    ignored: Sequence[Path]


def verdict_document(verdict: Verdict) -> dict[str, Any]:
    task = verdict.task
    return {
        "checkpoint": task.checkpoint.id,
        "step": task.step,
        "node": task.task.name,
        "result": verdict.result,
        "changes": [change_document(change) for change in verdict.changes],
        "ns": task.checkpoint.ns,
        "error": verdict.failure.summary if verdict.failure else None,
    }


class _Prompter(Teller):
    def __init__(self, on_event: OnEvent, read_line: Callable[[str], str | None]) -> None:
        super().__init__(on_event)
        self._read_line = read_line

    def prompt(self, prompt: Prompt) -> str | None:
        return self._read_line(prompt.text)


def verify(
    code: Code,
    task: RecordedTask,
    rows: Selection,
    options: RunOptions,
    ignored: Sequence[Path],
    prompt: Callable[[str], str | None] | None,
) -> Verdict:
    caller = task.caller() if task.task.handed_off else None
    request = Verify(
        setup=code.setup(options),
        rows=rows.for_child(task.history.thread),
        task=WantedTask(
            Place(task.checkpoint.ns, task.checkpoint.id),
            task.task.name,
            task.send_index,
            Place(caller.checkpoint.ns, caller.checkpoint.id) if caller else None,
        ),
        recorded=(caller or task).task.rows,
        answers=list(_recorded_answers(task)),
        pdb=prompt is not None,
    )
    try:
        sent = code.call(request, _Prompter(code.on_event, prompt) if prompt else None)
    except ChildDied as death:
        stored = [Written(row.channel, row.blob) for row in request.recorded]
        sent = TaskResult(stored, failure=Failure("Aborted", str(death)))
    if sent.abandoned:
        raise Stopped

    known = known_ids(set(ids_in(task.input())))
    recorded, writes = (
        _without(to_json(without_generated(_by_channel(side, failed=failed), known)), ignored)
        for side, failed in ((sent.recorded, task.task.failed), (sent.writes, bool(sent.failure)))
    )
    failure = sent.failure or _unanswered(task, recorded, writes)
    found = diff_values(essence(recorded, every_id), essence(writes, every_id))
    changes = [] if failure else [change._replace(by=(task.task.name,)) for change in found]
    result = "failed" if failure else "different" if changes else "same"
    assert code.project and code.name
    return Verdict(
        task, result, changes, recorded, writes, failure, code.project, code.name, options, ignored
    )


def _recorded_answers(task: RecordedTask) -> Iterator[RecordedAnswers]:
    history = task.history
    for each in (task, *task.inner()):
        if each.task.interrupts:
            given = [row for row in each.task.rows if row.channel == RESUME]
            # The last of several answers is kept only where the app gave it without an id.
            at_root = history.write_rows(history.stack(each.checkpoint)[0])
            bare = [row for row in at_root if (row.task, row.channel) == (NULL_TASK, RESUME)]
            yield RecordedAnswers(
                path=each.path,
                step=(each.step or 0) + 1,
                send_index=each.send_index,
                given=given[0] if given else None,
                last=bare if each.task.finished else [],
            )


def _by_channel(rows: Sequence[Written], *, failed: bool) -> dict[str, Any]:
    """A task may write and then fail, as when its router raises."""
    finished = not failed and any(row.channel not in CONTROL_WRITES for row in rows)
    channels: dict[str, list[Any]] = defaultdict(list)
    routes: dict[str, list[Any]] = defaultdict(list)
    for row in rows:
        channel = row.channel
        if target := edge_target(channel):
            routes[GOTO] = sorted({*routes[GOTO], target})
        elif channel == SENDS:
            routes[SENT].append(dict(Cell(*row.blob).value))
        elif channel == INTERRUPT and not finished:
            routes[INTERRUPT] = [opened(asked).get("value") for asked in Cell(*row.blob).value]
        elif not is_internal(channel) or (channel == ERROR and not finished):
            channels[channel].append(Cell(*row.blob).value)
    if ERROR in channels and not any(row.channel == HANDLED for row in rows):
        routes.pop(INTERRUPT, None)
    written = {name: each[0] if len(each) == 1 else each for name, each in channels.items()}
    return {**written, **routes}


def _unanswered(task: RecordedTask, recorded: Json, writes: Json) -> Failure | None:
    """It stopped at a question that it had got past, so the comparison would mislead."""
    asked = [to_json(essence(each.value, no_ids)) for each in task.task.interrupts]
    if INTERRUPT in recorded or not asked or essence(writes.get(INTERRUPT), no_ids) != asked:
        return None
    return Failure(
        "AnswerNotRecorded",
        "LangGraph does not store the last answer of a node that asks twice and is answered by id.",
    )


def _without(writes: Json, ignored: Sequence[Path]) -> Json:
    writes = copy.deepcopy(writes) if ignored else writes
    for path in ignored:
        _remove(writes, path)
    return writes


def _remove(value: Any, path: Path) -> None:
    part, rest = path[0], path[1:]
    keys: list[Any] = []
    if isinstance(value, dict):
        keys = [key for key in value if str(part) in (key, ANY_PART)]
    elif isinstance(value, list):
        keys = [i for i in range(len(value)) if part in (i, i - len(value), ANY_PART)]
    for key in reversed(keys):
        if rest:
            _remove(value[key], rest)
        else:
            del value[key]
