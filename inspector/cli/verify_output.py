"""What `verify` prints: each verdict, or the counts of many trials."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from inspector.cli.diff import change_lines
from inspector.cli.output import paint
from inspector.replay import RecordedTask, Trial, Verdict, group_trials
from inspector.values import one_line, printable

_COLOURS = {"same": "green", "different": "yellow", "failed": "red"}
_WORDINGS_SHOWN = 3


def place(task: RecordedTask, *, thread: bool = False) -> str:
    sent = "" if task.send_index is None else f"[{task.send_index}]"
    text = f"{'/'.join(task.path)}{sent}  from step {task.step} ({task.checkpoint.short})"
    return printable(f"{text} of {task.history.thread}" if thread else text)


def verdict_lines(trial: Trial, *, thread: bool = False) -> Iterator[str]:
    verdict = trial.verdict
    result = paint(f"{verdict.result:9}", _COLOURS[verdict.result])
    met = {None: "", True: "  as expected", False: paint("  not as expected", "red")}
    yield f"{result}  {place(verdict.task, thread=thread)}{met[trial.expected]}"
    if verdict.failure:
        yield f"  {printable(verdict.failure.summary)}"
    yield from change_lines(verdict.changes, depth=1)
    yield from _remarks(verdict)


def _remarks(verdict: Verdict) -> Iterator[str]:
    if verdict.reason:
        yield f"  {printable(verdict.reason)}"
    if changes := verdict.request_changes:
        yield paint("  Today's request differs from the captured one:", "yellow")
        yield from change_lines(changes, depth=2)


def trial_lines(trials: Sequence[Trial], *, thread: bool) -> Iterator[str]:
    for _, each in groupby(trials, key=lambda trial: id(trial.verdict.task)):
        own = list(each)
        yield paint(place(own[0].verdict.task, thread=thread), bold=True)
        yield from group_lines(own)
        yield from _remarks(own[0].verdict)


def group_lines(trials: Sequence[Trial]) -> Iterator[str]:
    for group in group_trials(trials):
        met = sum(bool(trial.expected) for trial in group.trials)
        facts = [
            f"{group.tokens:,} tokens" if group.tokens else "",
            f"{group.seconds:.1f} s",
            "as recorded" if all(t.verdict.result == "same" for t in group.trials) else "",
            "" if group.trials[0].expected is None else f"{met} as expected",
        ]
        details = paint(", ".join(filter(None, facts)), dim=True)
        yield f"  {len(group.trials):>3} × {group.label}  {details}"
        said = Counter(" ".join(trial.verdict.reply_texts).strip() for trial in group.trials)
        wordings = [(text, count) for text, count in said.most_common() if " " in text]
        for text, count in wordings[:_WORDINGS_SHOWN]:
            yield f"      {count:>3} × {one_line(text, 100)}"
        if more := wordings[_WORDINGS_SHOWN:]:
            yield paint(f"            and {len(more)} more, which --json has", dim=True)


def total_line(trials: Sequence[Trial]) -> str:
    results = Counter(trial.verdict.result for trial in trials)
    counts = [f"{count} {result}" for result, count in results.items()]
    if trials[0].expected is not None:
        counts.append(f"{sum(bool(t.expected) for t in trials)} of {len(trials)} as expected")
    if changed := sum(bool(trial.verdict.request_changes) for trial in trials):
        counts.append(f"{changed} with a request that differs")
    return paint(", ".join(counts), dim=True)
