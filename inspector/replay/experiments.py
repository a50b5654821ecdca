"""Running many attempts side by side, within a budget; and counting what trials of a task did."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from queue import SimpleQueue
from typing import Any, NamedTuple, TypeVar

from inspector.analysis.calls import ModelChanges
from inspector.analysis.expressions.expression import STATE, Expression
from inspector.cancel import Cancel, Stopped
from inspector.errors import Refusal, suggest
from inspector.history import History
from inspector.history.channels import INTERRUPT
from inspector.replay.events import Event, LoadFailure, NeedsContext
from inspector.replay.job import Assignment, Attempt, Job
from inspector.replay.process.project import NoGraph
from inspector.replay.process.sealing import ActNotAllowed
from inspector.replay.results import Outcome
from inspector.replay.runners.runner import Runner
from inspector.replay.tasks.choices import choices_in, choices_line
from inspector.replay.tasks.expecting import REQUEST, judge
from inspector.replay.tasks.recorded import RecordedTask
from inspector.replay.tasks.verifying import GOTO, SENT, OneTask, Verdict, refused, verdict_document
from inspector.values import Path, one_line, preview, to_json
from inspector.values.generated import every_id
from inspector.values.sameness import essence

R = TypeVar("R", Verdict, Outcome)

MOST_JOBS = 32


@dataclass
class Budget:
    """How much an experiment may spend, and how much it has. Several can share one.

    A run's tokens are known only when it ends, so those under way can go past that limit.
    """

    most_runs: int | None = None
    most_tokens: int | None = None
    runs: int = 0
    tokens: int = 0

    @property
    def is_spent(self) -> bool:
        limits = (self.most_runs, self.runs), (self.most_tokens, self.tokens)
        return any(most is not None and spent >= most for most, spent in limits)


def run_attempts(
    runner: Runner,
    attempts: Iterable[Attempt[R]],
    job: Job,
    at_once: int = 1,
    budget: Budget | None = None,
) -> Generator[tuple[Attempt[R], Future[R]], None, None]:
    """Run attempts, and yield each as it ends, with a future that has its result or its error.

    The next is taken only when it can start, so a search may choose it by what it has seen.
    Closing the generator stops those that are under way.
    """
    budget, due = budget or Budget(), iter(attempts)
    news: SimpleQueue[Event | Future[R]] = SimpleQueue()
    own = Job(job.options, news.put, Cancel())
    running: dict[Future[R], Attempt[R]] = {}
    with ThreadPoolExecutor(at_once) as pool, job.cancel.stopping(own.cancel.set):
        try:
            while True:
                while len(running) < at_once and not budget.is_spent and not own.cancel.is_set():
                    if (attempt := next(due, None)) is None:
                        break
                    budget.runs += 1
                    if at_once > 1:
                        future = pool.submit(runner.run, attempt, own)
                    else:  # A debugger's prompt needs the caller's thread.
                        future = _run_here(runner, attempt, job)
                    running[future] = attempt
                    future.add_done_callback(news.put)
                if not running:
                    break
                if not isinstance(item := news.get(), Future):
                    job.on_event(item)
                    continue
                budget.tokens += 0 if item.exception() else sum(item.result().tokens)
                yield running.pop(item), item
        finally:
            own.cancel.set()
    job.cancel.check()


def _run_here(runner: Runner, attempt: Attempt[R], job: Job) -> Future[R]:
    future: Future[R] = Future()
    try:
        future.set_result(runner.run(attempt, job))
    except Refusal as refusal:
        future.set_exception(refusal)
    return future


@dataclass(frozen=True)
class Experiment:
    """Recorded tasks, each to be run alone a number of times, with the same changes."""

    tasks: Sequence[RecordedTask]
    repeat: int = 1
    jobs: int = 1
    """How many run at once, each in a child of its own."""
    edits: Sequence[Assignment] = ()
    models: ModelChanges = field(default_factory=ModelChanges)
    expect: Expression | None = None
    """Over a task's writes, by channel."""
    ignored: Sequence[Path] = ()
    prompt: Callable[[str], str | None] | None = None
    """As in `OneTask`, and for one job only."""

    def __post_init__(self) -> None:
        if self.repeat < 1 or not 1 <= self.jobs <= MOST_JOBS:
            raise Refusal(f"Trials need a repeat of 1 or more, and 1 to {MOST_JOBS} jobs.")
        if self.expect and self.tasks:
            _check_spelling(self.expect, self.tasks[0].history)
        if (node := self.models.node) and not any(
            each.is_named([node]) for task in self.tasks for each in (task, *task.inner())
        ):
            raise Refusal(f"None of the tasks to run is of a node {node!r}, or has one inside.")

    @property
    def count(self) -> int:
        """How many times a task will run, in all."""
        return len(self.tasks) * self.repeat


def _check_spelling(expect: Expression, history: History) -> None:
    """Refuse an expectation that misspells a channel.

    Today's code may write a channel that the recording lacks, so only a near miss is refused.
    """
    known = [*history.record(history.head).versions, GOTO, SENT, INTERRUPT, REQUEST, STATE]
    for name in sorted(expect.names.difference(known)):
        if get_close_matches(name, known, cutoff=0.85):
            raise Refusal(f"There is no channel {name!r}.", suggest(name, known))


class Trial(NamedTuple):
    verdict: Verdict
    number: int
    """Among those of its task, from 1."""
    expected: bool | None = None
    doubt: str | None = None
    """Why the expectation could not be evaluated. It then counts as not met."""
    outcome: int = 0
    """Shared by the trials of a task that wrote the same; 1 is the commonest. 0 until the end."""
    group: int = 0
    """Likewise, for those that did the same, however a model worded it."""


class TrialGroup(NamedTuple):
    label: str
    """What they did, on one printable line."""
    trials: list[Trial]


def trial_document(trial: Trial) -> dict[str, Any]:
    return {
        **verdict_document(trial.verdict),
        "trial": trial.number,
        "outcome": trial.outcome,
        "expected": trial.expected,
        "group": trial.group,
        "did": what_it_did(trial.verdict),
        "replies": [to_json(m.reply.fields) for m in trial.verdict.made if m.is_chat and m.reply],
    }


def have_passed(trials: Sequence[Trial]) -> bool:
    """Return whether all are as expected, or else the same, and some ran on today's code alone."""
    if all(trial.verdict.result == "recorded" for trial in trials):
        return False
    return all(
        trial.verdict.result in ("same", "recorded") if trial.expected is None else trial.expected
        for trial in trials
    )


def group_trials(trials: Sequence[Trial]) -> list[TrialGroup]:
    """Group trials by what they did, the commonest first. They may be of several tasks."""
    found = defaultdict(list)
    for trial in trials:
        found[_behaviour(trial.verdict)].append(trial)
    groups = [TrialGroup(what_it_did(each[0].verdict), each) for each in found.values()]
    return sorted(groups, key=lambda group: -len(group.trials))


def what_it_did(verdict: Verdict) -> str:
    if verdict.failure:
        return f"✗ {one_line(verdict.failure.summary, 100)}"
    if verdict.made:
        return choices_line(_choices(verdict))
    return f"writes {preview(verdict.writes, 100)}"


def _choices(verdict: Verdict) -> dict[str, Any]:
    return choices_in(verdict.writes, one_word=True)


def _behaviour(verdict: Verdict) -> Hashable:
    if verdict.failure or not verdict.made:
        return _writes(verdict)
    return json.dumps(_choices(verdict), sort_keys=True)


def _writes(verdict: Verdict) -> Hashable:
    if failure := verdict.failure:
        # A provider's error has the id of its request in it.
        return failure.type, re.sub(r"\w*\d\w{7,}", "", failure.message)
    return json.dumps(essence(verdict.writes, every_id), sort_keys=True)


def run_trials(
    runner: Runner,
    experiment: Experiment,
    job: Job,
    on_trial: Callable[[Trial], None] = lambda _: None,
) -> list[Trial]:
    """Run an experiment, and return its trials by task and number. `on_trial` gets each at once.

    After a stop, those that had finished are returned.
    """
    numbers: dict[int, tuple[RecordedTask, int]] = {}

    def attempts() -> Iterable[Attempt[Verdict]]:
        for task in experiment.tasks:
            reach = OneTask(task, experiment.ignored, experiment.prompt)
            for number in range(1, experiment.repeat + 1):
                attempt = reach.attempt(experiment.edits, experiment.models)
                numbers[id(attempt)] = task, number
                yield attempt

    finished = []
    ended = run_attempts(runner, attempts(), job, max(min(experiment.jobs, experiment.count), 1))
    with suppress(Stopped), closing(ended):
        for attempt, future in ended:
            task, number = numbers.pop(id(attempt))
            finished.append(_judged(experiment, _verdict(experiment, task, future, job), number))
            on_trial(finished[-1])
    return numbered(experiment, finished)


def _verdict(
    experiment: Experiment, task: RecordedTask, future: Future[Verdict], job: Job
) -> Verdict:
    try:
        return future.result()
    except (Stopped, LoadFailure, NeedsContext, NoGraph, ActNotAllowed):
        raise
    except Refusal as refusal:
        # Among many threads, one that cannot be run, or that an edit does not fit, is one row.
        if experiment.tasks[0].history is experiment.tasks[-1].history:
            raise
        return refused(task, refusal, job.options)


def _judged(experiment: Experiment, verdict: Verdict, number: int) -> Trial:
    if experiment.expect is None:
        return Trial(verdict, number)
    return Trial(verdict, number, *judge(experiment.expect, verdict))


def numbered(experiment: Experiment, finished: Sequence[Trial]) -> list[Trial]:
    """Sort trials by task and number, and give each its `outcome` and `group`."""
    places = {id(task): place for place, task in enumerate(experiment.tasks)}
    trials = sorted(finished, key=lambda trial: (places[id(trial.verdict.task)], trial.number))

    def ranks(key: Callable[[Verdict], Hashable]) -> list[int]:
        marks = [(id(trial.verdict.task), key(trial.verdict)) for trial in trials]
        so_far, rank = Counter[int](), {}
        for mark, _ in Counter(marks).most_common():
            so_far[mark[0]] += 1
            rank[mark] = so_far[mark[0]]
        return [rank[mark] for mark in marks]

    rows = zip(trials, ranks(_writes), ranks(_behaviour), strict=True)
    return [trial._replace(outcome=outcome, group=group) for trial, outcome, group in rows]
