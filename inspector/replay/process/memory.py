"""Answering a graph's reads of its store from the database's own."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from inspector.errors import Refusal
from inspector.history import History
from inspector.history.times import parse_time
from inspector.protocol.memory import Memory, Remembered
from inspector.protocol.rows import Blob
from inspector.storage import Address
from inspector.storage.database import check_whole
from inspector.storage.store import ItemRow, Store

_PAGE = 1000
MOST_SEARCHED = 100_000


class DatabaseMemory(Memory):
    def __init__(self, subject: History | Address) -> None:
        self._subject = subject

    def namespaces(self) -> list[tuple[str, ...]]:
        with self._store() as store:
            return [tuple(name.split(".")) for name, _ in _prefixes(store, None)] if store else []

    def items(self, namespace: tuple[str, ...], key: str | None) -> list[Remembered] | None:
        prefix = ".".join(namespace)
        with self._store() as store:
            if store is None:
                return None
            if key is None:
                rows = list(_all_under(store, prefix))
            else:
                rows = store.items(prefix, key=key, after=None, limit=1)
        return [_remembered(row) for row in rows if not _has_expired(row)]

    @contextmanager
    def _store(self) -> Iterator[Store | None]:
        subject = self._subject
        if isinstance(subject, History):
            yield subject.db.memory()
        elif subject.file and not subject.file.exists():
            yield None
        else:
            with subject.open() as db:
                yield db.memory()


def _prefixes(store: Store, under: str | None) -> Iterator[tuple[str, int]]:
    after = None
    while page := store.prefixes(under=under, after=after, limit=_PAGE):
        yield from page
        after = page[-1][0]


def _all_under(store: Store, prefix: str) -> Iterator[ItemRow]:
    sizes, total = [], 0
    for name, size in _prefixes(store, prefix or None):
        sizes.append((name, size))
        if (total := total + size) > MOST_SEARCHED:
            raise Refusal(
                f"The graph searches {prefix or 'the whole store'}, which holds over"
                f" {MOST_SEARCHED:,} items: too many to copy.",
                "Name a graph that is compiled with its store.",
            )
    for name, size in sizes:
        after = None
        while size > 0 and (page := store.items(name, key=None, after=after, limit=_PAGE)):
            yield from page
            after, size = page[-1].key, size - len(page)


def _has_expired(row: ItemRow) -> bool:
    expires = parse_time(row.expires)
    return expires is not None and expires < datetime.now(UTC)


def _remembered(row: ItemRow) -> Remembered:
    check_whole(row.type)
    created, updated = (
        time.isoformat() if time else None for time in map(parse_time, (row.created, row.updated))
    )
    value = Blob(row.type, bytes(row.value or b"{}"))
    return Remembered(tuple(row.prefix.split(".")), row.key, value, created, updated)
