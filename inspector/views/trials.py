"""What a step did over many trials, as it was edited and as it was: a bar for each outcome."""

from collections.abc import Iterator, Sequence
from functools import partial

from inspector.analysis.costs import bar
from inspector.debugger.state import TrialTally
from inspector.replay import Trial, group_trials
from inspector.values import preview
from inspector.views.rows import Fold, Row, Span, note
from inspector.views.verdict import spent

_BAR_ROLES = ("accent", "dim")
_BAR = 10
_COLUMN = 16
_LONGEST_REPLY = 2000


def tally_rows(tally: TrialTally) -> Iterator[Row]:
    """Yield a row for each thing that the trials did, with a column for each way of running.

    Each folds its trials. A trial's row has it as its item, and a group's row its first trial.
    """
    arms = tally.arms
    yield Row(lead=[_cell(arm.label, "bold") for arm in arms], key="arms")
    tables = []
    for group in group_trials([trial for arm in arms for trial in arm.trials]):
        members = {id(trial) for trial in group.trials}
        tables.append((group, [[t for t in arm.trials if id(t) in members] for arm in arms]))
    for group, by_arm in sorted(tables, key=lambda table: [-len(each) for each in table[1]]):
        cells = [
            _cell(f"{len(trials):<4} {bar(len(trials), tally.repeat, _BAR)}", role)
            for trials, role in zip(by_arm, _BAR_ROLES, strict=False)
        ]
        yield Row(
            [(group.label, "bad" * bool(group.trials[0].verdict.failure))],
            lead=cells,
            fold=Fold(partial(_trial_rows, tally, by_arm)),
            key=("group", group.label),
            value=group.label,
            item=group.trials[0],
        )
    if tally.expect:
        met = [(sum(bool(t.expected) for t in arm.trials), len(arm.trials)) for arm in arms]
        cells = [_cell(f"{n} of {m}" * bool(m), "good" if n == m else "warn") for n, m in met]
        yield Row([("were good: ", "dim"), (tally.expect, "key")], lead=cells, key="expect")
    means = [f"{arm.label} {spent(arm.trials)}" for arm in arms if arm.trials]
    yield from [note(f"On average: {'; '.join(means)}")] if means else ()
    yield from map(note, tally.notices)


def _cell(text: str, role: str) -> Span:
    return text.ljust(_COLUMN), role


def _trial_rows(tally: TrialTally, by_arm: Sequence[Sequence[Trial]]) -> Iterator[Row]:
    for arm, trials in zip(tally.arms, by_arm, strict=True):
        for trial in trials:
            verdict, label = trial.verdict, f"{arm.label}, " * (len(by_arm) > 1)
            said = "\n".join(filter(None, verdict.reply_texts))
            said = said if verdict.made else preview(verdict.writes, _LONGEST_REPLY)
            spans = [(f"{label}{spent([trial])}  ", "dim")]
            if trial.expected is not None:
                spans += [("✓ ", "good") if trial.expected else (f"✗ {trial.doubt or ''} ", "bad")]
            yield Row(
                [*spans, (verdict.failure.summary if verdict.failure else said, "")],
                lead=[(f"#{trial.number} ", "bold")],
                wraps=True,
                most_lines=4,
                key=(arm.label, trial.number),
                value=verdict.writes,
                item=trial,
            )
