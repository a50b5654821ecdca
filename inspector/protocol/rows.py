"""Stored rows, with their values left as bytes."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

Json = dict[str, Any]
"""Data whose keys are the user's or LangGraph's, such as a config or a schema."""

Returned = Annotated[Any, "returned"]
"""A value of the type that is returned by the request or question named in the field `to`."""

WriteKey = tuple[str, str, str, int]
"""A write's namespace, checkpoint, task and index."""


class Place(NamedTuple):
    """A checkpoint within its thread."""

    ns: str
    id: str


class Blob(NamedTuple):
    """One value, as a serializer gives it."""

    type: str
    data: bytes


class BlobRow(NamedTuple):
    """A channel value that PostgreSQL keeps apart. A large one's `data` is left on the server."""

    channel: str
    version: str
    type: str
    size: int
    data: bytes | None


class FullRow(NamedTuple):
    """A checkpoint with all that it takes to store it in any thread."""

    ns: str
    id: str
    parent: str | None
    type: str
    checkpoint: bytes
    metadata: bytes
    blobs: Sequence[BlobRow] | None = None
    """In PostgreSQL's form, its values. In SQLite's, which is also the child's, None."""

    @property
    def blob(self) -> Blob:
        return Blob(self.type, self.checkpoint)

    def holding(self, blob: tuple[str, bytes]) -> "FullRow":
        return self._replace(type=blob[0], checkpoint=blob[1])

    def read_metadata(self) -> Json:
        metadata: Json = json.loads(self.metadata)
        return metadata

    def with_metadata(self, metadata: Json) -> "FullRow":
        text = json.dumps(metadata, ensure_ascii=False, default=str)
        return self._replace(metadata=text.encode(errors="ignore"))


class WriteRow(NamedTuple):
    thread: str
    ns: str
    checkpoint: str
    task: str
    path: str
    idx: int
    channel: str
    type: str
    value: bytes

    @property
    def blob(self) -> Blob:
        return Blob(self.type, self.value)

    def holding(self, blob: tuple[str, bytes]) -> "WriteRow":
        return self._replace(type=blob[0], value=blob[1])


def write_key(write: WriteRow) -> WriteKey:
    return write.ns, write.checkpoint, write.task, write.idx
