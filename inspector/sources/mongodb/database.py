"""Reading MongoDBSaver's collections, by its index on thread, namespace and id."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from pymongo.collection import Collection

from inspector.errors import Refusal
from inspector.sources.mongodb.documents import (
    Document,
    checkpoint_row,
    key_of,
    metadata_of,
    write_row,
)
from inspector.sources.paging import in_fitting_pages
from inspector.storage import CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import Link
from inspector.storage.sql.prefetch import held_ahead

if TYPE_CHECKING:
    from inspector.sources.mongodb.address import MongoAddress

# As the saver names its arguments.
CHECKPOINTS, WRITES = "checkpoint_collection_name", "writes_collection_name"

_KEY = {"thread_id": 1, "checkpoint_ns": 1, "checkpoint_id": 1}
_LINK = {**_KEY, "parent_checkpoint_id": 1, "_id": 0}
_ROOT_ID = {"$cond": [{"$eq": ["$checkpoint_ns", ""]}, "$checkpoint_id", None]}
_ENDS = {"head": {"$max": _ROOT_ID}, "first": {"$min": _ROOT_ID}, "count": {"$sum": 1}}
_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# Up to here, listing every thread takes no longer than a repaint.
_FEW_CHECKPOINTS = 10_000
_RECENT_CHECKPOINTS = 2000
_RECENT_WRITES = 100


class MongoDatabase(Database):
    address: "MongoAddress"

    def __init__(self, address: "MongoAddress") -> None:
        super().__init__(address)
        self._client = address.connect()
        try:
            with address.refusing():
                db = self._client[address.name]
                self._checkpoints = db[address.collections[CHECKPOINTS]]
                self._writes = db[address.collections[WRITES]]
                self._check_layout()
        except BaseException:
            self.close()
            raise

    def _check_layout(self) -> None:
        """Refuse collections that are not laid out as a saver's.

        With a wrong name for the writes, every failed thread would look merely pending.
        """
        names = self._checkpoints.database.list_collection_names()
        sample = self._checkpoints.find_one({}, _KEY)
        if sample and not sample.keys() >= _KEY.keys():
            raise Refusal(
                f"The collection {self._checkpoints.name} of {self.label} is not MongoDBSaver's.",
                f"Name the saver's with ?{CHECKPOINTS}=NAME, or read it through saver:FILE:NAME.",
            )
        for option, collection in ((CHECKPOINTS, self._checkpoints), (WRITES, self._writes)):
            if collection.name not in names:
                found = ", ".join(sorted(names)[:8]) or "none"
                raise Refusal(
                    f"The database {self.name} at {self.label} has no collection"
                    f" {collection.name}. It has {found}.",
                    f"End the address in /DATABASE, and ?{option}=NAME, as your saver has them.",
                )

    def _find(self, collection: Collection[Document], *query: Any, **how: Any) -> list[Document]:
        with self.address.refusing():
            return list(collection.find(*query, **how))

    def _aggregate(self, collection: Collection[Document], *stages: Document) -> list[Document]:
        with self.address.refusing():
            return list(collection.aggregate(list(stages), allowDiskUse=True))

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        wanted: Document = {}
        if contains:
            pattern = re.compile(re.escape(contains).replace("\0", r"\x00"), re.IGNORECASE)
            wanted = {"thread_id": {"$in": [pattern, *_spellings([contains])]}}
        if wrote is None:
            return self._thread_keys(wanted, limit)
        stages = {"$match": {**wanted, "channel": wrote}}, {"$group": {"_id": "$thread_id"}}
        writers = {str(found["_id"]) for found in self._aggregate(self._writes, *stages)}
        return [key for key in self._thread_keys(wanted, None) if key.thread in writers][:limit]

    def _thread_keys(self, wanted: Document, limit: int | None) -> list[ThreadKey]:
        found = self._aggregate(
            self._checkpoints,
            {"$match": wanted},
            {"$sort": {"thread_id": 1}},  # So that the index is read, and no document.
            {"$group": {"_id": "$thread_id", **_ENDS}},
            {"$sort": {"head": -1, "_id": 1}},
            *([{"$limit": limit}] if limit else []),
        )
        if not all(isinstance(each["_id"], str | int) for each in found):
            raise Refusal(
                f"A thread's id in {self.label} is neither text nor a whole number.",
                "Read it through your own saver: saver:FILE.py:NAME.",
            )
        return [ThreadKey(str(t["_id"]), t["head"], t["first"], t["count"]) for t in found][:limit]

    def recent_thread_keys(self, limit: int) -> list[ThreadKey]:
        with self.address.refusing():
            if self._checkpoints.estimated_document_count() <= _FEW_CHECKPOINTS:
                return self.thread_keys(limit=limit)
        last = self._find(
            self._checkpoints, {}, {"thread_id": 1}, sort=[("_id", -1)], limit=_RECENT_CHECKPOINTS
        )
        threads = [*dict.fromkeys(str(each["thread_id"]) for each in last)][:limit]
        return self._thread_keys(_among(threads), limit)

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        wanted, found = _among([thread]), []
        if newest:
            roots = {**wanted, "checkpoint_ns": ""}
            order = [("checkpoint_id", -1)]
            found = self._find(self._checkpoints, roots, _LINK, sort=order, limit=newest)
        if len(found) == newest and found:
            inner = {"checkpoint_ns": {"$gt": ""}}
            wanted |= inner | {"checkpoint_id": {"$gt": found[-1]["checkpoint_id"]}}
        else:
            found = []
        return [*map(_link, found + self._find(self._checkpoints, wanted, _LINK))]

    def _documents(
        self, collection: Collection[Document], keys: Sequence[Key], fields: Document | None = None
    ) -> Iterator[Document]:
        """Yield the documents of these keys, in their order."""

        def fetch(page: Sequence[Key]) -> tuple[list[Document], int]:
            # Three lists are planned at once, where a clause for each key is planned by itself.
            wanted = _among([key[0] for key in page]) | {
                "checkpoint_ns": {"$in": list({key[1] for key in page})},
                "checkpoint_id": {"$in": list({key[2] for key in page})},
            }
            found, size = defaultdict(list), 0
            for document in self._find(collection, wanted, fields):
                found[key_of(document)].append(document)
                data = document.get("checkpoint") or document.get("value")
                size += len(data) if isinstance(data, bytes) else 0
            return [document for key in page for document in found.get(key, ())], size

        return in_fitting_pages(keys, fetch)

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        return map(checkpoint_row, self._documents(self._checkpoints, keys))

    def metadata(self, keys: Sequence[Key], mentioning: str = "") -> Iterator[tuple[Key, bytes]]:
        found = self._documents(self._checkpoints, keys, {**_KEY, "metadata": 1})
        rows = ((key_of(document), metadata_of(document)) for document in found)
        return (row for row in rows if mentioning.encode() in row[1])

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        return map(write_row, self._documents(self._writes, keys))

    def write_order(self, key: Key) -> dict[tuple[str, int], int]:
        """Return the order of a checkpoint's writes, by the ids that the server gave them."""
        found = self._documents(self._writes, [key], {"value": 0})
        rows = map(write_row, sorted(found, key=lambda document: str(document["_id"])))
        return {(row.task, row.idx): number for number, row in enumerate(rows)}

    def stray_writes(self, thread: str) -> list[WriteRow]:
        return list(self.writes(self.stray_keys([thread])))

    def stray_keys(self, threads: Sequence[str]) -> list[Key]:
        written, stored = (
            set(map(key_of, self._find(collection, _among(threads), {**_KEY, "_id": 0})))
            for collection in (self._writes, self._checkpoints)
        )
        return sorted(written - stored)

    def read_ahead(self, threads: Sequence[str]) -> Database:
        found = self._find(self._checkpoints, _among(threads), _LINK)
        return held_ahead(self, [(str(each["thread_id"]), *_link(each)) for each in found])

    def change_token(self) -> Hashable:
        """Return a value that differs once anyone has written.

        An error, a question or an answer may replace an earlier one, and add no document.
        """
        newest = {"$sort": {"_id": -1}}, {"$limit": _RECENT_WRITES}
        replaceable = {"$cond": [{"$lt": ["$idx", 0]}, "$value", None]}
        writes = self._aggregate(self._writes, *newest, {"$project": {"value": replaceable}})
        last = self._find(self._checkpoints, {}, {"_id": 1}, sort=[("_id", -1)], limit=1)
        with self.address.refusing():
            count = self._checkpoints.estimated_document_count()
        return count, hash(repr((last, writes)))

    def close(self) -> None:
        self._client.close()


def _spellings(threads: Sequence[str]) -> list[str | int]:
    """Older savers stored a thread's id as a number if it was given as one."""
    return [*set(threads), *{int(thread) for thread in threads if _NUMBER.fullmatch(thread)}]


def _among(threads: Sequence[str]) -> Document:
    return {"thread_id": {"$in": _spellings(threads)}}


def _link(document: Document) -> Link:
    _, ns, id = key_of(document)
    return id, ns, document.get("parent_checkpoint_id") or None
