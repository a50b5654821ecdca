"""How a recorded task did on today's code: one verdict, or the counts of many trials."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from inspector.debugger.position import Position
from inspector.replay import RecordedTask, Trial, Verdict, group_trials
from inspector.values import one_line
from inspector.views.change import change_rows
from inspector.views.outcome import failure_rows
from inspector.views.rows import Row, Spans, heading, indented, note, spaced

RESULT_ROLES = {
    "same": "good",
    "different": "warn",
    "failed": "bad",
    "stopped": "warn",
    "recorded": "",
}

_EXPECTED = {None: ("", ""), True: ("as expected", ""), False: ("not as expected", "bad")}
_WORDINGS_SHOWN = 3


def task_place(task: RecordedTask, *, thread: bool = False) -> str:
    """Return `checkout/pay  from step 4 (a563985)`."""
    sent = "" if task.send_index is None else f"[{task.send_index}]"
    text = f"{'/'.join(task.path)}{sent}  from step {task.step} ({task.checkpoint.short})"
    return f"{text} of {task.history.thread}" if thread else text


def verdict_rows(
    verdict: Verdict, expected: bool | None = None, *, thread: bool = False, frames: bool = False
) -> Iterator[Row]:
    """Yield the result, and how today's writes differ. With `frames`, a failure has its lines."""
    task = verdict.task
    result = f"{verdict.result:9}", RESULT_ROLES[verdict.result]
    spans = spaced([result], [(task_place(task, thread=thread), "")], [_EXPECTED[expected]])
    yield Row(spans, position=Position(task.history, task.checkpoint))
    if verdict.failure and frames and not verdict.effect:
        yield from indented(failure_rows(verdict.failure))
    else:
        yield from [note(verdict.failure.summary, "", depth=1)] if verdict.failure else ()
        yield from indented(change_rows(verdict.changes))
    yield from _remarks(verdict)


def _remarks(verdict: Verdict) -> Iterator[Row]:
    for each in verdict.answered:
        yield note(each.sentence, "", depth=1)
    if verdict.reason:
        yield note(verdict.reason, "", depth=1)
    if changes := verdict.request_changes:
        yield note("Today's request differs from the captured one:", "warn", depth=1)
        yield from indented(change_rows(changes), 2)


def verdict_line(verdict: Verdict) -> str:
    """Return the verdict as one sentence, without its full stop."""
    node = "/".join(verdict.task.path)
    if verdict.effect and verdict.result == "stopped":
        return f"{node} was stopped before it {verdict.effect.phrase}"
    if verdict.result == "recorded":
        return f"{node} would act, so it took its recorded result"
    if verdict.failure:
        return f"{node} failed: {verdict.failure.summary}"
    if not (verdict.task.task.rows or verdict.task.task.handed_off):
        return f"{node} ran, and the recording has no result to compare"
    told = "did as it was recorded" if verdict.result == "same" else "differs from the recording"
    return f"{node}{', changed by hand,' * bool(verdict.by_hand)} {told}"


def trial_rows(trials: Sequence[Trial], *, thread: bool) -> Iterator[Row]:
    """Yield each task, with its trials grouped by what they did."""
    for _, each in groupby(trials, key=lambda trial: id(trial.verdict.task)):
        own = list(each)
        yield heading(task_place(own[0].verdict.task, thread=thread))
        yield from group_rows(own)
        yield from _remarks(own[0].verdict)


def group_rows(trials: Sequence[Trial]) -> Iterator[Row]:
    """Yield each thing that the trials did, how often, and the commonest wordings of its reply."""
    for group in group_trials(trials):
        met = sum(bool(trial.expected) for trial in group.trials)
        facts = [
            spent(group.trials),
            "as recorded" if all(t.verdict.result == "same" for t in group.trials) else "",
            "" if group.trials[0].expected is None else f"{met} as expected",
        ]
        details = [(", ".join(filter(None, facts)), "dim")]
        yield Row([(group.label, "")], details, _times(len(group.trials)), depth=1)
        said = Counter(" ".join(trial.verdict.reply_texts).strip() for trial in group.trials)
        wordings = [(text, count) for text, count in said.most_common() if " " in text]
        for text, count in wordings[:_WORDINGS_SHOWN]:
            yield Row([(one_line(text, 100), "")], lead=_times(count), depth=3)
        if rest := wordings[_WORDINGS_SHOWN:]:
            yield note(f"and {len(rest)} more, which --json has", depth=6)


def _times(count: int) -> Spans:
    return [(f"{count:>3} × ", "")]


def spent(trials: Sequence[Trial]) -> str:
    """Return the tokens and the time that a trial took on average."""
    tokens = sum(sum(trial.verdict.tokens) for trial in trials) // len(trials)
    seconds = sum(trial.verdict.seconds for trial in trials) / len(trials)
    return f"{tokens:,} tokens, " * bool(tokens) + f"{seconds:.1f} s"


def total_row(trials: Sequence[Trial]) -> Row:
    results = Counter(trial.verdict.result for trial in trials)
    counts = [f"{count} {result}" for result, count in results.items()]
    if trials[0].expected is not None:
        counts.append(f"{sum(bool(t.expected) for t in trials)} of {len(trials)} as expected")
    if changed := sum(bool(trial.verdict.request_changes) for trial in trials):
        counts.append(f"{changed} with a request that differs")
    return note(", ".join(counts))
