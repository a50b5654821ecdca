"""Reading RedisSaver's documents. No command that is sent changes a key or its time to live."""

from collections.abc import Hashable, Iterator, Sequence
from heapq import nlargest
from typing import TYPE_CHECKING

from inspector.history.channels import SENDS
from inspector.sources.mirror import newest_links
from inspector.sources.paging import in_fitting_pages
from inspector.sources.redis.documents import (
    Document,
    checkpoint_row,
    own_classes,
    parent_of,
    values_kept_apart,
    write_row,
)
from inspector.sources.redis.keys import CHECKPOINTS, WRITES, Keyspace, ThreadKeys
from inspector.storage import CheckpointRow, Database, Key, ThreadKey, WriteRow
from inspector.storage.database import Link

if TYPE_CHECKING:
    from inspector.sources.redis.address import RedisAddress

_WATCHED_CHECKPOINTS = 50


class RedisDatabase(Database):
    address: "RedisAddress"

    def __init__(self, address: "RedisAddress") -> None:
        super().__init__(address)
        self._keys = Keyspace(address)
        self._token: tuple[object, Hashable] = None, None

    def thread_keys(
        self, *, contains: str = "", wrote: str | None = None, limit: int | None = None
    ) -> list[ThreadKey]:
        """Return the threads' keys. `wrote` narrows nothing: it would take every write to tell."""
        keys = []
        for thread, held in sorted(self._keys.threads().items()):
            if held.checkpoints and contains.casefold() in thread.casefold():
                roots = held.roots()
                ends = max(roots, default=None), min(roots, default=None)
                keys.append(ThreadKey(thread, *ends, len(held.checkpoints)))
        return sorted(keys, key=lambda key: key.head or "", reverse=True)[:limit]

    def links(self, thread: str, newest: int | None = None) -> list[Link]:
        if newest == 1:  # As when a step is to be called stuck, because none has followed it.
            self._keys.catch_up(thread)
        names = self._keys.of(thread).checkpoints
        chosen = newest_links([(id, ns, None) for ns, id in names], newest)
        parents = self._keys.fields([names[ns, id] for id, ns, _ in chosen], "parent_checkpoint_id")
        return [(id, ns, parent_of(p, id)) for (id, ns, _), p in zip(chosen, parents, strict=True)]

    def _documents(self, named: Sequence[tuple[Key, bytes]]) -> Iterator[tuple[Key, Document]]:
        def fetch(page: Sequence[tuple[Key, bytes]]) -> tuple[list[tuple[Key, Document]], int]:
            found, size = self._keys.read([name for _, name in page])
            pairs = zip((key for key, _ in page), found, strict=True)
            return [(key, each) for key, each in pairs if isinstance(each, dict)], size

        return in_fitting_pages(named, fetch)

    def _held(self, keys: Sequence[Key]) -> dict[str, ThreadKeys]:
        return {thread: self._keys.of(thread) for thread in {key[0] for key in keys}}

    def checkpoints(self, keys: Sequence[Key]) -> Iterator[CheckpointRow]:
        held = self._held(keys)
        named = [(key, name) for key in keys if (name := held[key[0]].checkpoints.get(key[1:]))]
        for key, document in self._documents(named):
            self._add_values_kept_apart(key, document)
            yield checkpoint_row(key, document, self._old_sends(key, document))

    def _add_values_kept_apart(self, key: Key, document: Document) -> None:
        names = values_kept_apart(key, document)
        for channel, blob in zip(names, self._keys.read(list(names.values()))[0], strict=True):
            if isinstance(blob, dict) and "value" in blob:
                document["checkpoint"]["channel_values"][channel] = blob["value"]

    def _old_sends(self, key: Key, document: Document) -> list[WriteRow]:
        """Return a checkpoint's Sends, which before format 4 are only among its parent's writes."""
        match document:
            case {"checkpoint": {"v": 1 | 2 | 3}, "parent_checkpoint_id": parent}:
                writes = self.writes([(key[0], key[1], parent_of(parent, key[2]) or "")])
                sends = (write for write in writes if write.channel == SENDS)
                return sorted(sends, key=lambda write: (write.path, write.task, write.idx))
        return []

    def writes(self, keys: Sequence[Key]) -> Iterator[WriteRow]:
        held = self._held(keys)
        named = [(key, name) for key in keys for name in held[key[0]].writes.get(key[1:], ())]
        return (write_row(key, document) for key, document in self._documents(named))

    def stray_writes(self, thread: str) -> list[WriteRow]:
        held = self._keys.of(thread)
        stray = sorted(held.writes.keys() - held.checkpoints.keys())
        return list(self.writes([(thread, *place) for place in stray]))

    def notices(self) -> list[str]:
        threads, prefixes, said = self._keys.threads().values(), self.address.prefixes, []
        if not any(held.checkpoints for held in threads):
            said.append(
                f"No checkpoint is under {prefixes[CHECKPOINTS]}:."
                f" If your saver has another prefix, add ?{CHECKPOINTS}=NAME to the address."
            )
        elif not any(held.writes for held in threads):
            said.append(
                f"No write is under {prefixes[WRITES]}:, so no error or question is seen."
                f" If your saver has another prefix, add ?{WRITES}=NAME to the address."
            )
        if self._keys.foreign:
            said.append(
                f"Keys that have the saver's prefix, and are not its documents, are left out:"
                f" {self._keys.foreign:,}. saver:FILE.py:NAME reads any saver."
            )
        return said

    def run_notices(self, key: Key) -> list[str]:
        name = self._keys.of(key[0]).checkpoints.get(key[1:])
        documents = self._documents([(key, name)] if name else [])
        classes = sorted({each for _, found in documents for each in own_classes(found)})
        notice = (
            f"This run gets {', '.join(classes)} as an object. When your app resumes, RedisSaver"
            " gives it a plain dict, unless the class is a dataclass or is in the serializer's"
            " allowed_json_modules. So this run may pass where your app fails."
        )
        return [notice] if classes else []

    def change_token(self) -> Hashable:
        """Return a value that differs once anyone has written.

        An error, a question or an answer may replace an earlier one, and add no key.
        """
        threads = self._keys.threads()
        if threads is not self._token[0]:
            names = [name for held in threads.values() for name in held.checkpoints.values()]
            writes = [(id, n) for held in threads.values() for (_, id), n in held.writes.items()]
            names += [name for _, own in writes for name in own]
            newest = [name for _, own in nlargest(_WATCHED_CHECKPOINTS, writes) for name in own]
            replaceable = [name for name in newest if name.rpartition(b":")[2].startswith(b"-")]
            blobs = self._keys.fields(replaceable, "blob")
            self._token = threads, hash((frozenset(names), str(blobs)))
        return self._token[1]

    def close(self) -> None:
        self._keys.close()
