"""The Trials tab: what a step did over many runs, as bars that fill in."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from inspector.debugger.state import State
from inspector.history.wording import duration, step_number
from inspector.tui.lanes import Lane
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, paragraph
from inspector.tui.spans import Span, fit
from inspector.values import preview

if TYPE_CHECKING:
    from inspector.debugger.trials import Tally
    from inspector.replay import Group, Trial

_ROLES = ("accent", "dim")
_LONGEST_REPLY = 2000


class Tried(NamedTuple):
    """What a row stands for: one trial, or the first of a group."""

    trial: "Trial"


class TrialsPane(Pane):
    label = "Trials"
    offered = False
    follows_cursor = False
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("trials")
        self._tally: Tally | None = None
        self._is_running = False
        self._open: frozenset[object] = frozenset()

    def follow(self, state: State) -> None:
        if state.trials is not self._tally or (self._is_running and not state.is_running):
            self._tally, self._is_running = state.trials, state.is_running
            self._draw()

    def on_resize(self) -> None:
        self._draw()

    def _draw(self) -> None:
        if not (tally := self._tally):
            return
        done, due = sum(len(arm.trials) for arm in tally.arms), tally.repeat * len(tally.arms)
        if self._is_running:
            self.set_note(f"{done:,} of {due:,}  x stops")
        else:
            stopped = f"stopped after {done:,} of {due:,}  " * (done < due)
            self.set_note(f"{stopped}Enter lists them, f forks one")
        unfolded, width = self._open, self.text_width

        def work() -> list[Row]:
            return list(_Table(tally, width).rows(unfolded))

        def show(rows: list[Row]) -> None:
            self.set_rows(rows, None if self.selected and self.selected.item else 1)

        self.host.jobs.start(Lane.TRIALS, work, show, overtake=False)

    def chosen(self, row: Row) -> None:
        if row.key is not None:
            self._open ^= {row.key}
            self._draw()


class _Table:
    """A row for each outcome, and a column for each arm."""

    def __init__(self, tally: "Tally", width: int) -> None:
        self._tally, self._width = tally, width
        self._column = min(width * 3 // 5 // len(tally.arms), 28)
        self._first = min(width - self._column * len(tally.arms), 80)

    def _row(self, first: Sequence[Span], cells: Sequence[Sequence[Span]]) -> list[Span]:
        columns = (fit([(" ", ""), *cell], self._column) for cell in cells)
        return [*fit(first, self._first), *(span for column in columns for span in column)]

    def rows(self, unfolded: frozenset[object]) -> Iterator[Row]:
        from inspector.replay import Group, group_trials

        arms, task = self._tally.arms, self._tally.arms[0].task
        headings = [f"✎ {arm.edits}" if arm.edits else arm.label for arm in arms]
        what = [(" › ".join(task.path), "node"), (f" from step {step_number(task.step)}", "dim")]
        yield Row(self._row(what, [[(heading, "bold")] for heading in headings]))
        groups = group_trials([trial for arm in arms for trial in arm.trials])
        tables = [(group, self._by_arm(group)) for group in groups]
        for group, by_arm in sorted(tables, key=lambda table: [-len(each) for each in table[1]]):
            yield from self._group(group, by_arm, group.label in unfolded)
        if expect := self._tally.expect:
            met = [(sum(bool(t.expected) for t in arm.trials), len(arm.trials)) for arm in arms]
            cells = [[(f"{n} of {m}", "good" if n == m else "warn")] * bool(m) for n, m in met]
            yield Row(self._row([("  meets ", "dim"), (expect, "key")], cells))
        means = [[(_cost(Group("", [*arm.trials])), "dim")] if arm.trials else [] for arm in arms]
        yield Row(self._row([("  each, on average", "dim")], means))
        for notice in self._tally.notices:
            yield from paragraph([(notice, "dim")], self._width, "  ")

    def _by_arm(self, group: "Group") -> list[list["Trial"]]:
        members = {id(trial) for trial in group.trials}
        return [[t for t in arm.trials if id(t) in members] for arm in self._tally.arms]

    def _group(self, group: "Group", by_arm: list[list["Trial"]], is_open: bool) -> Iterator[Row]:
        from inspector.analysis.costs import bar

        repeat, first = self._tally.repeat, group.trials[0]
        digits = len(str(repeat))
        cells = [
            [
                (f"{len(trials):>{digits}} ", "" if trials else "faint"),
                (bar(len(trials), repeat, self._column - digits - 3), role),
            ]
            for trials, role in zip(by_arm, _ROLES, strict=False)
        ]
        label = [
            ("▾ " if is_open else "▸ ", "dim"),
            (group.label, "bad" * bool(first.verdict.failure)),
        ]
        yield Row(self._row(label, cells), key=group.label, value=group.label, item=Tried(first))
        for arm, trials in zip(self._tally.arms, by_arm, strict=True) if is_open else ():
            for trial in trials:
                yield from self._trial(trial, f"{arm.label}, " * (len(by_arm) > 1))

    def _trial(self, trial: "Trial", arm: str) -> Iterator[Row]:
        from inspector.replay import Group

        verdict = trial.verdict
        said = "\n".join(filter(None, verdict.reply_texts))
        said = said if verdict.made else preview(verdict.writes, _LONGEST_REPLY)
        text = verdict.failure.summary if verdict.failure else said
        spans = [(f"#{trial.number} ", "bold"), (f"{arm}{_cost(Group('', [trial]))}  ", "dim")]
        if trial.expected is not None:
            spans.append(("✓ ", "good") if trial.expected else (f"✗ {trial.doubt or ''} ", "bad"))
        spans.append((text[:_LONGEST_REPLY] + "…" * (len(text) > _LONGEST_REPLY), ""))
        first = [("    ", "")]
        yield from paragraph(
            spans, self._width, " " * 6, first, value=verdict.writes, item=Tried(trial)
        )


def _cost(group: "Group") -> str:
    return f"{group.tokens:,} tok, " * bool(group.tokens) + duration(group.seconds)
