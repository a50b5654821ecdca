"""The Timeline pane: the steps of the graph that the cursor is in, and what happened in each."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise

from rich.cells import cell_len

from inspector.cancel import Cancel
from inspector.debugger.folding import is_folded
from inspector.debugger.position import Position
from inspector.debugger.state import State
from inspector.debugger.timeline import NODE, Timeline, TimelineEntry
from inspector.history.turns import Turn
from inspector.history.wording import STATUS_MARKS, STATUS_ROLES, counted, short_id, step_number
from inspector.pacing import give_way
from inspector.tui.host import GoTo, Perform
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows
from inspector.tui.panes.folds import Folds
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.views.rows import Row, Span, Spans
from inspector.views.timeline import (
    StepDetail,
    a_step_behind,
    cost_spans,
    deed_spans,
    ending_spans,
    read_step,
    remark_spans,
    turn_spans,
)

_READ_AHEAD = 12
_MOST_READ_AHEAD = 1000
_MOST_DETAILS = 20_000
_WIDEST_NAME = 18
_MOST_LANES = 15
_ROOM_FOR_TOKENS = 90
_NOTICEABLE_SECONDS = 0.1
_SHORT_CHAT = 3
"""A thread of more turns than this has all but the cursor's folded."""

_Key = tuple[str, str]


def _key(entry: TimelineEntry) -> _Key:
    return entry.history.thread, entry.checkpoint.id


class TimelinePane(Pane):
    """A row for each step. It reads only those near the view, and folds them as it learns."""

    label = "Timeline"
    follows_cursor = False
    prepares_hidden = True
    marks_cursor_unfocused = True
    chooses_on_click = False
    scrolls_in_leaps = True

    def __init__(self) -> None:
        super().__init__("timeline")
        self.timeline: Timeline | None = None
        self._problem_marks: Mapping[str, str] = {}
        self._state: State | None = None
        self._details: dict[_Key, StepDetail] = {}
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
        self._numbered: Timeline | None = None
        self._turn_numbers: dict[str, int] = {}
        """By the id of each step of the root graph. Empty in a thread of one turn."""
        self._turn_starts: set[_Key] = set()
        self._foldable_turns: list[range] = []
        self._told_turns: dict[_Key, Spans] = {}
        """The line of each folded turn, by its last step."""

    def mark_problems(self, roles: Mapping[str, str]) -> None:
        """Mark the checkpoints that have these ids, each in its role."""
        if roles != self._problem_marks:
            self._problem_marks = roles
            self._refold()

    def turn_of(self, position: Position) -> int | None:
        """Return the number of a position's turn, once it is known that there are several."""
        if not self._turn_numbers:
            return None
        return self._turn_numbers.get(position.history.stack(position.checkpoint)[0].id)

    def prepare(self, view: Snapshot) -> None:
        timeline = self._state and self._state.timeline
        if not timeline or timeline is self._numbered or not view.position.history.complete:
            return
        self._numbered = timeline

        def numbered(found: list[tuple[dict[str, int], set[_Key]]]) -> None:
            if found[-1] != (self._turn_numbers, self._turn_starts):
                self._turn_numbers, self._turn_starts = found[-1]
                self._find_foldable_turns()
                self._refold()
                self.host.update_bars()

        self.host.jobs.stream(
            Lane.TURNS, partial(_number_turns, timeline), numbered, overtake=False
        )

    def _find_foldable_turns(self) -> None:
        """Note the turns whose steps follow each other with no branch, fork or open end."""
        self._foldable_turns, self._asked = [], None
        if not self.timeline or len(self._turn_starts) <= _SHORT_CHAT:
            return
        entries = self.timeline.entries
        for start, stop in pairwise(
            [*sorted(self.timeline.rows_of(self._turn_starts)), len(entries)]
        ):
            own, first = entries[start:stop], entries[start]
            is_straight = all(
                (e.history, e.lanes) == (first.history, first.lanes)
                and e.checkpoint.parent == before.checkpoint.id
                for before, e in pairwise(own)
            )
            if len(own) > 1 and is_straight:
                self._foldable_turns.append(range(start, stop))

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
                self._details, self._idle, self._told_turns = {}, set(), {}
            if not was or (was.thread, was.path) != (position.thread, position.path):
                self._name_width, self._judged = 0, set()
            # The end of a branch may have gained children or subagents.
            for entry in self.timeline.ends if self.timeline else ():
                self._judged.discard(_key(entry))
                self._told_turns.pop(_key(entry), None)
            self.timeline = timeline
            self._find_foldable_turns()
            self._refold(anchored=False)
        elif self._turn_at(left) != self._turn_at(self._here):
            self._asked = None
            self._refold()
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

    def _turn_at(self, at: int | None) -> range | None:
        """Return the entries of the turn that an entry is in, if that turn can fold."""
        turns = self._foldable_turns
        begun = 0 if at is None else bisect_right(turns, at, key=lambda turn: turn.start)
        return turns[begun - 1] if begun and at in turns[begun - 1] else None

    def _folded_turn_at(self, at: int) -> range | None:
        turn = None if self._state and self._state.unfolded else self._turn_at(at)
        return None if turn and self._here in turn else turn

    def _refold(self, *, anchored: bool = True) -> None:
        """Fold anew. If `anchored`, the cursor's row, or else the top one, stays in its place."""
        timeline, state, position = self.timeline, self._state, self._position
        if not (timeline and state and position):
            return
        before, top = self._folds, self.scroll_offset.y
        anchor = self.cursor if top <= self.cursor < top + self.size.height else top
        idle = () if state.unfolded else filter(self._is_hidden, timeline.rows_of(self._idle))
        turns = [turn for turn in self._foldable_turns if self._folded_turn_at(turn.start)]
        self._folds = folds = Folds(len(timeline.entries), idle, turns)
        cursor = folds.row_of(before.entries_at(self.cursor).start)
        self.set_rows(LazyRows(folds.size, partial(self._row, timeline, folds)))
        if anchored and folds.runs != before.runs:
            self.place_cursor(cursor, reveal=False)
            y = folds.row_of(before.entries_at(anchor).start) - (anchor - top)
            self.scroll_to(y=max(y, 0), animate=False, immediate=True, force=True)
        loading = f"newest {counted(len(timeline.entries), 'step')}; loading the rest…"
        self.set_note("" if position.history.complete else loading)

    def _is_hidden(self, at: int) -> bool:
        assert self.timeline and self._state
        entry, base = self.timeline.entries[at], self._state.base
        is_marked = entry.checkpoint.id in self._problem_marks or (
            base and base.place == _key(entry)
        )
        is_kept = at == self._here or entry.forked or _key(entry) in self._turn_starts
        return not (is_kept or is_marked or self._folded_turn_at(at))

    def highlighted(self, row: Row) -> None:
        if row.position:
            self.host.request(GoTo(*row.position.place))

    def chosen(self, row: Row) -> None:
        if row.place:
            self.host.request(GoTo(*row.place))
        else:
            self.host.request(Perform("step_into" if row.position else "unfold"))

    def _row(self, timeline: Timeline, folds: Folds, row: int) -> Row:
        run = folds.entries_at(row)
        entry, digits = timeline.entries[run.start], len(str(len(timeline.entries))) + 1
        if len(run) > 1 and run == self._turn_at(run.start) != self._turn_at(self._here):
            return self._turn_row(timeline, run, row, digits)
        if _key(entry) not in self._judged:
            self._ask_for_details(row)
        if len(run) > 1:
            text = f" {'':{digits}} {len(run):,} steps that changed nothing"
            return Row([("  ", ""), *_lanes(entry, "·", "dim"), (text, "dim")])
        position, detail = self._visited_as(timeline, run.start), self._details.get(_key(entry))
        if ending := entry.ending:
            mark = _lanes(entry, STATUS_MARKS[ending.name], STATUS_ROLES[ending.name])
            spans = [("  ", ""), *mark, (" ", ""), *ending_spans(ending, detail)]
            return Row(spans, value=ending.error or spans[-1][0], position=position)
        pointer: Span = ("▶ ", "bold accent") if run.start == self._here else ("  ", "")
        if detail is None:
            return Row([pointer, *_lanes(entry, NODE, "dim")], position=position)
        number = f" {step_number(detail.step.number):>{digits}} ", "dim"
        said, right = self._step_spans(entry, position, detail)
        spans = [pointer, *self._marked_lanes(entry, detail), number, *said]
        return Row(spans, right, value=entry.checkpoint.id, position=position)

    def _visited_as(self, timeline: Timeline, at: int) -> Position:
        """Return where a row leads. A step that the open fork shares is visited as the fork's."""
        entry, current = timeline.entries[at], self._position
        own = current and current.history.by_id.get(entry.checkpoint.id)
        is_step = not (entry.forked or entry.ending)
        if current and own and is_step and timeline.row_of(current.to(own)) == at:
            return current.to(own)
        return Position(entry.history, entry.checkpoint)

    def _step_spans(
        self, entry: TimelineEntry, position: Position, detail: StepDetail
    ) -> tuple[Spans, Spans]:
        remarks = [*self._user_marks([entry]), *remark_spans(detail)]
        if entry.forked:
            return [(f"{short_id(entry.history.thread)}  ", "keyword"), *remarks], ()
        right = ending_spans(detail.stop) if detail.stop else self._costs(entry, detail)
        deed = deed_spans(Position(entry.history, entry.checkpoint), detail)
        if _key(entry) in self._turn_starts:
            remarks.insert(0, (f"turn {self._turn_numbers[entry.checkpoint.id]}  ", "bold"))
            if detail.step.source == "input":
                return [*remarks, *deed], right
        is_other = self._position and position.thread != self._position.thread
        who, mark = detail.summary.who, " ▸" if detail.has_subgraph else ""
        padding = max(min(self._name_width, self.look.width // 5) - cell_len(who + mark), 0)
        role = "node" if detail.step.ran and not is_other else "dim"
        return [(who, role), (mark, "accent"), (" " * (padding + 2), ""), *remarks, *deed], right

    def _turn_row(self, timeline: Timeline, turn: range, row: int, digits: int) -> Row:
        entries = timeline.entries[turn.start : turn.stop]
        first, last = entries[0], entries[-1]
        if (told := self._told_turns.get(_key(last))) is None:
            self._ask_for_details(row)
        roles = (self._problem_marks.get(entry.checkpoint.id) for entry in entries)
        role = next(filter(None, roles), None)
        number = self._turn_numbers.get(first.checkpoint.id)
        spans = [("  ", ""), *_lanes(first, "▲" if role else "▸", role or "dim")]
        spans += [(f" {'':{digits}} turn {number}  ", "dim"), *self._user_marks(entries)]
        end = self._visited_as(timeline, turn[-1])
        return Row([*spans, *(told or ())], place=end.place)

    def _user_marks(self, entries: Iterable[TimelineEntry]) -> Iterator[Span]:
        assert self._state
        places, base = set(map(_key, entries)), self._state.base
        for bookmark in self._state.saved.bookmarks:
            if bookmark.place in places:
                yield f"⚑ {bookmark.note}  ", "warn"
        if base and base.place in places:
            yield "◆ marked  ", "keyword"

    def _costs(self, entry: TimelineEntry, detail: StepDetail) -> Spans:
        """Return a step's time if it is worth noticing, and its tokens if there is room."""
        assert self._state
        # Where a live run waited for the user, that would pass for its next step's time.
        if (
            entry.checkpoint.parent in self._state.waited
            or (detail.seconds or 0) < _NOTICEABLE_SECONDS
        ):
            detail = detail._replace(seconds=None)
        if self.look.width < _ROOM_FOR_TOKENS:
            detail = detail._replace(tokens=0)
        return cost_spans(detail) if detail.tokens or detail.seconds else ()

    def _marked_lanes(self, entry: TimelineEntry, detail: StepDetail) -> list[Span]:
        if entry.forked:
            return _lanes(entry, "✎" if detail.edited else "◇", "keyword")
        if detail.stop:
            return _lanes(entry, STATUS_MARKS[detail.stop.name], STATUS_ROLES[detail.stop.name])
        if role := ("bad" if detail.step.problem else self._problem_marks.get(entry.checkpoint.id)):
            return _lanes(entry, "▲", role)
        return _lanes(entry, NODE, "accent")

    def _ask_for_details(self, row: int) -> None:
        state, folds, timeline = self._state, self._folds, self.timeline
        assert state and timeline
        top, height = self.scroll_offset.y, self.size.height
        if not top <= row < top + height or folds.entries_at(row).start in (self._asked or ()):
            return
        # The more that folds away, the more it takes to fill the pane.
        ahead = _READ_AHEAD + min(folds.idle, _MOST_READ_AHEAD)
        first, last = folds.entries_at(top).start, folds.entries_at(top + height).stop
        self._asked = range(max(first - ahead, 0), min(last + ahead, len(timeline.entries)))
        entries, turns = self._unread(timeline, self._asked)
        known = {key: self._details[key] for key in entries if key in self._details}
        judged = self._judged

        def work() -> tuple[dict[_Key, tuple[StepDetail, bool]], dict[_Key, Spans]]:
            told = {key: turn_spans(turn) for key, turn in turns.items()}
            return dict(_read_steps(state, entries.values(), known)), told

        def done(read: tuple[dict[_Key, tuple[StepDetail, bool]], dict[_Key, Spans]]) -> None:
            found, told = read
            self._told_turns.update(told)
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

    def _unread(
        self, timeline: Timeline, near: range
    ) -> tuple[dict[_Key, TimelineEntry], dict[_Key, Turn]]:
        """Return the steps and the folded turns among some entries that are yet to be read."""
        steps, turns, at = {}, {}, near.start
        while at < near.stop:
            folded = self._folded_turn_at(at)
            at = folded.stop if folded else at + 1
            entry = timeline.entries[at - 1]
            if not folded and _key(entry) not in self._judged:
                steps[_key(entry)] = entry
            elif folded and _key(entry) not in self._told_turns:
                line = [timeline.entries[member].checkpoint for member in folded]
                turns[_key(entry)] = Turn(entry.history, self._turn_numbers[line[0].id], line)
        return steps, turns


def _read_steps(
    state: State, entries: Iterable[TimelineEntry], known: Mapping[_Key, StepDetail]
) -> Iterator[tuple[_Key, tuple[StepDetail, bool]]]:
    """Yield each step's detail, and whether it may be folded."""
    for history in {entry.history: None for entry in entries}:
        line = [entry.checkpoint for entry in entries if entry.history is history]
        for at in a_step_behind(history.walk(line, writes=True)):
            old = known.get((history.thread, at.id))
            is_settled = old and not old.is_end
            detail = old if old and is_settled else read_step(history, at)
            idle = not detail.stop and (not detail.summary.spans or detail.step.source == "input")
            yield (history.thread, at.id), (detail, idle and is_folded(state, history, at))


def _number_turns(timeline: Timeline, stop: Cancel) -> Iterator[tuple[dict[str, int], set[_Key]]]:
    """Yield the number of each step's turn and the steps that begin one, if there are several."""
    numbers, starts = {}, set()
    for entry in reversed(timeline.entries):  # The last of a branch numbers all of it at once.
        give_way()
        if stop.is_set():
            return
        numbers[entry.checkpoint.id] = entry.history.turn_number(entry.checkpoint)
        if not entry.forked and entry.history.begins_turn(entry.checkpoint):
            starts.add(_key(entry))
    yield (numbers, starts) if max(numbers.values()) > 1 else ({}, set())


def _lanes(entry: TimelineEntry, mark: str, role: str) -> list[Span]:
    before, _, after = entry.lanes.partition(NODE)
    if len(before) > _MOST_LANES:
        before = before[: _MOST_LANES - 1] + "…"
    return [(before, "dim"), (mark, role), (after[:_MOST_LANES], "dim")]


def _marks(state: State) -> object:
    """Return what decides which steps are folded, and what is noted beside them."""
    return state.saved, state.base, state.unfolded, len(state.family)
