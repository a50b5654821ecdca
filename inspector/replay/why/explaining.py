"""Answering why a task went wrong. Every front end calls `explain`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from msgspec.structs import replace

from inspector.analysis.calls import ModelCall
from inspector.analysis.why.explanation import Explanation, Spent
from inspector.analysis.why.searching import CauseSearch
from inspector.analysis.why.symptom import Symptom
from inspector.analysis.why.trail import Trail
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.history.wording import counted
from inspector.replay.calls.rebuilding import rebuild
from inspector.replay.events import Notice
from inspector.replay.experiments import MOST_JOBS
from inspector.replay.job import Job
from inspector.replay.runners.local import LocalRunner
from inspector.replay.tasks.recorded import tasks_from
from inspector.replay.why.culprit import Culprit, find_culprit
from inspector.replay.why.differences import Contrast, MixedRuns, contrasts
from inspector.replay.why.forecasting import forecast
from inspector.replay.why.proving import Prover, Searched, proved
from inspector.replay.why.spending import Spending
from inspector.values import to_json
from inspector.values.messages import messages_in

BUDGET = 200
JOBS = 4
_MOST_LISTED_DIFFERENCES = 50


@dataclass(frozen=True)
class Inquiry:
    """What the user asks about a thread, and how much the answer may cost."""

    history: History
    symptom: Symptom
    at: Checkpoint | None = None
    good: History | None = None
    """A run that went well."""
    keep: Sequence[str] = ()
    """Texts that are never cut."""
    rebuild: bool = False
    """Whether to run the code up to its calls, to see system prompts and tools' descriptions."""
    prove: bool = False
    budget: int = BUDGET
    jobs: int = JOBS
    fresh: bool = False
    """Whether to ask anew where trials are kept."""
    until: Checkpoint | None = None
    """Look for the task on the way to this checkpoint, and not to the head."""
    reply_id: str | None = None
    """The reply that is meant, where several show the symptom."""

    def __post_init__(self) -> None:
        if self.budget < 1 or not 1 <= self.jobs <= MOST_JOBS:
            raise Refusal(f"A proof needs a budget of 1 or more, and 1 to {MOST_JOBS} jobs.")


def explain(
    runner: Callable[[], LocalRunner],
    inquiry: Inquiry,
    job: Job,
    on_progress: Callable[[Spent], None] = lambda _: None,
) -> Explanation:
    """List the suspects, and prove the causes if that is asked for. A proof's result is kept.

    With neither `rebuild` nor `prove`, `runner` is not called and no code runs.
    """
    symptom = inquiry.symptom
    culprit = find_culprit(inquiry.history, symptom, inquiry.at, inquiry.until, inquiry.reply_id)
    trail = Trail(inquiry.history, culprit.task.checkpoint, job.cancel)
    clues = symptom.clues(culprit.call.message if culprit.call else None, culprit.written)
    requests = _requests(runner() if inquiry.rebuild else None, culprit, trail, job)
    suspects = trail.suspects(clues, requests) if clues else []
    without_model = inquiry.good if culprit.call is None else None
    for first in islice(contrasts(culprit, inquiry.good) if inquiry.good else (), 1):
        suspects += map(first.fragment, range(len(first.differences))[:_MOST_LISTED_DIFFERENCES])
    found = Explanation(
        culprit.described(symptom),
        "unproved",
        Spent(),
        inquiry.budget,
        tuple(suspects),
        good=without_model.thread if without_model else None,
        forecast=culprit.call and forecast(culprit.call, inquiry.budget, None, trail.calls),
    )
    if not inquiry.prove:
        return found
    spending = Spending(
        culprit, job, inquiry.budget, inquiry.jobs, on_progress, fresh=inquiry.fresh
    )
    good = inquiry.good
    words = json.dumps(to_json(good.values(good.head)), ensure_ascii=False) if good else None
    limits = inquiry.budget, inquiry.jobs, inquiry.keep
    prover = Prover(runner(), job, symptom, trail, spending, *limits, clues, words)
    result = None
    try:
        if without_model:
            searched = _try_values(runner(), prover, culprit, without_model)
        else:
            searched = prover.prove(culprit, only_a_model=_ran_a_tool(culprit))
        if failed := spending.spent.failed:
            failures = f"{counted(failed, 'trial')} gave no evidence. The last:"
            prover.notes.append(f"{failures} {spending.last_failure}")
        result = replace(
            found,
            **searched._asdict(),
            spent=spending.spent,
            forecast=spending.promised,
            unfinished=prover.unfinished,
            notes=tuple(dict.fromkeys(prover.notes)),
        )
        return result
    finally:
        spending.close(result)


def _requests(
    runner: LocalRunner | None, culprit: Culprit, trail: Trail, job: Job
) -> list[ModelCall]:
    """Return the newest request of each node and agent. With a runner, unknown ones are rebuilt."""
    calls = [*trail.calls, *([culprit.call] if culprit.call else [])]
    # Subagents share a node's name, and are told apart by the names that their replies have.
    newest = {(c.path, c.agent, c.purpose, c.message and c.message.name): c for c in calls}
    known = [call for call in newest.values() if call.request]
    if runner is None:
        return known
    history = culprit.task.history
    tasks = {
        task.task.id: task
        for call in newest.values()
        for task in tasks_from(history, call.checkpoint)
        if task.task.id == call.task and not call.request
    }
    if culprit.call is None and not _ran_a_tool(culprit):
        tasks[culprit.task.task.id] = culprit.task
    rebuilt = (call for task in tasks.values() for call in rebuild(runner, task, job).calls)
    return [*known, *(call for call in rebuilt if call.request)]


def _ran_a_tool(culprit: Culprit) -> bool:
    messages = (message for value in culprit.written.values() for message in messages_in(value))
    return culprit.call is None and any(message.role == "tool" for message in messages)


def _try_values(runner: LocalRunner, prover: Prover, culprit: Culprit, good: History) -> Searched:
    """Search the input, and each later step for as long as all the good values do not mend it."""
    runs = MixedRuns(runner, prover.job, prover.symptom, culprit, prover.spending)
    most = counted(prover.budget, "run")
    prover.job.on_event(Notice(f"A proof takes at most {most} in memory, and asks no model."))
    searched: Searched | None = None
    for contrast in contrasts(culprit, good):
        if contrast.differences:
            searched = _try_contrast(prover, runs, contrast, culprit)
            if searched.verdict != "anyway":
                break
    if searched is None:
        raise Refusal(
            f"Thread {good.thread!r} differs in no value at any step that both runs take.",
            "Name a run of the same graph that went well with another input.",
        )
    return searched


def _try_contrast(
    prover: Prover, runs: MixedRuns, contrast: Contrast, culprit: Culprit
) -> Searched:
    count = len(contrast.differences)
    search = CauseSearch(partial(runs.samples, contrast), count)
    verdict = prover.run(search)
    causes = [proved(contrast.fragment(each.part), each, culprit.place) for each in search.causes]
    return Searched(verdict, tuple(causes), (), search.whole, search.bare)
