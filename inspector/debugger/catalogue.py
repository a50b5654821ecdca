"""A session's databases and their threads: listing them, and following their writers."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace

from inspector.analysis.sweep import Cancelled
from inspector.debugger.cursor import Cursor, in_database
from inspector.debugger.follow import changes
from inspector.debugger.state import Board, Chore
from inspector.debugger.thread_list import Listing, ThreadFilter, ThreadList, first_listing
from inspector.errors import Refusal
from inspector.storage import Address, Database

# After a scan, rest this many times as long as it took, to spare a busy server.
_REST_FACTOR = 2
_LONGEST_REST = 5.0


class Catalogue:
    def __init__(self, board: Board, cursor: Cursor) -> None:
        self._board, self._cursor = board, cursor
        self._opened: list[Database] = []
        self._lists: dict[Database, ThreadList] = {}
        self._tokens: dict[Database, Hashable] = {}
        self._followed: Database | None = None
        self._rest_until = 0.0

    def close(self) -> None:
        for db in self._opened:
            db.close()

    def database_at(self, address: Address) -> Database:
        """The session's own connection to where a fork is stored."""
        state = self._board.state
        known = (db for db in (state.db, state.other_db) if db and db.address == address)
        return next(known, None) or self._open(address)

    def _open(self, address: Address) -> Database:
        self._opened.append(db := address.open())
        return db

    def switch_database(self) -> None:
        """To the newest thread of the one that a fork went to, or came from."""
        if other := self._board.state.other_db:
            self._board.update(lambda state: in_database(state, other))
            if threads := self.list_newest().threads:
                self._cursor.open(threads[0].id, quickly=True)

    def list_newest(self) -> Listing:
        """The first page of threads, in a time that does not grow with the database."""
        db = self._board.state.db
        self._tokens[db] = db.change_token()
        listing = first_listing(db)
        self._show(db, listing)
        return listing

    def set_filter(self, wanted: ThreadFilter) -> None:
        wanted.parsed()
        self._board.update(lambda state: replace(state, thread_filter=wanted))

    def follow(self) -> None:
        """In the background, list all threads and keep up with writes. Repeating it is free."""
        db = self._board.state.db
        if db is self._followed:
            return
        self._followed = db

        def changed(events: list[Refusal | None]) -> None:
            self._board.update(lambda state: replace(state, lost=events[-1]))
            if events[-1] is None:
                self.refresh()

        self.refresh(reread=False)
        token = self._tokens.get(db)
        self._board.jobs.stream(Chore.FOLLOW, lambda stop: changes(db, token, stop), changed)

    def refresh(self, *, reread: bool = True) -> None:
        """Read the database again, in the background."""
        self._board.jobs.stream(Chore.THREADS, self._scan, overtake=False)
        self._board.update(lambda state: replace(state, revision=state.revision + 1))
        if reread:
            self._cursor.reread()

    def _scan(self, stop: threading.Event) -> Iterator[None]:
        stop.wait(max(self._rest_until - time.monotonic(), 0))
        began, db = time.monotonic(), self._board.state.db
        if is_first := db not in self._lists:
            # A connection of its own, so that a long scan does not hold up stepping.
            self._lists[db] = ThreadList(self._open(db.address))
        with suppress(Refusal):  # A connection that was dropped while idle fails once.
            self._lists[db].db.change_token()
        notices = self._lists[db].db.notices()
        self._board.update(lambda s: s if notices == [*s.notices] else replace(s, notices=notices))
        for listing in self._lists[db].scan():
            if not self._show(db, listing):
                return
            self._open_first(listing, stop.is_set)
            yield None
        if not is_first:  # That one reads every thread, and later ones far less.
            rest = min(_REST_FACTOR * (time.monotonic() - began), _LONGEST_REST)
            self._rest_until = time.monotonic() + rest

    def _show(self, db: Database, listing: Listing) -> bool:
        """Says whether that database is still the one in use."""
        forks = listing.forks()
        with self._board.lock:
            before = self._board.state
            if before.db is not db:
                return False
            self._board.update(lambda state: replace(state, listing=listing, forks=forks))
        if any(forks.get(h.thread) != before.forks.get(h.thread) for h in before.family):
            self._cursor.reread()
        return True

    def _open_first(self, listing: Listing, stopped: Cancelled) -> None:
        """For a database that was empty."""

        def needless() -> bool:
            return stopped() or self._board.state.position is not None

        if listing.threads and not needless():
            self._cursor.open(listing.threads[0].id, None, needless)
