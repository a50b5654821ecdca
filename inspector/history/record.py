"""One checkpoint row, with its bookkeeping decoded and its values left as bytes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
from msgspec import Raw, Struct

from inspector.history.channels import END, NOT_NODES, PREVIOUS, SENDS, START, is_internal
from inspector.history.notes import expect_secrets
from inspector.history.secrets import remember_settings
from inspector.history.times import time_in
from inspector.pacing import give_way
from inspector.storage import CheckpointRow, Database
from inspector.values import MISSING, Cell, Obj, Unreadable, Value, opened
from inspector.values.conversation import conversations_in
from inspector.values.decode import decode, decrypt, tag_problem

Version = str | int | float

_NIL = Raw(b"\xc0")


class _Envelope(Struct, gc=False):
    v: int
    ts: str
    channel_values: dict[str, Raw] = {}
    channel_versions: dict[str, Version] = {}
    versions_seen: dict[str, dict[str, Version | None]] = {}
    pending_sends: Raw = _NIL


class _Glance(Struct, gc=False):
    v: int
    ts: str
    channel_values: dict[str, Raw]


class _Stamp(Struct, gc=False):
    v: int
    ts: str


class Metadata(Struct, gc=False):
    """The keys that the inspector acts on. The caller's own config can overwrite any of them."""

    step: Any = None
    source: Any = None
    parents: Any = None
    counters_since_delta_snapshot: Any = None
    inspector: Any = None


_ENVELOPES: dict[str, Callable[[Any], _Envelope]] = {
    "msgpack": msgspec.msgpack.Decoder(_Envelope).decode,
    "json": msgspec.json.Decoder(_Envelope).decode,
}
_STAMPS: dict[str, Callable[[bytes], _Stamp]] = {
    "msgpack": msgspec.msgpack.Decoder(_Stamp).decode,
    "json": msgspec.json.Decoder(_Stamp).decode,
}
_GLANCES: dict[str, Callable[[bytes], _Glance]] = {
    "msgpack": msgspec.msgpack.Decoder(_Glance).decode,
    "json": msgspec.json.Decoder(_Glance).decode,
}
_decode_metadata = msgspec.json.Decoder(Metadata).decode


def read_metadata(data: bytes) -> Metadata | None:
    """Return the keys of a checkpoint's metadata that are acted on, or None if it is damaged."""
    remember_settings(data)
    try:
        return _decode_metadata(data)
    except (ValueError, RecursionError):
        whole = decode("json", data)  # Python writes NaN, which strict JSON lacks.
    if not isinstance(whole, dict):
        return None
    return Metadata(*map(whole.get, Metadata.__struct_fields__))


def time_if_idle(row: CheckpointRow) -> str | None:
    """Return the time of a checkpoint that plainly starts no task, found faster than by a `Record`.

    From format 4 on, only LangGraph's own channels start tasks. None means: look closer.
    """
    if row.blobs or read_metadata(row.metadata) is None:
        return None
    try:
        glance = _GLANCES[row.type](row.checkpoint)
    except (KeyError, ValueError, RecursionError):
        return None
    return None if glance.v < 4 or any(map(is_internal, glance.channel_values)) else glance.ts


def is_plainly_readable(tag: str, data: bytes) -> bool:
    """Whether a checkpoint's bytes plainly parse. False means that it needs a closer look."""
    try:
        return bool(_STAMPS[tag](data))
    except (KeyError, ValueError, RecursionError):
        return False


def glance_at(row: CheckpointRow, channel: str) -> Value:
    """Return one channel's value, found faster than by a `Record`. MISSING means: look closer."""
    if row.type != "msgpack" or row.blobs is not None:
        return MISSING
    try:
        stored = _GLANCES[row.type](row.checkpoint).channel_values.get(channel)
    except (ValueError, RecursionError):
        return MISSING
    return MISSING if stored is None else decode("msgpack", stored)


class Record:
    __slots__ = (
        "_envelope",
        "_raw_metadata",
        "_tag",
        "held",
        "id",
        "meta",
        "ns",
        "problem",
        "readable",
        "seen",
        "size",
        "time",
        "v",
        "versions",
    )

    held: dict[str, Any]
    """The channels that have a stored value. Read one with `cell`."""
    problem: str | None

    def __init__(self, db: Database, row: CheckpointRow) -> None:
        give_way()  # Every scan passes here.
        _, self.ns, self.id, self._tag, data, self._raw_metadata, blobs, _ = row
        self.size = len(data) + len(self._raw_metadata)
        self.problem, self.readable = None, True
        if (meta := read_metadata(self._raw_metadata)) is None:
            meta, self.problem = Metadata(), "its metadata is damaged"
        self.meta = meta
        expect_secrets(db, row.thread, meta.inspector)
        try:
            envelope = _ENVELOPES[self._tag](data)
        except (KeyError, ValueError, RecursionError):
            if isinstance(found := self._open(data), Unreadable):
                self.problem, self.readable = found.reason, False
                found = _Envelope(0, time_in(self.id))
            envelope = found
        self._envelope = envelope
        self.v, self.time, self.held = envelope.v, envelope.ts, envelope.channel_values
        self.versions, self.seen = envelope.channel_versions, envelope.versions_seen
        if blobs is not None:
            self._add_blobs(db, row)
        if self._tag != "msgpack":  # JavaScript stores an empty channel as `undefined`.
            for name in [name for name in self.held if self._is_undefined(name)]:
                del self.held[name]

    def _open(self, data: bytes) -> _Envelope | Unreadable:
        if "+" in self._tag:
            plain = decrypt(self._tag, data)
            if isinstance(plain, Unreadable):
                return plain
            self._tag, data = plain
        try:
            return _ENVELOPES[self._tag](data)
        except (KeyError, ValueError, RecursionError):
            # Pickles and JSON with NaN cannot be read in parts.
            return _envelope_of(decode(self._tag, data))

    def _add_blobs(self, db: Database, row: CheckpointRow) -> None:
        for blob in row.blobs or ():
            fetch = partial(db.blob, row.thread, row.ns, blob)
            self.held[blob.channel] = Cell(
                blob.type, fetch if blob.data is None else blob.data, blob.size
            )
            self.size += blob.size
            self.problem = self.problem or tag_problem(blob.type)
        if row.sends:
            self.held[SENDS] = Cell.of([Cell(*send).value for send in row.sends])

    def _is_undefined(self, name: str) -> bool:
        stored = self.held[name]
        if type(stored) is Raw and (len(stored) >= 40 or b"undefined" not in bytes(stored)):
            return False
        cell = self.cell(name)
        return cell.size < 40 and cell.value is MISSING

    def cell(self, name: str) -> Cell:
        """Return a held channel. The cell is new each time, so what it decodes is not kept here."""
        stored = self.held[name]
        return stored if type(stored) is Cell else Cell(self._tag, stored)

    def is_null(self, name: str) -> bool:
        return bool(self.held[name] == _NIL) or self.cell(name).value is None

    def holds_same(self, name: str, other: "Record") -> bool:
        """Whether a channel that both hold has one value."""
        mine, theirs = self.held[name], other.held[name]
        if type(mine) is Raw and type(theirs) is Raw and self._tag == other._tag:
            return mine == theirs
        return self.cell(name).same(other.cell(name))

    @property
    def step(self) -> int | None:
        step = self.meta.step
        return step if type(step) is int else None

    @property
    def source(self) -> str | None:
        source = self.meta.source
        return source if type(source) is str else None

    @property
    def metadata(self) -> dict[str, Value]:
        """All of it, with secrets still in the clear: show `History.metadata`."""
        whole = decode("json", self._raw_metadata)
        return whole if isinstance(whole, dict) else {}

    def follows(self, parent: "Record") -> bool:
        """Whether it is the very next step. `durability="exit"` stores one checkpoint for many."""
        return parent.step is not None and self.step == parent.step + 1

    def takes_input(self, parent: "Record | None") -> bool:
        """Whether it holds a new input, or under exit durability a whole run on one."""
        source, step = self.meta.source, self.meta.step
        if source != "loop":
            return bool(source == "input")
        if parent and (not parent.readable or (type(step) is int and parent.meta.step == step - 1)):
            return False
        stored = version_number(parent.versions.get(START)) if parent else 0
        taken = (seen.get(START) for node, seen in self.seen.items() if node not in NOT_NODES)
        return any(version_number(version) > stored for version in taken)

    def nodes(self) -> list[str]:
        """Return the nodes that have run so far in this graph."""
        return [node for node, seen in self.seen.items() if seen and node not in NOT_NODES]

    def hides(self, channel: str) -> bool:
        """Whether a channel is LangGraph's and not the user's."""
        if channel == PREVIOUS:
            return not self._has_saved_conversation()
        if is_internal(channel):
            return True
        names_a_node = self.v < 3 and channel in self.seen
        return names_a_node and (channel not in self.held or self.cell(channel).value == channel)

    def _has_saved_conversation(self) -> bool:
        """Whether `entrypoint.final` saved messages beside the result, which LangGraph hides."""
        if PREVIOUS not in self.held:
            return False
        saved = self.cell(PREVIOUS)
        is_result = END in self.held and saved.same(self.cell(END))
        return not is_result and bool(conversations_in({PREVIOUS: saved.value}))

    def deltas(self) -> list[str]:
        """Return the unstored DeltaChannels that its metadata counts.

        `History.deltas` knows them all.
        """
        counters = self.meta.counters_since_delta_snapshot
        if not counters or not isinstance(counters, dict):
            return []
        return [name for name in counters if name in self.versions and name not in self.held]

    def sends(self) -> list[Obj]:
        """Return the Sends that start tasks here, each with `node` and `arg`."""
        if SENDS in self.held:
            stored = self.cell(SENDS).value
        elif self.v < 4 and (pending := self._envelope.pending_sends) is not _NIL:
            stored = pending.value if isinstance(pending, Cell) else decode(self._tag, pending)
        else:
            return []
        if not isinstance(stored, list):
            return []
        if len(stored) == 2 and isinstance(stored[1], list):  # An older Topic: [seen, values].
            stored = stored[1]
        return [as_send(opened(item)) for item in stored]


def version_number(version: Version | None) -> int:
    """Return a version's place in the count of steps, without its random part."""
    whole = str(version).partition(".")[0]
    return int(whole) if whole.isdecimal() else 0


def as_send(item: Value) -> Obj:
    fields = item if isinstance(item, dict) else {"arg": item}
    node = fields.get("node")
    arg = fields.get("arg", fields.get("args"))
    return Obj("Send", {"node": node if isinstance(node, str) else "?", "arg": arg})


def _envelope_of(whole: Value) -> _Envelope | Unreadable:
    if isinstance(whole, Unreadable):
        return whole
    try:
        parts = {name: whole[name] for name in ("v", "ts", "channel_versions", "versions_seen")}
        envelope: Any = msgspec.convert(parts, _Envelope)
        held = whole.get("channel_values", {})
        envelope.channel_values = {str(name): Cell.of(value) for name, value in held.items()}
    except (KeyError, TypeError, AttributeError, ValueError, IndexError):
        return Unreadable("it is not a checkpoint")
    envelope.pending_sends = Cell.of(whole.get("pending_sends"))
    return envelope  # type: ignore[no-any-return]
