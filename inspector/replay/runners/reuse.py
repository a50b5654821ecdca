"""Giving a task writes that are known already, from a recording or a trial, and not running it."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple, Protocol

from inspector.history import History
from inspector.history.channels import CONTROL_WRITES
from inspector.protocol.questions import RecordedWrites, Reuse
from inspector.replay.calls.made import Made
from inspector.replay.events import Reused
from inspector.replay.tasks.recorded import RecordedTask, recorded_tasks, task_input, tasks_from
from inspector.replay.tasks.verifying import Verdict
from inspector.values import Value, to_json
from inspector.values.sameness import essence


class Match(NamedTuple):
    reused: Reused
    reply: RecordedWrites


class Reusable(Protocol):
    def match(self, fork: History, asked: Reuse) -> Match | None: ...


class _Input(NamedTuple):
    digest: str | None
    """None where a part cannot be read, and so cannot be called the same."""
    ids: list[str]


class Recording:
    """Gives a node its recorded writes wherever it gets the input that it had then."""

    def __init__(self, history: History, nodes: Sequence[str]) -> None:
        self._tasks: dict[tuple[str, ...], dict[Hashable, RecordedTask]] = defaultdict(dict)
        for task in recorded_tasks(history, nodes):
            if task.task.finished:
                tasks, place = self._tasks[task.path], (task.step, task.send_index)
                tasks[task.task.id if place in tasks else place] = task
        self._inputs: dict[str, _Input] = {}

    def match(self, fork: History, asked: Reuse) -> Match | None:
        checkpoint, reads = fork.by_id[asked.checkpoint], asked.reads
        now = _digested(task_input(fork, checkpoint, asked.send_index, reads), asked.send_index)
        if now.digest is None:
            return None
        # The same input may have come twice, with two results: the same place goes first.
        place = fork.record(checkpoint).step, asked.send_index
        tasks = self._tasks[asked.path]
        for task in chain([tasks[place]] if place in tasks else [], tasks.values()):
            if task.task.id not in self._inputs:
                self._inputs[task.task.id] = _digested(task.input(reads), task.send_index)
            if (then := self._inputs[task.task.id]).digest == now.digest:
                rows = [row for row in task.task.rows if row.channel not in CONTROL_WRITES]
                ids = dict(zip(then.ids, now.ids, strict=True))
                reused = Reused("/".join(task.path), task.step, task.checkpoint.id)
                return Match(reused, RecordedWrites(rows, ids))
        return None


def _digested(given: Value, send_index: int | None) -> _Input:
    """Ids are generated anew in each run, so each counts only by its place among the others."""
    ids: dict[str, str] = {}
    value = essence(
        given, lambda id: ids.setdefault(id, str(len(ids))), sent=send_index is not None
    )
    text = json.dumps(to_json(value), sort_keys=True)
    opaque = any(mark in text for mark in ('{"$unknown":', '{"$unreadable":', '"**********"'))
    return _Input(None if opaque else hashlib.sha256(text.encode()).hexdigest(), list(ids))


class TriedStep:
    """The task takes the trial's writes, and the others of its step their recorded ones."""

    def __init__(self, verdict: Verdict) -> None:
        task = self._task = verdict.task
        others = [each for each in tasks_from(task.history, task.checkpoint) if each.task.finished]
        self.rows = {(each.path, each.send_index): each.task.rows for each in others}
        self.rows[task.path, task.send_index] = list(verdict.rows)
        self.nodes = ["/".join(path) for path, _ in self.rows]
        self.calls = list(_calls_of(verdict))

    def match(self, fork: History, asked: Reuse) -> Match | None:
        task, rows = self._task, self.rows.get((asked.path, asked.send_index))
        if not rows or asked.checkpoint != task.checkpoint.id:
            return None
        writes = [row for row in rows if row.channel not in CONTROL_WRITES]
        reused = Reused("/".join(asked.path), task.step, task.checkpoint.id)
        return Match(reused, RecordedWrites(writes, {}))


def _calls_of(verdict: Verdict) -> Iterator[Made]:
    """Under the task's own id, since a Send that runs alone has another."""
    task = verdict.task
    for made in verdict.made:
        if caller := made.begun.caller:
            caller = caller._replace(checkpoint=task.checkpoint.id, task=task.task.id)
            yield replace(made, begun=made.begun._replace(caller=caller))
