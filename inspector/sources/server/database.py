"""An Agent Server's threads, fetched as they are asked for."""

import threading
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from inspector.errors import Refusal
from inspector.history.cache import SizedCache
from inspector.history.forks import MARKER
from inspector.history.times import parse_time
from inspector.sources.mirror import HeldRows, newest_links
from inspector.sources.runs import Runs
from inspector.sources.server.answers import Listed, ServerState
from inspector.sources.server.client import Client, NotAllowed, ServerSaid, side_by_side
from inspector.sources.server.fetching import Subgraphs, read_runs, read_states, read_thread
from inspector.sources.server.rows import ServerRows
from inspector.sources.server.saved import SavedThreads
from inspector.sources.server.store import ServerStore
from inspector.storage import CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import PAGE_ROWS, UNKNOWN, UUID, Link
from inspector.storage.store import Store

if TYPE_CHECKING:
    from inspector.sources.server.address import ServerAddress

_HEAD, _FIRST = "head", "first"
_SEARCH = {
    "sort_by": "updated_at",
    "sort_order": "desc",
    "select": ["thread_id", "updated_at", "status", "metadata"],
}
THREADS_PAGE = 1000
STATES_PAGE = 50
_FEW_THREADS = 100
_WATCHED_THREADS = 20
QUIET_SECONDS = 2.0
"""How long an answer about changes, or a running thread's head, is used again."""
_OLDEST_ORIGIN = 10
_NO_ROWS = HeldRows((), ())


@dataclass
class _Pulled:
    """The newest states of a thread, with no gap."""

    subgraphs: Subgraphs
    stamp: Hashable = None
    states: dict[tuple[str, str], ServerState] = field(default_factory=dict)
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)
    is_whole: bool = False
    rows: HeldRows = _NO_ROWS
    saved: Hashable = None
    """The stamps of the thread and of the server's folder, when that was last looked into."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def roots(self) -> list[str]:
        return sorted(id for ns, id in self.states if not ns)


class ServerDatabase(Database):
    """A list needs only each thread's two ends. `links` pulls what lies between."""

    def __init__(self, address: "ServerAddress") -> None:
        super().__init__(address)
        self.client = Client(address)
        self._listed: dict[str, Listed] = {}
        self._ends: SizedCache[HeldRows] = SizedCache(64 << 20)
        self._pulled: SizedCache[_Pulled] = SizedCache(256 << 20)
        self._saved = SavedThreads()
        self._token: tuple[float, Hashable] | None = None
        try:
            self.change_token()
        except BaseException as error:
            self.close()
            if isinstance(error, ServerSaid) and error.status in (404, 405):
                raise Refusal(
                    f"{self.label} is not an Agent Server: it has no /threads/search.",
                    "Give the address of its API, such as the one that `langgraph dev` prints.",
                ) from None
            raise

    def _search(self, size: int) -> Iterator[Listed]:
        return self.client.pages("/threads/search", list[Listed], _SEARCH, size)

    def change_token(self) -> Hashable:
        now = time.monotonic()
        if self._token is None or now - self._token[0] >= QUIET_SECONDS:
            newest = islice(self._search(_WATCHED_THREADS), _WATCHED_THREADS)
            stamps = tuple((each.thread_id, each.stamp or now) for each in newest)
            self._token = now, (stamps, self._saved.change_token())
        return self._token[1]

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        """Return the threads' keys, newest first.

        `wrote` narrows nothing: a copy says that it is idle even while it waits.
        """
        is_few = limit is not None and limit <= _FEW_THREADS
        size = _FEW_THREADS if is_few and not contains else THREADS_PAGE
        keys = self._keys(self._search(size), contains.casefold())
        if limit is None or not is_few:
            return list(islice(keys, limit))
        # Clients make threads that never run. Those must not use up a short list.
        found: list[ThreadKey] = []
        while page := list(islice(keys, limit - len(found))):
            heads = self.checkpoints([(key.thread, "", key.head or "") for key in page])
            used = {row.thread for row in heads}
            found += [key for key in page if key.thread in used]
        return found

    def _keys(self, found: Iterable[Listed], contains: str) -> Iterator[ThreadKey]:
        seen = set()  # Pages overlap when threads change meanwhile.
        for listed in found:
            thread = listed.thread_id
            if contains in thread and thread not in seen and UUID.fullmatch(thread):
                seen.add(thread)
                self._listed[thread] = listed
                yield ThreadKey(thread, _head_of(listed), _FIRST, 0)

    def thread_sizes(self) -> list[tuple[str, int]]:
        """Return each thread as a long one, since the server does not count their checkpoints."""
        return [(key.thread, PAGE_ROWS + 1) for key in self.thread_keys()]

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        return newest_links(self._pull(thread, newest).links, newest)

    def _pull(self, thread: str, newest: int | None) -> HeldRows:
        if not UUID.fullmatch(thread) or not (listed := read_thread(self.client, thread)):
            return _NO_ROWS
        pulled = self._pulled.get(thread) or _Pulled(Subgraphs(self.client, thread))
        with pulled.lock:
            is_current = listed.stamp is not None and listed.stamp == pulled.stamp
            is_enough = pulled.is_whole or len(pulled.roots()) >= (newest or float("inf"))
            if not (pulled.states or listed.origin):
                self._saved.wait_for(listed)
            if not (is_current and is_enough):
                self._extend(pulled, listed, newest, is_current)
                pulled.saved = None
                size = sum(len(state.values) + 2000 for state in pulled.states.values())
                self._pulled.put(thread, pulled, 2 * size)
            if (saved := (listed.stamp, self._saved.change_token())) != pulled.saved and saved[1]:
                runs = Runs(pulled.runs.values(), [asdict(listed)])
                rows = self._saved.rows(listed, max(pulled.roots(), default=""), runs)
                pulled.rows, pulled.saved = rows or pulled.rows, saved
            return pulled.rows

    def _extend(self, pulled: _Pulled, listed: Listed, newest: int | None, current: bool) -> None:
        thread, roots = listed.thread_id, pulled.roots()
        new: list[ServerState] = []
        # The tasks of the former head may have ended since, so it is read again.
        for state in read_states(self.client, thread, size=2) if roots and not current else ():
            new.append(state)
            if state.id <= roots[-1]:
                break
        room = newest and max(newest - len({*roots, *(state.id for state in new)}), 0)
        is_whole = pulled.is_whole
        if not is_whole and room != 0:
            before = roots[0] if roots else None
            states = read_states(
                self.client, thread, "", min(room or STATES_PAGE, STATES_PAGE), before
            )
            older = list(islice(states, room))
            is_whole = not room or len(older) < room or older[-1].parent is None
            new += older
        new += pulled.subgraphs.under(new)
        if not current:
            pulled.runs |= self._runs(listed)
        pulled.states |= {(state.ns, state.id): state for state in new}
        pulled.stamp, pulled.is_whole = listed.stamp, is_whole and bool(pulled.states)
        first = min(pulled.roots(), default=None) if is_whole else None
        pulled.rows = ServerRows(listed, pulled.states.values(), pulled.runs, first).rows()

    def _runs(self, listed: Listed | None) -> dict[str, dict[str, Any]]:
        """Return a thread's runs by id, with its origins': a copy has none of its past's."""
        runs: dict[str, dict[str, Any]] = {}
        for _ in range(_OLDEST_ORIGIN):
            if listed is None:
                break
            runs |= {str(r.get("run_id")): r for r in read_runs(self.client, listed.thread_id)}
            origin = listed.origin.thread if listed.origin else ""
            listed = read_thread(self.client, origin) if UUID.fullmatch(origin) else None
        return runs

    def _listing(self, key: Key) -> Listed | None:
        """Return the server's entry for a key's thread, fetched again if ours is too old.

        The key may come from a newer list, which another connection has read.
        """
        thread, _, id = key
        listed = self._listed.get(thread)
        is_stale = not listed or (id != _FIRST and id > _head_of(listed))
        if is_stale and (listed := read_thread(self.client, thread)):
            self._listed[thread] = listed
        return listed

    def _end(self, key: Key) -> HeldRows:
        """Return the rows of the one checkpoint that a stand-in for an id means."""
        thread, _, id = key
        if not (listed := self._listing(key)):
            return _NO_ROWS
        stamp = listed.stamp or time.monotonic() // QUIET_SECONDS
        version = (thread, listed.origin) if id == _FIRST else (thread, id, stamp)
        if rows := self._ends.get(version):
            return rows
        try:
            if id == _FIRST:
                found = self._first_state(thread)
                listed = Listed(thread, listed.updated_at, metadata=listed.metadata)
            else:
                found = list(islice(read_states(self.client, thread, size=1), 1))
                if listed.status == "error":  # A list does not say which.
                    listed = read_thread(self.client, thread) or listed
        except ServerSaid as said:  # As when its graph is no longer deployed.
            row = CheckpointRow(*key, UNKNOWN + said.cause.rstrip("."), b"", b"{}")
            return HeldRows([(row, None)], ())
        first = found[0].id if found and id == _FIRST else None
        rows = ServerRows(listed, found, {}, first).rows()
        self._ends.put(version, rows, sum(len(state.values) for state in found) + 2000)
        return rows

    def _first_state(self, thread: str) -> list[ServerState]:
        opening = list(read_states(self.client, thread, metadata={"step": -1}))
        return (opening or list(read_states(self.client, thread)))[-1:]

    def _found(self, keys: Sequence[Key]) -> Iterator[tuple[HeldRows, tuple[str, str]]]:
        ends = side_by_side(self._end, [key for key in keys if _is_stand_in(key)])
        for key in keys:
            if _is_stand_in(key):
                rows = next(ends)
                yield from ((rows, (ns, id)) for id, ns, _ in rows.links)
            else:
                pulled = self._pulled.get(key[0])
                is_held = pulled and (pulled.is_whole or pulled.rows.checkpoint(key[1:]))
                yield pulled.rows if pulled and is_held else self._pull(key[0], None), key[1:]

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return filter(None, (rows.checkpoint(place) for rows, place in self._found(keys)))

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        return (write for rows, place in self._found(keys) for write in rows.writes(place))

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        if mentioning == MARKER:  # It is sought for a fork's origin, which the list has told.
            keys = [key for key in keys if key[2] != _FIRST or self._may_be_fork(key[0])]
        return super().metadata(keys, mentioning)

    def _may_be_fork(self, thread: str) -> bool:
        return thread not in self._listed or bool(self._listed[thread].origin)

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        self._pull(key[0], 1)
        return {(w.task, w.idx): number for number, w in enumerate(self.writes([key]))}

    def memory(self) -> Store | None:
        try:
            self.client.read("/store/namespaces", object, {"limit": 1})
        except (NotAllowed, ServerSaid):
            return None
        return ServerStore(self.client)

    def close(self) -> None:
        self.client.close()


def _is_stand_in(key: Key) -> bool:
    return key[2].endswith((_HEAD, _FIRST))


def _head_of(listed: Listed) -> str:
    """Return a stand-in for the id of a listed thread's head.

    It begins as the id of a checkpoint from the time of the last change would.
    """
    since = (parse_time(listed.updated_at) or datetime.now(UTC)) - datetime(
        1582, 10, 15, tzinfo=UTC
    )
    digits = f"{since // timedelta(microseconds=1) * 10:015x}"
    return f"{digits[:8]}-{digits[8:12]}-6{digits[12:]}-{_HEAD}"
