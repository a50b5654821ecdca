"""Running recorded tasks many times, side by side, and counting what comes of them."""

import json
import queue
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

from inspector.analysis.expressions.expression import STATE, Expression, ExpressionError
from inspector.errors import Refusal, suggest
from inspector.history import History
from inspector.history.channels import INTERRUPT
from inspector.replay.cancel import Cancel
from inspector.replay.events import LoadFailure, NeedsContext, OnEvent, Stopped
from inspector.replay.process.launcher import Launcher
from inspector.replay.process.project import NoGraph
from inspector.replay.requests import RunOptions, Variant
from inspector.replay.runs.choices import choices_in, choices_line
from inspector.replay.runs.recorded import RecordedTask
from inspector.replay.runs.verifying import GOTO, SENT, Verdict, refused, verdict_document, verify
from inspector.values import Path, one_line, preview, to_json
from inspector.values.generated import every_id
from inspector.values.sameness import essence

MOST_JOBS = 32


@dataclass(frozen=True)
class Experiment:
    tasks: Sequence[RecordedTask]
    repeat: int = 1
    jobs: int = 1
    """How many run at once, each in a child of its own."""
    variant: Variant = field(default_factory=Variant)
    expect: Expression | None = None
    """Over a task's writes, by channel."""
    options: RunOptions = field(default_factory=RunOptions)
    ignored: Sequence[Path] = ()

    def __post_init__(self) -> None:
        if self.repeat < 1 or not 1 <= self.jobs <= MOST_JOBS:
            raise Refusal(f"Trials need a repeat of 1 or more, and 1 to {MOST_JOBS} jobs.")
        if self.expect and self.tasks:
            _check_spelling(self.expect, self.tasks[0].history)
        if (node := self.variant.models.node) and not any(
            each.is_named([node]) for task in self.tasks for each in (task, *task.inner())
        ):
            raise Refusal(f"None of the tasks to run is of a node {node!r}, or has one inside.")

    @property
    def count(self) -> int:
        """How many times a task will run, in all."""
        return len(self.tasks) * self.repeat


def _check_spelling(expect: Expression, history: History) -> None:
    """Today's code may write a channel that the recording lacks, so only a near miss is refused."""
    known = [*history.record(history.head).versions, GOTO, SENT, INTERRUPT, STATE]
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


class Group(NamedTuple):
    label: str
    """What they did, on one printable line."""
    trials: list[Trial]

    @property
    def tokens(self) -> int:
        """For each trial, on average."""
        return sum(sum(trial.verdict.tokens) for trial in self.trials) // len(self.trials)

    @property
    def seconds(self) -> float:
        return sum(trial.verdict.seconds for trial in self.trials) / len(self.trials)


def trial_document(trial: Trial) -> dict[str, Any]:
    return {
        **verdict_document(trial.verdict),
        "trial": trial.number,
        "outcome": trial.outcome,
        "expected": trial.expected,
        "group": trial.group,
        "did": what_it_did(trial.verdict),
        "replies": [to_json(made.reply.fields) for made in trial.verdict.made if made.reply],
    }


def group_trials(trials: Sequence[Trial]) -> list[Group]:
    """By what they did, the commonest first. They may be of several tasks, and still under way."""
    found = defaultdict(list)
    for trial in trials:
        found[_behaviour(trial.verdict)].append(trial)
    groups = [Group(what_it_did(each[0].verdict), each) for each in found.values()]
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
    launcher: Launcher,
    experiment: Experiment,
    on_trial: Callable[[Trial], None],
    on_event: OnEvent,
    cancel: Cancel | None,
    prompt: Callable[[str], str | None] | None = None,
) -> list[Trial]:
    finished = []
    sides = _side_by_side(launcher, experiment, cancel or Cancel(), on_event, prompt)
    with suppress(Stopped), closing(sides):
        for trial in sides:
            finished.append(trial)
            on_trial(trial)
    return numbered(experiment, finished)


def _side_by_side(
    launcher: Launcher,
    experiment: Experiment,
    cancel: Cancel,
    on_event: OnEvent,
    prompt: Callable[[str], str | None] | None,
) -> Generator[Trial, None, None]:
    """Each as it ends. Events are passed on by the calling thread."""
    if experiment.jobs == 1 or experiment.count == 1:
        for index in range(experiment.count):
            yield _trial(launcher, experiment, index, on_event, cancel, prompt)
        return
    due, own = iter(range(experiment.count)), Cancel()
    news: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def work() -> None:
        try:
            for index in due:
                news.put(_trial(launcher, experiment, index, news.put, own, None))
        except BaseException as error:
            news.put(error)
            own.set()
        finally:
            news.put(None)

    jobs = [threading.Thread(target=work) for _ in range(min(experiment.jobs, experiment.count))]
    working, errors = len(jobs), []
    with cancel.stopping(own.set):
        for job in jobs:
            job.start()
        try:
            while working:
                if (item := news.get()) is None:
                    working -= 1
                elif isinstance(item, BaseException):
                    errors.append(item)
                elif isinstance(item, Trial):
                    yield item
                else:
                    on_event(item)
        finally:
            own.set()
            for job in jobs:
                job.join()
    if errors:
        raise errors[0]


def _trial(
    launcher: Launcher,
    experiment: Experiment,
    index: int,
    on_event: OnEvent,
    cancel: Cancel,
    prompt: Callable[[str], str | None] | None,
) -> Trial:
    cancel.check()
    task, number = experiment.tasks[index // experiment.repeat], index % experiment.repeat + 1
    options, variant, ignored = experiment.options, experiment.variant, experiment.ignored
    try:
        verdict = verify(launcher, task, options, on_event, variant, ignored, prompt, cancel)
    except (Stopped, LoadFailure, NeedsContext, NoGraph):
        raise
    except Refusal as refusal:
        # Among many threads, one that cannot be run, or that an edit does not fit, is one row.
        if experiment.tasks[0].history is experiment.tasks[-1].history:
            raise
        verdict = refused(task, refusal, options)
    if experiment.expect is None or verdict.failure:
        return Trial(verdict, number, None if experiment.expect is None else False)
    try:
        return Trial(verdict, number, bool(experiment.expect.over(verdict.written)))
    except ExpressionError as error:
        return Trial(verdict, number, False, str(error))


def numbered(experiment: Experiment, finished: Sequence[Trial]) -> list[Trial]:
    """By task and number, with `outcome` and `group`."""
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
