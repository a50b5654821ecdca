"""The Threads pane."""

from collections.abc import Sequence

from inspector.debugger.state import State
from inspector.debugger.thread_list import Listing, ThreadFilter, matching, nested
from inspector.history import Thread
from inspector.history.wording import STATUS_MARKS, age, counted
from inspector.tui.host import FocusTimeline, OpenThread
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.pane import Pane, hint
from inspector.tui.spans import Span
from inspector.tui.theme import STATUS_ROLES


class ThreadsPane(Pane):
    label = "Threads"
    note = "loading"
    follows_cursor = False
    marks_cursor_unfocused = True
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("threads")
        self._listing = Listing([], None)
        self._filter = ThreadFilter()
        self._places: dict[str, int] = {}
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
        if state.listing is not self._listing or state.thread_filter != self._filter:
            self._listing, self._filter = state.listing, state.thread_filter
            self._arrange(state)

    def _arrange(self, state: State) -> None:
        def work() -> tuple[list[tuple[Thread, int]], dict[str, int]]:
            arranged = nested(matching(state.db, state.listing, state.thread_filter))
            return arranged, {thread.id: at for at, (thread, _) in enumerate(arranged)}

        self.host.jobs.start(Lane.ARRANGE, work, lambda r: self._show(*r), overtake=False)

    def _show(self, arranged: Sequence[tuple[Thread, int]], places: dict[str, int]) -> None:
        self._places, listing = places, self._listing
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
            rows = LazyRows(len(arranged), lambda at: self._row(*arranged[at]))
            self.set_rows(rows, places.get(self._current or "", 0))
        elif listing.threads:
            self.set_rows(hint("No thread matches. Escape clears the filter.", self.text_width))
        else:
            self.set_rows(hint("No threads yet. They appear as your app runs.", self.text_width))

    def _mark(self, thread: str | None) -> None:
        if thread != self._current:
            self.refresh()
        self._current = thread
        self.place_cursor(self._places.get(thread or "", self.cursor))

    def _row(self, thread: Thread, depth: int) -> Row:
        status = thread.status
        spans: list[Span] = [("  " * min(depth - 1, 3) + "└ ", "faint")] if depth else []
        name = thread.id
        if depth and thread.origin:  # Its origin is the row above, so that part is left out.
            name = name.removeprefix(thread.origin.thread).lstrip("-/.:") or name
        mark = "?" if thread.problem else STATUS_MARKS[status.name]
        spans += [(f"{mark} ", STATUS_ROLES[status.name])]
        spans += [(name, "bold" if thread.id == self._current else "")]
        if status.node and self.text_width >= 28:
            spans += [(f"  {status.node}", STATUS_ROLES[status.name])]
        return Row(spans, [(age(thread.updated), "dim")], value=thread.id, item=thread)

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
