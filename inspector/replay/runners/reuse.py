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
from inspector.replay.events import Notice, OnEvent, Reused
from inspector.replay.job import RunOptions
from inspector.replay.planning import recorded_settings
from inspector.replay.process.given import kept_run
from inspector.replay.tasks.recorded import RecordedTask, recorded_tasks, task_input, tasks_from
from inspector.replay.tasks.verifying import Verdict
from inspector.values import MISSING, Value, to_json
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


class RecordedResults:
    """Gives a node its recorded writes wherever it gets the input, context and config of then."""

    def __init__(self, history: History, options: RunOptions, on_event: OnEvent) -> None:
        self._options, self._on_event, self._said = options, on_event, set[str]()
        self._tasks: dict[tuple[str, ...], dict[Hashable, RecordedTask]] = defaultdict(dict)
        for task in recorded_tasks(history, options.reuse):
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
            if (then := self._inputs[task.task.id]).digest == now.digest and self._ran_alike(task):
                rows = [row for row in task.task.rows if row.channel not in CONTROL_WRITES]
                ids = dict(zip(then.ids, now.ids, strict=True))
                reused = Reused("/".join(task.path), task.step, task.checkpoint.id)
                return Match(reused, RecordedWrites(rows, ids))
        return None

    def _ran_alike(self, task: RecordedTask) -> bool:
        """Whether a task had the context and config that this run is given."""
        options, node = self._options, "/".join(task.path)
        if options.context is MISSING and not options.config:
            return True
        kept = kept_run(task.history, task.checkpoint)
        config = {**kept.config, **recorded_settings(task.history, task.checkpoint)}
        if keys := [key for key, value in options.config.items() if config.get(key) != value]:
            self._say(f"{node} is not reused, since the config {', '.join(keys)} differs.")
            return False
        if options.context is MISSING:
            return True
        given = options.context if isinstance(options.context, dict) else {}
        if kept.context is None and all(config.get(key, v) == v for key, v in given.items()):
            self._say(f"No context is recorded, so {node} is taken to have had the one given.")
        elif kept.context != options.context:
            self._say(f"{node} is not reused, since the context differs.")
            return False
        return True

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._on_event(Notice(text))


def _digested(given: Value, send_index: int | None) -> _Input:
    """Return a digest of a task's input, and the generated ids in it.

    Ids are generated anew in each run, so each counts only by its place among the others.
    """
    ids: dict[str, str] = {}
    value = essence(
        given, lambda id: ids.setdefault(id, str(len(ids))), sent=send_index is not None
    )
    text = json.dumps(to_json(value), sort_keys=True)
    opaque = any(mark in text for mark in ('{"$unknown":', '{"$unreadable":', '"**********"'))
    return _Input(None if opaque else hashlib.sha256(text.encode()).hexdigest(), list(ids))


def has_writes(verdict: Verdict) -> bool:
    """Whether a task that ran alone finished with writes of its own."""
    finished = verdict.result in ("same", "different", "recorded")
    return finished and any(row.channel not in CONTROL_WRITES for row in verdict.rows)


class TriedStep:
    """Gives tasks of one step the writes of their trials, and the others their recorded ones."""

    def __init__(self, verdicts: Sequence[Verdict]) -> None:
        task = self._task = verdicts[0].task
        others = [each for each in tasks_from(task.history, task.checkpoint) if each.task.finished]
        self.rows = {(each.path, each.send_index): each.task.rows for each in others}
        for verdict in verdicts:
            key = verdict.task.path, verdict.task.send_index
            self.rows[key] = list(verdict.rows) if has_writes(verdict) else []
        self.nodes = ["/".join(path) for (path, _), rows in self.rows.items() if rows]
        self.calls = [made for each in filter(has_writes, verdicts) for made in _calls_of(each)]

    def match(self, fork: History, asked: Reuse) -> Match | None:
        task, rows = self._task, self.rows.get((asked.path, asked.send_index))
        if not rows or asked.checkpoint != task.checkpoint.id:
            return None
        writes = [row for row in rows if row.channel not in CONTROL_WRITES]
        reused = Reused("/".join(asked.path), task.step, task.checkpoint.id)
        return Match(reused, RecordedWrites(writes, {}))


def _calls_of(verdict: Verdict) -> Iterator[Made]:
    """Yield a trial's model calls under the task's own id, since a lone Send has another."""
    task = verdict.task
    for made in verdict.made:
        if caller := made.begun.caller:
            caller = caller._replace(checkpoint=task.checkpoint.id, task=task.task.id)
            yield replace(made, begun=made.begun._replace(caller=caller))
