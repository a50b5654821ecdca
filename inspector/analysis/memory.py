"""Long-term memory: the namespaces and items of a LangGraph store in the same database."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from inspector.history.wording import parse_time
from inspector.storage import Database
from inspector.storage.store import ItemRow
from inspector.values import Cell, Value, opened, to_json
from inspector.values.secrets import remember_in_state

PAGE = 200


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str
    """Its labels joined by dots, as it is stored. LangGraph allows no dot in a label."""
    items: int

    @property
    def labels(self) -> list[str]:
        return self.name.split(".")


@dataclass(frozen=True, slots=True)
class Item:
    namespace: str
    key: str
    value: Value
    created: datetime | None
    updated: datetime | None
    expires: datetime | None

    def value_text(self) -> str:
        return json.dumps(to_json(self.value), ensure_ascii=False, indent=2)


def has_store(db: Database) -> bool:
    return db.memory() is not None


def namespaces(db: Database, under: str | None = None) -> Iterator[Namespace]:
    """Yield the namespaces that hold items, in order. With `under`, only it and those below it."""
    store, after = db.memory(), None
    while store and (page := store.prefixes(under=under, after=after, limit=PAGE)):
        yield from (Namespace(*row) for row in page)
        after = page[-1][0]


def items(db: Database, namespace: str, after: str | None = None) -> Iterator[Item]:
    """Yield the items of one namespace whose keys come after `after`, read a page at a time."""
    store = db.memory()
    while store and (page := store.items(namespace, key=None, after=after, limit=PAGE)):
        yield from map(_item, page)
        if len(page) < PAGE:
            return
        after = page[-1].key


def find_item(db: Database, namespace: str, key: str) -> Item | None:
    store = db.memory()
    rows = store.items(namespace, key=key, after=None, limit=1) if store else []
    return next(map(_item, rows), None)


def _item(row: ItemRow) -> Item:
    times = map(parse_time, (row.created, row.updated, row.expires))
    remember_in_state(value := Cell(row.type, row.value or b"").value, "", opened)
    return Item(row.prefix, row.key, value, *times)
