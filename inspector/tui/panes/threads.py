"""The Threads pane."""

from collections.abc import Sequence

from inspector.debugger.thread_list import Listing, matching, nested
from inspector.history import Thread, list_threads
from inspector.history.wording import STATUS_MARKS, age, counted
from inspector.tui.lines import LazyRows, Row
from inspector.tui.panes.pane import Pane, hint
from inspector.tui.spans import Span
from inspector.tui.theme import STATUS_ROLES

_SERVER_MATCHES = 500


class ThreadsPane(Pane):
    label = "Threads"
    note = "loading"
    follows_cursor = False
    marks_cursor_unfocused = True
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("threads")
        self.listing = Listing([], None)
        self.text_filter = ""
        self.status_filter: str | None = None
        self._places: dict[str, int] = {}
        self._current: str | None = None

    def show_listing(self, listing: Listing) -> None:
        self.listing = listing
        self.refilter()

    def refilter(self) -> None:
        listing, text, status = self.listing, self.text_filter, self.status_filter
        db = self.inspector.db

        def work() -> tuple[list[tuple[Thread, int]], dict[str, int]]:
            threads = listing.threads
            if (text or status) and not listing.complete:
                threads = list(
                    list_threads(db, status=status, contains=text, limit=_SERVER_MATCHES)
                )
            arranged = nested(matching(threads, text, status) if text or status else threads)
            return arranged, {thread.id: at for at, (thread, _) in enumerate(arranged)}

        self.inspector.jobs.start("arrange", work, lambda r: self._show(*r), overtake=False)

    def _show(self, arranged: Sequence[tuple[Thread, int]], places: dict[str, int]) -> None:
        self._places = places
        listing = self.listing
        filters = [self.status_filter, self.text_filter and f"“{self.text_filter}”"]
        self.badge = " ".join(filter(None, filters))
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

    def mark(self, thread: str) -> None:
        if thread != self._current:
            self.refresh()
        self._current = thread
        self.place_cursor(self._places.get(thread, self.cursor))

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
            panes = self.inspector.panes
            if panes.timeline.frame.current in (panes.results, panes.output):
                panes.timeline.frame.switch(panes.timeline)  # Those are about the last thread.
            self.inspector.navigation.open_thread(row.item.id)

    def chosen(self, row: Row) -> None:
        self.highlighted(row)

    def action_choose(self) -> None:
        super().action_choose()
        self.inspector.panes.show(self.inspector.panes.timeline, focus=True)
