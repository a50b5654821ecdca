"""A session's threads: listing them, and following their writers."""

import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace

from inspector.cancel import Cancel
from inspector.debugger.cursor import Cursor
from inspector.debugger.follow import changes
from inspector.debugger.state import Chore, StateHolder
from inspector.debugger.thread_list import Listing, ThreadFilter, ThreadList, first_listing
from inspector.errors import Refusal
from inspector.history.with_forks import WithForks
from inspector.storage import Address, Database

# After a scan, rest this many times as long as it took, to spare a busy server.
_REST_FACTOR = 2
_LONGEST_REST = 5.0


class Catalogue:
    def __init__(self, board: StateHolder, cursor: Cursor) -> None:
        self._board, self._cursor = board, cursor
        self._opened: list[Database] = []
        self._list: ThreadList | None = None
        self._token: Hashable = None
        self._is_following = False
        self._rest_until = 0.0

    def close(self) -> None:
        for db in self._opened:
            db.close()

    def note_stored(self, address: Address, thread: str) -> None:
        """Have a thread that the session has just made among its own, wherever it went."""
        if isinstance(db := self._board.state.db, WithForks) and address != db.address:
            db.adopt(thread)

    def _connect_again(self) -> Database:
        db = self._board.state.db
        if db.address.rests:  # Another might not yet see a change that this one has reported.
            return db
        source = db.address.open()
        self._opened.append(db.beside(source) if isinstance(db, WithForks) else source)
        return self._opened[-1]

    def list_newest(self) -> Listing:
        """Return the first page of threads, in a time that does not grow with the database."""
        db = self._board.state.db
        self._token = db.change_token()
        listing = first_listing(db)
        self._show(listing)
        return listing

    def set_filter(self, wanted: ThreadFilter) -> None:
        wanted.parsed()
        self._board.update(lambda state: replace(state, thread_filter=wanted))

    def follow(self) -> None:
        """List all threads in the background, and keep up with writes. A repeat does nothing."""
        db = self._board.state.db
        if self._is_following:
            return
        self._is_following = True

        def changed(events: list[Refusal | None]) -> None:
            self._board.update(lambda state: replace(state, lost=events[-1]))
            if events[-1] is None:
                self.refresh()

        self.refresh(reread=False)
        token = self._token
        self._board.jobs.stream(Chore.FOLLOW, lambda stop: changes(db, token, stop), changed)

    def refresh(self, *, reread: bool = True) -> None:
        """Read the database again, in the background."""
        self._board.jobs.stream(Chore.THREADS, self._scan, overtake=False)
        self._board.update(lambda state: replace(state, revision=state.revision + 1))
        if reread:
            self._cursor.reread()

    def _scan(self, stop: Cancel) -> Iterator[None]:
        stop.wait(max(self._rest_until - time.monotonic(), 0))
        began, is_first = time.monotonic(), self._list is None
        # A connection of its own, so that a long scan does not hold up stepping.
        self._list = threads = self._list or ThreadList(self._connect_again())
        with suppress(Refusal):  # A connection that was dropped while idle fails once.
            threads.db.change_token()
        notices = threads.db.notices()
        self._board.update(lambda s: s if notices == [*s.notices] else replace(s, notices=notices))
        for listing in threads.scan():
            self._show(listing)
            if listing.threads and self._board.state.position is None:  # It was empty until now.
                self._cursor.open(listing.threads[0].id, None, stop, unless_open=True)
            yield None
        if not is_first:  # That one reads every thread, and later ones far less.
            rest = min(_REST_FACTOR * (time.monotonic() - began), _LONGEST_REST)
            self._rest_until = time.monotonic() + rest

    def _show(self, listing: Listing) -> None:
        forks = listing.forks()
        with self._board.lock:
            before = self._board.state
            self._board.update(lambda state: replace(state, listing=listing, forks=forks))
        if any(forks.get(h.thread) != before.forks.get(h.thread) for h in before.family):
            self._cursor.reread()
