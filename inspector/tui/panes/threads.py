"""The Threads pane."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from inspector.analysis.diff.edits import edited_in
from inspector.analysis.sweep import history_if_there
from inspector.cancel import Cancel
from inspector.debugger.state import State
from inspector.debugger.thread_list import Listing, Nested, ThreadFilter, Threads, matching
from inspector.history import History, Thread
from inspector.history.finding import ShortIds
from inspector.history.titles import titles
from inspector.history.wording import STATUS_MARKS, STATUS_ROLES, age, counted, short_id
from inspector.storage import Database
from inspector.tui.host import FocusTimeline, OpenThread
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.tui.typesetting import hint, width_of
from inspector.views.rows import Row, Span

_READ_AHEAD = 8
_SHORTEST_ID = 4
_LONGEST_TAG = 8
_ROOM_FOR_AGES = 30
_LEAST_TITLE = 8
_SHORT_THREAD = 200

_Version = tuple[str, str | None, int]


class _Arrangement(NamedTuple):
    rows: Nested
    short_ids: ShortIds


class ThreadsPane(Pane):
    label = "Threads"
    note = "loading"
    prepares_hidden = True
    follows_cursor = False
    marks_cursor_unfocused = True
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("threads")
        self._listing = Listing()
        self._filter = ThreadFilter()
        self._db: Database | None = None
        self._arranged = _Arrangement(Nested(Threads()), ShortIds(()))
        self._titles: dict[str, str] = {}
        self._warned: dict[_Version, bool] = {}
        """Of the finished threads that were looked through."""
        self._checks = False
        """Not before the first thread is drawn, which the checks would slow down."""
        self._in_hand: str | None = None
        """The thread that the Problems tab looks through."""
        self._verdict = "", 0, False
        self._asked = range(0)
        self._current: str | None = None
        self._open: str | None = None
        self._passed: set[str | None] = set()
        """Threads that the user moved past while they were opening."""

    def follow(self, state: State) -> None:
        thread = state.position.thread if state.position else None
        if thread != self._open:
            self._open = thread
            if thread == self._current or thread not in self._passed:
                self._passed.clear()
                self._mark(thread)
        self._db = state.db
        if state.listing is not self._listing or state.thread_filter != self._filter:
            self._listing, self._filter = state.listing, state.thread_filter
            self._arrange(state)

    def prepare(self, view: Snapshot) -> None:
        history = view.position.history
        in_hand = None if history.origin else history.thread  # A fork's mark is for its own steps.
        if not self._checks or in_hand != self._in_hand:
            self._checks, self._in_hand, self._asked = True, in_hand, range(0)
            self.refresh()

    def name_of(self, thread: str) -> str:
        """Return what the user knows a thread by: its name, or for a UUID what was asked."""
        rows, short = self._arranged.rows, short_id(thread)
        if short == thread or (at := rows.row_of(thread)) is None:
            return short
        while at and rows[at][1]:  # A fork is listed below its first origin.
            at -= 1
        listed = rows[at][0]
        title = not listed.origin and (self._titles.get(listed.id) or listed.title)
        if not (title and thread.startswith(listed.id)):
            return short
        fork = thread.removeprefix(listed.id).lstrip("-")
        return f"{fork} of {title}" if fork else title

    def looked_through(self, history: History, has_warning: bool) -> None:
        """Take what the Problems tab found, so that a long thread is not scanned twice."""
        if not history.origin:
            self._verdict = history.thread, len(history.checkpoints), has_warning
            self._take_verdict()

    def _take_verdict(self) -> None:
        """Use the Problems tab's verdict, if it and the list know of the same steps."""
        name, checkpoints, has_warning = self._verdict
        if (at := self._arranged.rows.row_of(name)) is not None:
            thread, _ = self._arranged.rows[at]
            if thread.checkpoints == checkpoints and _is_long(thread):
                self._warned[_version(thread)] = has_warning
                self.refresh()

    def _arrange(self, state: State) -> None:
        def work() -> _Arrangement:
            shown = matching(state.db, state.listing, state.thread_filter)
            every = shown if shown is state.listing.threads else chain(state.listing.threads, shown)
            return _Arrangement(Nested(shown), ShortIds((t.id for t in every), _SHORTEST_ID))

        self.host.jobs.start(Lane.ARRANGE, work, self._show, overtake=False)

    def _show(self, arrangement: _Arrangement) -> None:
        self._arranged, self._asked, listing = arrangement, range(0), self._listing
        arranged = arrangement.rows
        self._take_verdict()
        self.badge = str(self._filter)
        if listing.total is None:
            self.set_note("counting…")
        elif not listing.complete:
            self.set_note(f"{len(listing.threads):,} of {listing.total:,}…")
        elif self.badge:
            self.set_note(f"{len(arranged):,} of {listing.total:,}")
        else:
            self.set_note(counted(listing.total, "thread"))
        if arranged:
            rows = LazyRows(len(arranged), lambda at: self._row(arrangement, at))
            self.set_rows(rows, arranged.row_of(self._current) or 0)
        elif listing.threads:
            self.set_rows(hint("No thread matches. Esc clears the filter.", self.text_width))
        else:
            self.set_rows(hint("No threads yet. They appear as your app runs.", self.text_width))

    def _mark(self, thread: str | None) -> None:
        if thread != self._current:
            self.refresh()
        self._current = thread
        at = self._arranged.rows.row_of(thread)
        self.place_cursor(self.cursor if at is None else at)

    def _row(self, arrangement: _Arrangement, at: int) -> Row:
        thread, depth = arrangement.rows[at]
        self._read_those_in_sight(at)
        status, short = thread.status, arrangement.short_ids[thread.id]
        spans: list[Span] = [("  " * min(depth - 1, 3) + "└ ", "faint")] if depth else []
        spans.append(self._status_mark(thread))
        weight, right = "bold" if thread.id == self._current else "", age(thread.updated)
        title, name = self._titles.get(thread.id) or thread.title or "", short
        right = right if self.text_width >= _ROOM_FOR_AGES else ""
        if depth and thread.origin:  # Its origin is the row above, so that part is left out.
            own = thread.id.removeprefix(thread.origin.thread).lstrip("-/.:")
            name = own if own and own != thread.id else short
        if title and not depth and short != thread.id:
            spans.append((title, weight))
            # Ids that begin with the time differ only further on, and the title needs the room.
            tag = short if len(short) <= _LONGEST_TAG else f"…{short[-_SHORTEST_ID:]}"
            right = right and f"{tag} {right:>3}"
        elif title:  # A name that somebody chose says more than any title.
            room = self.text_width - width_of([*spans, (f"{name}   {right}", "")])
            spans += [(name, weight), (f"  {title}" if room >= _LEAST_TITLE else "", "dim")]
        else:
            spans += [(name, weight), (f"  {status.node or ''}", STATUS_ROLES[status.name])]
        return Row(spans, [(right, "dim")] * bool(right), value=thread.id, item=thread)

    def _status_mark(self, thread: Thread) -> Span:
        """Return a thread's mark. It gets its tick only once nothing was found to warn of."""
        name = thread.status.name
        if thread.problem or thread.status.label != name:
            return "? ", "warn"
        if name != "done":
            return f"{STATUS_MARKS[name]} ", STATUS_ROLES[name]
        if (warned := self._warned.get(_version(thread))) is None:
            return "· ", "dim"
        return ("⚠ ", "warn") if warned else (f"{STATUS_MARKS[name]} ", STATUS_ROLES[name])

    def _read_those_in_sight(self, at: int) -> None:
        top, height, db = self.scroll_offset.y, self.size.height, self._db
        if at in self._asked or not top <= at < top + height or db is None:
            return
        self._asked = range(max(top - _READ_AHEAD, 0), top + height + _READ_AHEAD)
        rows, known, warned = self._arranged.rows, self._titles, self._warned
        near = [rows[at][0] for at in self._asked if at < len(rows)]

        def titled(found: dict[str, str]) -> None:
            known.update({id: title for id, title in found.items() if not known.get(id)})
            self.refresh()
            self.host.update_bars()

        def checked(found: list[tuple[Thread, bool]]) -> None:
            warned.update((_version(thread), has_warning) for thread, has_warning in found)
            self.refresh()

        if not all(known.get(thread.id) for thread in near):  # Titles tell neighbours apart.
            self.host.jobs.start(Lane.THREAD_TITLES, lambda: _titles(db, near), titled)
        unchecked = [t for t in near if t.status.name == "done" and _version(t) not in warned]
        unchecked = [t for t in unchecked if not (t.id == self._in_hand and _is_long(t))]
        if unchecked and self._checks:
            self.host.jobs.stream(
                Lane.THREAD_MARKS, lambda stop: _warnings(db, unchecked, stop), checked
            )

    def highlighted(self, row: Row) -> None:
        if row.item and row.item.id != self._current:
            self._passed.add(self._current)
            self._mark(row.item.id)
            self.host.request(OpenThread(row.item.id))

    def chosen(self, row: Row) -> None:
        self.highlighted(row)

    def action_choose(self) -> None:
        super().action_choose()
        self.host.request(FocusTimeline())


def _version(thread: Thread) -> _Version:
    return thread.id, thread.updated, thread.checkpoints


def _is_long(thread: Thread) -> bool:
    return thread.checkpoints > _SHORT_THREAD


def _titles(db: Database, threads: Sequence[Thread]) -> dict[str, str]:
    """Return each thread's title. For a fork, what was edited says more than its origin's."""
    found = titles(db, [thread.key for thread in threads])
    for thread in threads:
        history = history_if_there(db, thread.id) if thread.origin else None
        if edited := history and edited_in(history):
            found[thread.id] = f"edited {', '.join(edited)}"
    return found


def _warnings(db: Database, threads: list[Thread], stop: Cancel) -> Iterator[tuple[Thread, bool]]:
    from inspector.analysis.problems import worst_problems

    # One that is not counted is on a server, and would have to be fetched whole.
    short = [thread for thread in threads if thread.checkpoints and not _is_long(thread)]
    long = [[thread] for thread in threads if _is_long(thread)]
    for batch in (short, *long):
        warned = {problem.thread for problem in worst_problems(db, batch, stop)}
        yield from ((thread, thread.id in warned) for thread in batch)
