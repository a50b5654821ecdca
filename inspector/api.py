"""The inspector from Python: open a database, walk a history, diff, replay a step, try a prompt.

    with inspector.api.open("state.db") as database:
        thread = database.thread("refund-4812")
        for step in thread.steps():
            print(step.number, step.ran, thread.values(step))

Values are plain JSON data, as `--json` prints them. Bad arguments raise `Refusal`.
"""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from inspector.analysis.calls import call_document, calls_of
from inspector.analysis.diff import values as _diff
from inspector.analysis.diff.checkpoints import diff_checkpoints
from inspector.analysis.expressions.expression import Expression
from inspector.analysis.why.explanation import explanation_document
from inspector.analysis.why.symptom import Symptom
from inspector.errors import Refusal, suggest
from inspector.history import STATUSES, Checkpoint, History, find_history, list_threads, resolve
from inspector.replay import (
    TO_THE_END,
    Assignment,
    Attempt,
    Event,
    Experiment,
    Job,
    LocalRunner,
    ModelChanges,
    Notice,
    OneTask,
    Output,
    RecordedTask,
    RunOptions,
    Start,
    Verdict,
    recorded_tasks,
    run_trials,
)
from inspector.replay.calls.rebuilding import rebuild_all
from inspector.replay.calls.steering import NO_REPLY
from inspector.replay.later_turns import ReplayedChat, chat_document, run_later_turns
from inspector.replay.results import outcome_document
from inspector.replay.tasks.choices import choices_in
from inspector.replay.tasks.expecting import ASKS_AGAIN, asked_as_captured, judge
from inspector.replay.why.explaining import BUDGET, JOBS, Inquiry, explain
from inspector.sources import open_source, parse_address, parse_file
from inspector.storage.sql.call_file import RECORDED_RUNS
from inspector.values import MISSING, format_path, parse_path, to_json
from inspector.values.expected import Writes

if TYPE_CHECKING:
    from inspector.recording.here import Recorder

__all__ = [
    "Call",
    "Change",
    "Database",
    "NodeFailed",
    "Refusal",
    "Replayed",
    "Resumed",
    "Step",
    "Thread",
    "Trial",
    "Turn",
    "open",
    "record",
]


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
    _verdict: Verdict = field(repr=False, compare=False)

    @property
    def request(self) -> str:
        """All the text that the node sent, or would have sent, to its chat models."""
        if (text := self._verdict.request_text) is None:
            raise NodeFailed(f"{self._verdict.task.task.name} sends nothing to a model.")
        return text

    def meets(self, expression: str) -> bool:
        """Return whether an expression holds, as `verify --expect` would judge it."""
        judged = judge(Expression(expression), self._verdict, any_day=True)
        if judged.doubt:
            _echo(Notice(judged.doubt))
        return judged.is_met

    @property
    def choices(self) -> dict[str, Any]:
        """The writes without prose: `tool_calls`, the route, and the channels of other values."""
        return choices_in(dict(self.writes))


@dataclass(frozen=True)
class Call:
    """A call of a model. `messages` start with the system prompt."""

    checkpoint: str
    step: int | None
    ns: str
    node: str
    source: str
    """`captured`, `rebuilt`, or `stored`: then only the reply is known."""
    model: str | None
    messages: list[Any] | None
    tools: list[dict[str, Any]] | None
    parameters: dict[str, Any] | None
    reply: Any
    error: str | None
    purpose: str | None
    """None, or `summarization`, `token count` or `embedding`."""
    http: dict[str, Any] | None
    """The `path` and the `body` that left, if they are known."""


@dataclass(frozen=True)
class Trial(Replayed):
    number: int
    outcome: int
    """Shared by the trials that wrote the same. 1 is the commonest."""
    error: str | None


@dataclass(frozen=True)
class Turn:
    """One turn of a chat, as it was recorded and as it went on the fork.

    `recorded` and `now` are the turn's last reply, or else its output.
    """

    number: int
    input: Any
    recorded: Any
    now: Any
    same: bool


@dataclass(frozen=True)
class Resumed:
    """How a run ended. `Database.thread` opens its `thread`."""

    thread: str
    status: str
    values: dict[str, Any]
    error: str | None
    interrupts: list[dict[str, Any]]
    turns: list[Turn]
    """With `later_turns`, from the one in which the fork starts."""
    stopped_because: str | None
    """Why some later turns were not sent."""


class NodeFailed(Exception):
    """A replayed node raised. The text has its traceback."""


class Thread:
    """A thread, as it was when it was asked for."""

    def __init__(self, history: History, runner: LocalRunner) -> None:
        self._history, self._runner = history, runner
        self.id = history.thread

    @property
    def status(self) -> str:
        """`done`, `interrupted`, `error` or `pending`."""
        return self._history.status().name

    def steps(self, *, everything: bool = False) -> list[Step]:
        """Return the steps that lead to the head, oldest first.

        With `everything`, return those of every branch and subgraph.
        """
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
        """Return the changes between two checkpoints. By default `old` is the parent of `new`."""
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
        edits: Mapping[str, Any] | None = None,
        context: Any = MISSING,
        config: Mapping[str, Any] | None = None,
        ignore: Sequence[str] = (),
        allow: Sequence[str] = (),
        recorded_replies: bool = False,
        ask_if_changed: bool = False,
        to_request: bool = False,
    ) -> Replayed:
        """Run a node again, alone and sealed, with the input that it had. Nothing is stored.

        Where it ran more than once, `at` is the checkpoint that it started from, and `send` the
        position of its Send there. `ask_if_changed` uses recorded replies unless a request has
        changed. `to_request` uses them as far as there are any, for a look at `request`.
        """
        offline = recorded_replies or ask_if_changed or to_request
        options = RunOptions(
            context=context, config=config or {}, recorded_replies=offline, allow=tuple(allow)
        )
        ignored = [parse_path(path) for path in ignore]
        attempt = OneTask(self._task(node, at, send), ignored).attempt(_assignments(edits))
        verdict = self._runner.run(attempt, Job(options, _echo))
        if ask_if_changed and not asked_as_captured(verdict):
            _echo(Notice(ASKS_AGAIN))
            verdict = self._runner.run(
                attempt, Job(replace(options, recorded_replies=False), _echo)
            )
        if (failure := verdict.failure) and not (to_request and failure.type == NO_REPLY):
            hint = f" To let it: allow=[{failure.effect.target!r}]" if failure.effect else ""
            raise NodeFailed(f"{failure.traceback or failure.summary}{hint}")
        return Replayed(*_compared(verdict))

    def trials(
        self,
        node: str,
        at: Ref | None = None,
        *,
        repeat: int,
        jobs: int = 1,
        system: str | None = None,
        params: Mapping[str, Any] | None = None,
        edits: Mapping[str, Any] | None = None,
        send: int | None = None,
        context: Any = MISSING,
        config: Mapping[str, Any] | None = None,
        allow: Sequence[str] = (),
    ) -> list[Trial]:
        """Replay a node many times, with another system prompt, parameters, or values by path."""
        assignments = _assignments(edits)
        models = ModelChanges(system, params or {})
        job = Job(RunOptions(context=context, config=config or {}, allow=tuple(allow)), _echo)
        experiment = Experiment([self._task(node, at, send)], repeat, jobs, assignments, models)
        return [
            Trial(*_compared(verdict), number, outcome, verdict.failure and verdict.failure.summary)
            for verdict, number, _, _, outcome, _ in run_trials(self._runner, experiment, job)
        ]

    def resume(
        self,
        at: Ref | None = None,
        *,
        edits: Mapping[str, Any] | None = None,
        answer: Any = MISSING,
        input: Any = MISSING,
        later_turns: bool = False,
        context: Any = MISSING,
        config: Mapping[str, Any] | None = None,
        recorded_replies: bool = False,
        allow: Sequence[str] = (),
    ) -> Resumed:
        """Run on, on a fork that is stored, as `inspector resume` does. Tools act on the world."""
        assignments = _assignments(edits)
        start = Start(self._history, None if at is None else self._resolve(at), assignments)
        options = RunOptions(
            answer=answer,
            input=input,
            context=context,
            config=config or {},
            recorded_replies=recorded_replies,
            allow=tuple(allow),
        )
        attempt, job = Attempt(start, TO_THE_END), Job(options, _echo)
        if later_turns:
            chat = run_later_turns(self._runner, attempt, job)
        else:
            chat = ReplayedChat(self._runner.run(attempt, job), [], 0, None)
        found = outcome_document(chat.outcome) | chat_document(chat)
        found["turns"] = [Turn(*turn.values()) for turn in found["turns"]]
        return Resumed(*(found[each.name] for each in fields(Resumed)))

    def calls(
        self,
        node: str | None = None,
        at: Ref | None = None,
        *,
        rebuild: bool = False,
        context: Any = MISSING,
        config: Mapping[str, Any] | None = None,
        allow: Sequence[str] = (),
    ) -> list[Call]:
        """Oldest first. `rebuild` runs each task up to its call, and sends nothing."""
        nodes, start = [node] if node else [], None if at is None else self._resolve(at)
        calls = calls_of(self._history, nodes, start)
        if rebuild:
            options = RunOptions(context=context, config=config or {}, allow=tuple(allow))
            tasks = rebuild_all(self._runner, self._history, nodes, start, Job(options, _echo))
            calls = (call for task in tasks for call in task.calls)
        documents = list(map(call_document, calls))
        for warning in dict.fromkeys(text for each in documents for text in each["warnings"]):
            _echo(Notice(warning))
        return [Call(*(row[each.name] for each in fields(Call))) for row in documents]

    def why(
        self,
        *,
        says: str | None = None,
        calls: str | None = None,
        wrong: str | None = None,
        at: Ref | None = None,
        good: "Thread | None" = None,
        keep: Sequence[str] = (),
        rebuild: bool = False,
        prove: bool = False,
        budget: int = BUDGET,
        jobs: int = JOBS,
        fresh: bool = False,
        context: Any = MISSING,
        config: Mapping[str, Any] | None = None,
        allow: Sequence[str] = (),
    ) -> dict[str, Any]:
        """Return what `inspector why --json` prints. Only `prove` sends anything to a model."""
        inquiry = Inquiry(
            self._history,
            Symptom(says, calls, wrong),
            None if at is None else self._resolve(at),
            good._history if good else None,
            [keep] if isinstance(keep, str) else keep,
            *(rebuild, prove, budget, jobs, fresh),
        )
        job = Job(RunOptions(context=context, config=config or {}, allow=tuple(allow)), _echo)
        return explanation_document(explain(lambda: self._runner, inquiry, job))

    def _task(self, node: str, at: Ref | None, send: int | None) -> RecordedTask:
        found = recorded_tasks(self._history, [node], None if at is None else self._resolve(at))
        if at is not None:  # Not those of its subgraphs, if one has a node of the same name.
            found = [task for task in found if task.checkpoint == self._resolve(at)] or found
        tasks = [task for task in found if send in (None, task.send_index)]
        if len(tasks) != 1:
            places = [f"at={task.checkpoint.short!r}, send={task.send_index}" for task in found]
            raise Refusal(
                f"{node} has {len(tasks)} such tasks.", f"Give {' or '.join(places[:8])}."
            )
        return tasks[0]

    def _resolve(self, ref: Ref) -> Checkpoint:
        return resolve(self._history, ref.id if isinstance(ref, Step) else str(ref))


class Database:
    """An open database of checkpoints.

    Only `Thread.resume` writes to it. Close it, or use a `with`, to end the graph's process.
    """

    def __init__(
        self, target: str, runner: LocalRunner, headers: Mapping[str, str] | None = None
    ) -> None:
        self._db, self._runner = open_source(parse_address(target, headers), live=True), runner

    def threads(self, status: str | None = None) -> list[str]:
        """Return the ids of the threads, newest first."""
        if status is not None and status not in STATUSES:
            raise Refusal(f"There is no status {status!r}.", suggest(status, STATUSES))
        return [thread.id for thread in list_threads(self._db, status=status)]

    def thread(self, id: str) -> Thread:
        return Thread(find_history(self._db, id), self._runner)

    def close(self) -> None:
        self._runner.close()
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
    headers: Mapping[str, str] | None = None,
) -> Database:
    """Open a database, by its path or its address.

    `graph` and `python` are as `--graph` and `--python`, given in the folder `project`.

    `headers` are for an Agent Server.
    """
    return Database(os.fspath(target), LocalRunner(graph, python, Path(project or "")), headers)


def _assignments(edits: Mapping[str, Any] | None) -> list[Assignment]:
    return [Assignment(parse_path(path), value) for path, value in (edits or {}).items()]


def _compared(verdict: Verdict) -> tuple[Writes, Writes, list[Change], Verdict]:
    writes, recorded = Writes(verdict.writes, verdict.recorded), Writes(verdict.recorded)
    return writes, recorded, list(map(_change, verdict.changes)), verdict


def record(into: str | os.PathLike[str] = RECORDED_RUNS) -> "Recorder":
    """Record this process's graphs, until the result's `close`, or the end of its `with`."""
    from inspector.recording.here import Recorder  # It imports LangGraph.

    return Recorder(parse_file(os.fspath(into)))


def _change(change: _diff.Change) -> Change:
    old, new = to_json(change.old), to_json(change.new)
    return Change(format_path(change.path), change.kind, old, new, change.by)


def _echo(event: Event) -> None:
    if isinstance(event, Output):
        sys.stdout.write(event.text)
    elif isinstance(event, Notice):
        print(event.text, file=sys.stderr)
