"""The parent's side of the seal: what a job may do, and the recorded results of stopped tools."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from inspector.errors import Refusal, Remedy
from inspector.history.channels import CONTROL_WRITES
from inspector.protocol.questions import (
    Acting,
    Answered,
    RecordedResult,
    RecordedWrites,
    ToolListener,
)
from inspector.protocol.reports import Failure, Notice, stopped_by
from inspector.protocol.seal import Allowed, AskedCall, Effect, Permit
from inspector.replay.job import Job
from inspector.replay.process.pool import Use
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import Cell, Value, opened, to_json
from inspector.values.content import text_field
from inspector.values.messages import messages_in

ALLOW_VARIABLE = "INSPECTOR_ALLOW"
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}


class ActNotAllowed(Refusal):
    """The seal stopped the user's code, and its child was ended."""

    def __init__(self, acting: Acting) -> None:
        self.effect, self.loading = acting.effect, acting.loading
        self.failure: Failure = stopped_by(acting.effect, acting.effect.node)
        subject = "Loading the recorded script" if acting.loading else "The graph's code"
        super().__init__(
            f"{subject} {acting.effect.phrase}, so it was stopped first.",
            "Allow that, if it does no harm.",
            Remedy("allow", acting.effect.target),
        )


class Sealing(ToolListener):
    """The seal as it holds for one attempt, in however many children that takes."""

    def __init__(
        self,
        job: Job,
        folder: Path,
        use: Use | None = None,
        *,
        stores: bool = False,
        announces: bool = False,
        recording: Callable[[], Sequence[RecordedTask]] | None = None,
    ) -> None:
        """Allowed paths are relative to `folder`. The results of `recording`'s tasks may serve."""
        self._on_event, self._recording, self._announces = job.on_event, recording, announces
        self.use: Use | None = "sealed" if use and job.options.recorded_replies else use
        acts = self.use == "real"
        listed = os.environ.get(ALLOW_VARIABLE, "").split(",")
        self._permit = Permit(
            acts=acts,
            stores=acts and stores,
            allowed=_allowed([*job.options.allow, *listed], folder),
            recorded_tools=recording is not None and job.options.recorded_replies,
        )
        self._ended_a_child: dict[str, Effect] = {}
        self._has_learnt = False
        self._taken: dict[str, str] = {}
        self._answered: dict[tuple[str, ...], Answered] = {}

    @property
    def permit(self) -> Permit:
        return self._permit._replace(answered=dict(self._ended_a_child))

    @property
    def answers(self) -> list[Answered]:
        """The tool calls that were stopped, and took their recorded results."""
        return list(self._answered.values())

    @property
    def skipped_tasks(self) -> set[str]:
        """The ids of the recorded tasks whose results were taken, and whose calls were not made."""
        calls = (call for answered in self.answers for call in answered.calls)
        tasks = (self._results[self._taken[call.id]] for call in calls)
        return {each.task.id for task in tasks for each in (task, *task.inner())}

    def child_ended(self, acting: Acting) -> None:
        keys = () if acting.doubtful else acting.replayable
        new = [key for key in keys if key not in self._ended_a_child]
        self._ended_a_child |= dict.fromkeys(new, acting.effect)
        self._has_learnt = bool(new) or acting.doubtful

    def can_go_on(self) -> bool:
        """Return, once, whether the next child may get past the act that ended the last."""
        has_learnt, self._has_learnt = self._has_learnt, False
        return has_learnt

    def report(self, failure: Failure | None) -> None:
        """Tell the job of the act that stopped a task, unless the work goes on in another child."""
        if failure and failure.effect and not self._has_learnt:
            self._on_event(failure.effect)

    def answered(self, answered: Answered) -> None:
        ids = tuple(call.id for call in answered.calls)
        if ids not in self._answered:
            self._answered[ids] = answered
            if self._announces:
                self._on_event(Notice(answered.sentence))

    def recorded_result(self, asked: RecordedResult) -> RecordedWrites | None:
        ids = [self._recorded_id(call) for call in asked.calls]
        if not all(ids):
            return None
        task = self._results[str(ids[0])]
        if asked.whole_task:
            own = {id for id, each in self._results.items() if each is task}
            if not task.is_of(asked.path) or own != set(ids):
                return None
        rows = [row for row in task.task.rows if row.channel not in CONTROL_WRITES]
        return RecordedWrites(rows, {str(id): c.id for id, c in zip(ids, asked.calls, strict=True)})

    @cached_property
    def _results(self) -> dict[str, RecordedTask]:
        """The task that first wrote the result of each call, by the call's id."""
        results: dict[str, RecordedTask] = {}
        nodes = self._recording() if self._recording else ()
        steps = {node.checkpoint.id: node for node in nodes}.values()
        for task in [*(call for node in steps for call in node.functions()), *nodes]:
            if task.task.finished:
                for id in _ids_answered_by(task):
                    # A subgraph's node repeats the messages that were written inside it.
                    if id not in results or len(task.path) > len(results[id].path):
                        results[id] = task
        return results

    def _recorded_id(self, call: AskedCall) -> str | None:
        """Return the call's id if it was recorded so, or else that of the first like call left."""
        if call.id not in self._taken:
            free = (id for id in self._results if id not in self._taken.values())
            candidates = [call.id] if call.id in self._results else free
            wanted = call.name, json.loads(call.args)
            like = (id for id in candidates if _call_of(self._results[id], id) == wanted)
            if (found := next(like, None)) is None:
                return None
            self._taken[call.id] = found
        return self._taken[call.id]


def _allowed(given: Sequence[str], folder: Path) -> Allowed:
    """Return what `--allow` lets through. A word is a host, an address, a program or a path."""
    words = [word.strip() for word in given if word.strip()]
    names = {_host_of(word).lower() for word in words}
    places = (os.path.join(folder, os.path.expanduser(word)) for word in words)
    return Allowed(
        everything="all" in words,
        names=sorted(names | _LOOPBACK if names & _LOOPBACK else names),
        endings=[name[1:] for name in names if name.startswith("*.")],
        paths=[os.path.realpath(place) for place in places],
    )


def _host_of(word: str) -> str:
    with suppress(ValueError):
        return urlsplit(word).hostname or word if "://" in word else word
    return word


def _written(task: RecordedTask) -> Iterator[Value]:
    return (Cell(*row.blob).value for row in task.task.rows if row.channel not in CONTROL_WRITES)


def _ids_answered_by(task: RecordedTask) -> Iterator[str]:
    for message in (message for value in _written(task) for message in messages_in(value)):
        content = opened(message.fields.get("content"))  # Anthropic's own form has them there.
        blocks = content if isinstance(content, list) else ()
        yield from filter(None, [message.answers, *(text_field(b, "tool_use_id") for b in blocks)])


def _call_of(task: RecordedTask, id: str) -> tuple[str, Any] | None:
    """Return the name and arguments of a call, from the input or the writes of its task."""
    given = opened(task.input())
    written = (value for each in (task, *task.functions()) for value in _written(each))
    for value in chain([given], given.values() if isinstance(given, dict) else (), written):
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict) and item.get("id") == id and "args" in item:
                return item.get("name", ""), to_json(item["args"])
        for message in messages_in(value):
            for call in message.tool_calls:
                if call.id == id:
                    return call.name, to_json(call.args)
    return None
