"""The inspector from Python: open a database, walk a history, diff, and replay a step.

    with inspector.api.open("state.db") as database:
        thread = database.thread("refund-4812")
        for step in thread.steps():
            print(step.number, step.ran, thread.values(step))

Values are plain JSON data, as `--json` prints them. Bad arguments raise `Refusal`.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from inspector.analysis.diff import values as _diff
from inspector.analysis.diff.checkpoints import diff_checkpoints
from inspector.errors import Refusal, suggest
from inspector.history import STATUSES, Checkpoint, History, find_thread, list_threads, resolve
from inspector.replay import Event, Notice, Output, Replayer, RunOptions, recorded_tasks
from inspector.sources import open_database
from inspector.values import MISSING, format_path, parse_path, to_json
from inspector.values.expected import Writes

__all__ = ["Change", "Database", "NodeFailed", "Refusal", "Replayed", "Step", "Thread", "open"]


@dataclass(frozen=True)
class Step:
    id: str
    ns: str
    """Empty in the root graph."""
    parent: str | None
    number: int | None
    time: str | None
    ran: list[str]
    next: list[str]
    changed: list[str]


Ref = Step | int | str
"""A step, a step number, a checkpoint id or its short form, `head` or `head~N`."""


@dataclass(frozen=True)
class Change:
    path: str
    kind: str
    """`added`, `removed`, `changed` or `moved`."""
    old: Any
    new: Any
    by: tuple[str, ...]


@dataclass(frozen=True)
class Replayed:
    """Writes are by channel, without generated message ids, timings and usage.

    `__goto__` has the next nodes, `__sends__` the Sends, and `__interrupt__` the questions.
    """

    writes: dict[str, Any]
    recorded: dict[str, Any]
    changes: list[Change]
    """From the recorded writes to today's. Empty if the node did the same."""


class NodeFailed(Exception):
    """A replayed node raised. The text has its traceback."""


class Thread:
    """As it was when it was asked for."""

    def __init__(self, history: History, replayer: Replayer) -> None:
        self._history, self._replayer = history, replayer
        self.id = history.thread

    @property
    def status(self) -> str:
        """`done`, `interrupted`, `error` or `pending`."""
        return self._history.status().name

    def steps(self, *, everything: bool = False) -> list[Step]:
        """Those that lead to the head, oldest first; or those of every branch and subgraph."""
        history = self._history
        line = history.checkpoints if everything else history.branch()
        described = ((each, history.step(each)) for each in history.walk(line))
        return [
            Step(c.id, c.ns, c.parent, step.number, step.time, step.ran, step.next, step.changed)
            for c, step in described
        ]

    def values(self, at: Ref = "head") -> dict[str, Any]:
        values: dict[str, Any] = to_json(self._history.values(self._resolve(at)))
        return values

    def diff(self, old: Ref | None = None, new: Ref = "head") -> list[Change]:
        """By default, from the parent of `new`."""
        after = self._resolve(new)
        before = self._history.parent(after) if old is None else self._resolve(old)
        diff = diff_checkpoints(self._history, before, after)
        if diff.problem:
            raise Refusal(f"Checkpoint {diff.problem}.")
        return list(map(_change, diff.changes))

    def replay(
        self,
        node: str,
        at: Ref | None = None,
        *,
        send: int | None = None,
        context: Any = MISSING,
        config: Mapping[str, Any] | None = None,
        ignore: Sequence[str] = (),
    ) -> Replayed:
        """Really run a node again, alone, with the input that it had. Nothing is stored.

        Where it ran more than once, `at` is the checkpoint that it started from, and `send` the
        position of its Send there.
        """
        found = recorded_tasks(self._history, [node], None if at is None else self._resolve(at))
        if at is not None:  # Not those of its subgraphs, if one has a node of the same name.
            found = [task for task in found if task.checkpoint == self._resolve(at)] or found
        tasks = [task for task in found if send in (None, task.send_index)]
        if len(tasks) != 1:
            places = [f"at={task.checkpoint.short!r}, send={task.send_index}" for task in found]
            raise Refusal(
                f"{node} has {len(tasks)} such tasks.", f"Give {' or '.join(places[:8])}."
            )
        options = RunOptions(context=context, config=config or {})
        ignored = [parse_path(path) for path in ignore]
        verdict = self._replayer.verify(tasks[0], options, _echo, ignored=ignored)
        if verdict.failure:
            raise NodeFailed(verdict.failure.traceback or verdict.failure.summary)
        return Replayed(
            Writes(verdict.writes, verdict.recorded),
            Writes(verdict.recorded),
            list(map(_change, verdict.changes)),
        )

    def _resolve(self, ref: Ref) -> Checkpoint:
        return resolve(self._history, ref.id if isinstance(ref, Step) else str(ref))


class Database:
    """Read-only. Close it, or use it in a `with`, to end the process that replays nodes."""

    def __init__(self, target: str, replayer: Replayer) -> None:
        self._db, self._replayer = open_database(target), replayer

    def threads(self, status: str | None = None) -> list[str]:
        """Their ids, newest first."""
        if status is not None and status not in STATUSES:
            raise Refusal(f"There is no status {status!r}.", suggest(status, STATUSES))
        return [thread.id for thread in list_threads(self._db, status=status)]

    def thread(self, id: str) -> Thread:
        return Thread(History(self._db, find_thread(self._db, id)), self._replayer)

    def close(self) -> None:
        self._replayer.close()
        self._db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open(
    target: str | os.PathLike[str],
    *,
    graph: str | None = None,
    python: str | None = None,
    project: str | os.PathLike[str] | None = None,
) -> Database:
    """`graph` and `python` are as `--graph` and `--python`, given in the folder `project`."""
    return Database(os.fspath(target), Replayer(graph, python, Path(project or "")))


def _change(change: _diff.Change) -> Change:
    old, new = to_json(change.old), to_json(change.new)
    return Change(format_path(change.path), change.kind, old, new, change.by)


def _echo(event: Event) -> None:
    if isinstance(event, Output):
        sys.stdout.write(event.text)
    elif isinstance(event, Notice):
        print(event.text, file=sys.stderr)
