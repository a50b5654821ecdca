"""The list of threads: filling it in, filtering it, and following the database's writers."""

import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from functools import cached_property
from threading import Event
from typing import TYPE_CHECKING

from inspector.debugger.follow import changes
from inspector.debugger.thread_list import Listing, ThreadList, first_listing
from inspector.errors import Refusal
from inspector.storage import open_database

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

# After a scan, rest this many times as long as it took, to spare a busy server.
_REST_FACTOR = 2
_LONGEST_REST = 5.0
_STATUS_FILTERS = (None, "error", "interrupted", "pending", "done")


class Catalogue:
    def __init__(self, app: "Inspector") -> None:
        self._app, self._db, self._pane = app, app.db, app.panes.threads
        self.forks: dict[str, list[str]] = {}
        self._token: Hashable = None
        self._filling_in = self._scanned = False
        self._rest_until = 0.0

    @cached_property
    def _list(self) -> ThreadList:
        # A connection of its own, so that a long scan does not hold up stepping.
        return ThreadList(open_database(self._db.target))

    def close(self) -> None:
        if "_list" in vars(self):
            self._app.jobs.start("close", self._list.db.close, lambda _: None, overtake=False)

    def start(self, thread: str | None, ref: str | None) -> None:
        app = self._app

        def work() -> Listing:
            self._token = self._db.change_token()
            return first_listing(self._db)

        def listed(listing: Listing) -> None:
            self.forks = listing.forks()
            self._pane.show_listing(listing)
            if app.navigation.wanted is None and (thread or listing.threads):
                app.navigation.open_thread(thread or listing.threads[0].id, ref)
            elif not listing.threads:
                self.fill_in()

        app.jobs.cancel("follow")
        app.jobs.cancel("threads")
        app.jobs.start("first threads", work, listed)

    def fill_in(self) -> None:
        """Once the first screen is up: list the rest, and start following."""
        if self._filling_in:
            return
        self._filling_in = True
        self._scan()
        self._app.panes.memory.look_for_store()

        def changed(events: list[Refusal | None]) -> None:
            self._app.set_lost(events[-1])
            if events[-1] is None:
                self.refresh()

        self._app.jobs.stream("follow", lambda stop: changes(self._db, self._token, stop), changed)

    def refresh(self) -> None:
        self._scan()
        self._app.navigation.reread()
        self._app.panes.memory.look_for_store()

    def _scan(self) -> None:
        def scan(_: Event) -> Iterator[tuple[Listing, dict[str, list[str]]]]:
            time.sleep(max(self._rest_until - time.monotonic(), 0))
            began = time.monotonic()
            with suppress(Refusal):  # A connection that was dropped while idle fails once.
                self._list.db.change_token()
            for listing in self._list.scan():
                yield listing, listing.forks()
            if self._scanned:  # The first scan reads every thread, and later ones far less.
                rest = min(_REST_FACTOR * (time.monotonic() - began), _LONGEST_REST)
                self._rest_until = time.monotonic() + rest
            self._scanned = True

        self._app.jobs.stream(
            "threads", scan, lambda found: self._listed(*found[-1]), overtake=False
        )

    def _listed(self, listing: Listing, forks: dict[str, list[str]]) -> None:
        navigation = self._app.navigation
        if self._app.catalogue is not self:
            return
        self._pane.show_listing(listing)
        known, self.forks = self.forks, forks
        if navigation.wanted is None and listing.threads:
            navigation.open_thread(listing.threads[0].id)
        elif any(forks.get(h.thread) != known.get(h.thread) for h in navigation.family):
            navigation.reread()

    def filter_threads(self) -> None:
        from inspector.tui.dialogs import prompt

        def accept(text: str) -> None:
            self._pane.text_filter = text
            self._pane.refilter()
            self._app.panes.show(self._pane, focus=True)

        intro = "Show the threads whose id contains this text. F filters by status."
        self._app.push_screen(prompt("Filter threads", intro, accept, self._pane.text_filter))

    def cycle_status_filter(self) -> None:
        following = _STATUS_FILTERS.index(self._pane.status_filter) + 1
        self._pane.status_filter = _STATUS_FILTERS[following % len(_STATUS_FILTERS)]
        self._pane.refilter()
        self._app.panes.show(self._pane, focus=True)

    def clear_filters(self) -> None:
        self._pane.text_filter, self._pane.status_filter = "", None
        self._pane.refilter()
