"""The Timeline pane: the steps of the graph that the cursor is in, and what happened in each."""

from collections.abc import Mapping
from functools import partial

from rich.cells import cell_len

from inspector.debugger.folding import is_folded
from inspector.debugger.position import Position
from inspector.debugger.state import State
from inspector.debugger.timeline import NODE, Entry, Timeline
from inspector.history import short_ids
from inspector.history.wording import counted, step_number
from inspector.tui.host import Go, Perform
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.folds import Folds
from inspector.tui.panes.pane import Pane
from inspector.tui.panes.steps import (
    Detail,
    costs,
    detail_of,
    ending_spans,
    lanes,
    remarks,
    what_it_did,
)
from inspector.tui.spans import Span

_READ_AHEAD = 12
_MOST_READ_AHEAD = 1000
_MOST_DETAILS = 20_000
_WIDEST_NAME = 18

_Key = tuple[str, str]


def _key(entry: Entry) -> _Key:
    return entry.history.thread, entry.checkpoint.id


class TimelinePane(Pane):
    """It reads only the steps near those in sight, and folds each as it learns of it."""

    label = "Timeline"
    follows_cursor = False
    marks_cursor_unfocused = True
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("timeline")
        self.timeline: Timeline | None = None
        self._problem_marks: Mapping[str, str] = {}
        self._state: State | None = None
        self._details: dict[_Key, Detail] = {}
        self._idle: set[_Key] = set()
        """The steps that may be folded."""
        self._judged: set[_Key] = set()
        """Those of which that is known, under the present marks."""
        self._folds = Folds(0)
        self._name_width = 0
        self._position: Position | None = None
        self._here: int | None = None
        """The cursor's place among the entries."""
        self._asked: range | None = None

    def mark_problems(self, roles: Mapping[str, str]) -> None:
        """The role of each mark, by checkpoint id."""
        if roles != self._problem_marks:
            self._problem_marks = roles
            self._refold()

    def follow(self, state: State) -> None:
        was, self._state = self._state, state
        if not was or _marks(was) != _marks(state):
            self._judged, self._asked = set(), None
            self._refold()
        if not (position := state.position):
            return
        if was and was.position is position and was.timeline is state.timeline:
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
        was, left = self._position, self._here
        at_its_ending = self.selected and self.selected.position == position
        self._position, self._here = position, timeline.row_of(position)
        if timeline is not self.timeline:
            # The oldest row of a partly loaded thread lacked its parent.
            if len(self._details) > _MOST_DETAILS or not (was or position).history.complete:
                self._details, self._idle = {}, set()
            if not was or (was.thread, was.path) != (position.thread, position.path):
                self._name_width, self._judged = 0, set()
            # The end of a branch may have gained children or subagents.
            for entry in self.timeline.ends if self.timeline else ():
                self._judged.discard(_key(entry))
            self.timeline, self._asked = timeline, None
            self._refold(anchored=False)
        elif any(
            at is not None and _key(timeline.entries[at]) in self._idle for at in (left, self._here)
        ):
            self._refold()
        if not was or was.thread != position.thread:
            self.refresh()
        for at in (left, self._here):
            self.refresh_line(self._folds.row_of(at or 0))
        if self._here is not None:
            row = self._folds.row_of(self._here)
            self.place_cursor(row + 1 if at_its_ending and self.cursor == row + 1 else row)
            self.reveal(self.cursor)

    def _refold(self, *, anchored: bool = True) -> None:
        """With `anchored`, the cursor's row, or else the top one, stays where it is in the pane."""
        timeline, state, position = self.timeline, self._state, self._position
        if not (timeline and state and position):
            return
        before, top = self._folds, self.scroll_offset.y
        anchor = self.cursor if top <= self.cursor < top + self.size.height else top
        folded = () if state.unfolded else filter(self._is_hidden, timeline.rows_of(self._idle))
        self._folds = folds = Folds(len(timeline.entries), folded)
        cursor = folds.row_of(before.entries_at(self.cursor).start)
        self.set_rows(LazyRows(folds.size, partial(self._row, timeline, folds)))
        if anchored and folds.runs != before.runs:
            self.place_cursor(cursor, reveal=False)
            y = folds.row_of(before.entries_at(anchor).start) - (anchor - top)
            self.scroll_to(y=max(y, 0), animate=False, immediate=True, force=True)
        if not position.history.complete:
            self.set_note(f"newest {counted(len(timeline.entries), 'row')}; loading the rest…")
        else:
            self.set_note("U unfolds steps that changed nothing" if folds.count else "")

    def _is_hidden(self, at: int) -> bool:
        assert self.timeline and self._state
        entry, base = self.timeline.entries[at], self._state.base
        is_marked = entry.checkpoint.id in self._problem_marks or (
            base and base.place == _key(entry)
        )
        return not (at == self._here or entry.forked or is_marked)

    def highlighted(self, row: Row) -> None:
        if row.position:
            self.host.request(Go(*row.position.place))

    def chosen(self, row: Row) -> None:
        self.host.request(Perform("step_into" if row.position else "unfold"))

    def _row(self, timeline: Timeline, folds: Folds, row: int) -> Row:
        assert self._state
        run = folds.entries_at(row)
        entry, digits = timeline.entries[run.start], len(str(len(timeline.entries))) + 1
        if _key(entry) not in self._judged:
            self._ask_for_details(row)
        if len(run) > 1:
            text = f" {'':{digits}} {len(run):,} steps that changed nothing"
            return Row([("  ", ""), *lanes(entry, "·", "dim"), (text, "dim")])
        position = Position(entry.history, entry.checkpoint)
        current = self._position or position
        # A step that the open fork shares with its origin is visited as the fork's.
        if not entry.forked and not entry.ending:
            own = current.history.by_id.get(entry.checkpoint.id)
            if own and timeline.row_of(current.to(own)) == run.start:
                position = current.to(own)
        detail = self._details.get(_key(entry))
        if ending := entry.ending:
            spans = ending_spans(entry, ending, detail)
            return Row(spans, value=ending.error or spans[-1][0], position=position)
        pointer: Span = ("▶ ", "bold accent") if run.start == self._here else ("  ", "")
        if detail is None:
            return Row([pointer, *lanes(entry, NODE, "dim")], position=position)
        number = f" {step_number(detail.step.number):>{digits}} "
        spans = [pointer, *self._marked_lanes(entry, detail), (number, "dim")]
        width = self.look.width
        if entry.forked:
            name = short_ids([entry.history.thread], 4)[entry.history.thread]
            spans += [(f"{name}  ", "keyword"), *remarks(self._state, entry, detail)]
            return Row(spans, value=entry.checkpoint.id, position=position)
        is_other = position.thread != current.thread
        spans += self._who(detail, width, "node" if detail.step.ran and not is_other else "dim")
        spans += [*remarks(self._state, entry, detail), *what_it_did(entry, detail)]
        right = costs(self._state, entry, detail, width)
        return Row(spans, right, value=entry.checkpoint.id, position=position)

    def _who(self, detail: Detail, width: int, role: str) -> list[Span]:
        who, mark = detail.summary.who, " ▸" if detail.has_subgraph else ""
        padding = max(min(self._name_width, width // 5) - cell_len(who + mark), 0)
        return [(who, role), (mark, "accent"), (" " * (padding + 2), "")]

    def _marked_lanes(self, entry: Entry, detail: Detail) -> list[Span]:
        if entry.forked:
            return lanes(entry, "✎" if detail.edited else "◇", "keyword")
        if role := ("bad" if detail.step.problem else self._problem_marks.get(entry.checkpoint.id)):
            return lanes(entry, "▲", role)
        return lanes(entry, NODE, "accent")

    def _ask_for_details(self, row: int) -> None:
        state, folds, timeline = self._state, self._folds, self.timeline
        assert state and timeline
        top, height = self.scroll_offset.y, self.size.height
        if not top <= row < top + height or folds.entries_at(row).start in (self._asked or ()):
            return
        # The more that folds away, the more it takes to fill the pane.
        ahead = _READ_AHEAD + min(folds.count, _MOST_READ_AHEAD)
        first, last = folds.entries_at(top).start, folds.entries_at(top + height).stop
        self._asked = range(max(first - ahead, 0), last + ahead)
        near = timeline.entries[self._asked.start : self._asked.stop]
        entries = {_key(entry): entry for entry in near if _key(entry) not in self._judged}
        known = {key: self._details[key] for key in entries if key in self._details}
        judged = self._judged

        def work() -> dict[_Key, tuple[Detail, bool]]:
            found = {}
            for history in {entry.history: None for entry in entries.values()}:
                line = [e.checkpoint for e in entries.values() if e.history is history]
                for at in history.walk(line, writes=True):
                    old = known.get((history.thread, at.id))
                    is_settled = old and not old.unfinished and history.children(at)
                    detail = old if old and is_settled else detail_of(history, at)
                    idle = not detail.summary.spans or detail.step.source == "input"
                    found[history.thread, at.id] = detail, idle and is_folded(state, history, at)
            return found

        def done(found: dict[_Key, tuple[Detail, bool]]) -> None:
            for key, (detail, idle) in found.items():
                self._details[key] = detail
                (self._idle.add if idle else self._idle.discard)(key)
                size = cell_len(detail.summary.who) + 2 * detail.has_subgraph
                if detail.summary.spans and size <= _WIDEST_NAME:
                    self._name_width = max(self._name_width, size)
            if self.timeline is timeline:
                judged.update(found)
            self._refold()

        self.host.jobs.start(Lane.TIMELINE_ROWS, work, done, overtake=False)


def _marks(state: State) -> object:
    """What decides which steps are folded, and what is noted beside them."""
    return state.saved, state.base, state.unfolded, len(state.family)
