"""The Timeline pane: the steps of the graph that the cursor is in."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from inspector.debugger.position import Position
from inspector.debugger.state import State
from inspector.debugger.timeline import NODE, Entry, Timeline, step_tokens
from inspector.history import Checkpoint, History, Status, Step
from inspector.history.wording import (
    STATUS_MARKS,
    counted,
    duration,
    seconds_between,
    status_detail,
    step_number,
    what_happened,
)
from inspector.tui.host import Go, Perform
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.pane import Pane
from inspector.tui.spans import Span, fit, width_of
from inspector.tui.theme import STATUS_ROLES

_READ_AHEAD = 12
_MOST_LANES = 15
_MOST_DETAILS = 20_000


class _Detail(NamedTuple):
    step: Step
    seconds: float | None
    tokens: int
    edited: list[str]
    has_subgraph: bool


_Key = tuple[str, str]


class TimelinePane(Pane):
    label = "Timeline"
    follows_cursor = False
    marks_cursor_unfocused = True
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("timeline")
        self.timeline: Timeline | None = None
        self._problem_marks: Mapping[str, str] = {}
        self._state: State | None = None
        self._details: dict[_Key, _Detail] = {}
        self._position: Position | None = None
        self._here: int | None = None
        self._asked: range | None = None

    def mark_problems(self, roles: Mapping[str, str]) -> None:
        """The role of each mark, by checkpoint id."""
        self._problem_marks = roles
        self.refresh()

    def follow(self, state: State) -> None:
        was, self._state = self._state, state
        if not was or (was.saved, was.base) != (state.saved, state.base):
            self.refresh()
        if not (position := state.position) or (was and was.position is position):
            return
        call = position.history.call_of(position.checkpoint)
        if call and not (self.timeline and self.timeline.call is call):

            def laid_out(timeline: Timeline) -> None:
                self._show(timeline, (self._state or state).position or position)

            self.host.jobs.start(Lane.LAY_OUT, lambda: Timeline([position.history], call), laid_out)
        elif timeline := self.timeline if call else state.timeline:
            self.host.jobs.cancel(Lane.LAY_OUT)
            self._show(timeline, position)

    def _show(self, timeline: Timeline, position: Position) -> None:
        if timeline is not self.timeline:
            # The oldest row of a partly loaded thread lacked its parent.
            if (
                len(self._details) > _MOST_DETAILS
                or not (self._position or position).history.complete
            ):
                self._details = {}
            self.timeline, self._asked = timeline, None
            self.set_rows(LazyRows(len(timeline.entries), partial(self._row, timeline)))
            steps = counted(len(timeline.entries), "row")
            self.set_note("" if position.history.complete else f"newest {steps}; loading the rest…")
        if not self._position or self._position.thread != position.thread:
            self.refresh()
        self.refresh_line(self._here or 0)
        self._position, self._here = position, timeline.row_of(position)
        self.refresh_line(self._here or 0)
        if self._here is not None:
            at_its_ending = self.selected and self.selected.position == position
            self.place_cursor(self.cursor if at_its_ending else self._here)
            self.reveal(self.cursor)

    def highlighted(self, row: Row) -> None:
        if row.position:
            self.host.request(Go(*row.position.place))

    def chosen(self, row: Row) -> None:
        self.host.request(Perform("step_into"))

    def _row(self, timeline: Timeline, at: int) -> Row:
        entry = timeline.entries[at]
        position = Position(entry.history, entry.checkpoint)
        current = self._position
        # A step that the open fork shares with its origin is visited as the fork's.
        if current and not entry.forked and not entry.ending:
            own = current.history.by_id.get(entry.checkpoint.id)
            if own and timeline.row_of(current.to(own)) == at:
                position = current.to(own)
        pointer: Span = ("▶ ", "bold accent") if at == self._here else ("  ", "")
        if entry.ending:
            return self._ending_row(entry, entry.ending, position)
        detail = self._details.get((entry.history.thread, entry.checkpoint.id))
        if detail is None:
            self._ask_for_details(at)
            return Row([pointer, *_lanes(entry, NODE, "dim")], position=position)
        step = detail.step
        number = step_number(step.number)
        digits = len(str(len(timeline.entries))) + 1
        left = [pointer, *self._marked_lanes(entry, detail), (f" {number:>{digits}} ", "dim")]
        width = self.scrollable_content_region.width
        left += self._what(entry, detail, is_other=position.thread != (current or position).thread)
        column = max(min(width * 2 // 5, 44), 24)
        left = fit(left, column) if width_of(left) <= column else left
        right: list[Span] = []
        if not entry.forked:
            # Where a live run waited for the user, that would pass for its next step's time.
            waited = self._state and entry.checkpoint.parent in self._state.waited
            timed = detail.seconds is not None and not waited
            right = [(f"{duration(detail.seconds or 0) if timed else '':>7}", "dim")]
            if width >= 70 or detail.tokens:
                tokens = f"{detail.tokens:,} tok" if detail.tokens else ""
                right.insert(0, (f"{tokens} ", "dim"))
        return Row(
            [*left, (" ", ""), *self._remarks(entry, detail)],
            right,
            value=entry.checkpoint.id,
            position=position,
        )

    def _marked_lanes(self, entry: Entry, detail: _Detail) -> list[Span]:
        if entry.forked:
            return _lanes(entry, "✎" if detail.edited else "◇", "keyword")
        if role := ("bad" if detail.step.problem else self._problem_marks.get(entry.checkpoint.id)):
            return _lanes(entry, "▲", role)
        return _lanes(entry, NODE, "accent")

    def _what(self, entry: Entry, detail: _Detail, *, is_other: bool) -> list[Span]:
        if entry.forked:
            return [(entry.history.thread, "keyword")]
        role = "node" if detail.step.ran and not is_other else "dim"
        return [(what_happened(detail.step), role), (" ▸" if detail.has_subgraph else "", "accent")]

    def _remarks(self, entry: Entry, detail: _Detail) -> list[Span]:
        assert self._state
        place, base = (entry.history.thread, entry.checkpoint.id), self._state.base
        spans: list[Span] = [
            (f"⚑ {bookmark.note}  ", "warn")
            for bookmark in self._state.saved.bookmarks
            if bookmark.place == place
        ]
        if base and base.place == place:
            spans.append(("◆ marked  ", "keyword"))
        if detail.step.problem:
            spans.append((f"{detail.step.problem}  ", "bad"))
        if detail.edited:
            spans.append((f"edited {' '.join(detail.edited)}  ", "keyword"))
        return spans if entry.forked else [*spans, (" ".join(detail.step.changed), "dim")]

    def _ending_row(self, entry: Entry, ending: Status, position: Position) -> Row:
        role = STATUS_ROLES[ending.name]
        detail = status_detail(ending) or "not known to have finished"
        spans = [("  ", ""), *_lanes(entry, STATUS_MARKS[ending.name], role), (f" {detail}", role)]
        return Row(spans, value=ending.error or detail, position=position)

    def _ask_for_details(self, at: int) -> None:
        if self._asked and at in self._asked:
            return
        assert self.timeline
        top, height = self.scroll_offset.y, self.size.height
        if not top <= at < top + height:
            return
        self._asked = range(max(top - _READ_AHEAD, 0), top + height + _READ_AHEAD)
        entries = self.timeline.entries[self._asked.start : self._asked.stop]
        details = self._details

        def work() -> None:
            for history in {entry.history: None for entry in entries}:
                missing = {
                    entry.checkpoint.id: entry
                    for entry in entries
                    if entry.history is history
                    and (history.thread, entry.checkpoint.id) not in details
                }
                line = [entry.checkpoint for entry in missing.values()]
                for checkpoint in history.walk(line, writes=True):
                    details[history.thread, checkpoint.id] = _detail(Position(history, checkpoint))

        self.host.jobs.start(Lane.TIMELINE_ROWS, work, lambda _: self.refresh(), overtake=False)


def _seconds(history: History, checkpoint: Checkpoint) -> float | None:
    """None where the time since the parent is not a step's: after a fork, a replay or a gap."""
    parent = history.parent(checkpoint)
    if parent is None or history.children(parent)[0] != checkpoint:
        return None
    record, before = history.record(checkpoint), history.record(parent)
    after_fork = history.origin and parent.id <= history.origin.checkpoint < checkpoint.id
    if after_fork or record.source != "loop" or not record.follows(before):
        return None
    return seconds_between(before.time, record.time)


def _detail(position: Position) -> _Detail:
    history, checkpoint = position
    step, parent = history.step(checkpoint), history.parent(checkpoint)
    return _Detail(
        step,
        _seconds(history, checkpoint),
        step_tokens(history, checkpoint),
        [edit.path for edit in history.edits(checkpoint)],
        bool(parent and history.calls(parent)),
    )


def _lanes(entry: Entry, mark: str, role: str) -> list[Span]:
    before, _, after = entry.lanes.partition(NODE)
    if len(before) > _MOST_LANES:
        before = before[: _MOST_LANES - 1] + "…"
    return [(before, "dim"), (mark, role), (after[:_MOST_LANES], "dim")]
