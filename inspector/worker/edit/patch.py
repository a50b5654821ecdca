"""Patching a checkpoint under its own id, so that values change and nothing else does.

`update_state` would run the reducers, route again and give every task and interrupt a new id.
"""

from collections.abc import Sequence
from typing import Any

from langgraph.channels import UntrackedValue
from pydantic import BaseModel, ValidationError

from ...protocol.channels import (
    NULL_TASK,
    ROOT,
    SENDS,
    START,
)
from ...protocol.refusal import Refusal, Remedy, suggest
from ...protocol.requests import Edit, EditMade
from ...protocol.rows import Blob, Json, Place
from .. import internals
from ..graph import inert
from ..graph.structure import state_channels
from ..internals import DELTA_COUNTERS
from ..internals.building import REVIEWERS_EDITS
from ..scene import Scene
from .assigning import assign
from .call_copies import align_copies
from .coercion import ABSENT, Mismatch, coerce_unless_unenforced, reasons
from .pending_calls import CallEdits


class Patch:
    def __init__(self, scene: Scene, place: Place) -> None:
        self._scene, self._place = scene, place
        self._saved = scene.saver.at(*place)
        self._stored = self._saved.checkpoint["channel_values"]
        self.changed: dict[str, Any] = {}
        """The new value of each edited channel."""
        self.before: dict[str, Any] = {}
        self._paths: list[tuple[Any, ...]] = []
        self.calls = CallEdits(scene, place)
        self._channels: Any = {}
        self._graph: Any = view.graph if (view := scene.view(place[0])) else None
        if self._graph is not None:
            self._channels = internals.live_channels(self._graph, self._saved)
            # Command(update=…) is stored beside the checkpoint that it was sent to.
            for task, name, value in self._saved.pending_writes:
                if task == NULL_TASK and name in state_channels(self._graph):
                    self._channels[name].update([value])
        elif scene.loaded:
            scene.link.notice("This subgraph is built as its node runs: no schema checks the edit.")

    def apply_all(self, edits: Sequence[Edit]) -> list[EditMade]:
        """Make the edits, in order. Nothing is stored until `store`."""
        records = [self._apply(edit) for edit in edits]
        if REVIEWERS_EDITS not in self.changed:
            kept = self.calls.without_reviewers_edits(self._stored.get(REVIEWERS_EDITS))
            if kept is not None:
                self.before[REVIEWERS_EDITS] = self._stored[REVIEWERS_EDITS]
                self.changed[REVIEWERS_EDITS] = kept
        self.calls.overrule_answers()
        return records

    @property
    def replaced(self) -> set[str]:
        """The edited channels in which a write takes the place of the value."""
        return {name for name in self.changed if name != SENDS and not self._reducer(name)}

    def _apply(self, edit: Edit) -> EditMade:
        path, label = self._redirected(edit.path), edit.label
        name, rest = path[0], path[1:]
        sides: list[Blob | None] = []

        def change(old: Any, annotation: Any) -> Any:
            if edit.value is None and old is ABSENT:
                raise Mismatch("has no value to remove.")
            if edit.value is None:
                new = ABSENT
            elif edit.merge and not rest and self._reducer(name):
                new = self._merged(name, edit.value.value, old)
            else:
                new = coerce_unless_unenforced(edit.value.value, annotation, old)
            if rest and old is ABSENT and isinstance(rest[-1], str):
                self._scene.link.notice(f"{label} did not exist, and is added.")
            sides[:] = (None if side is ABSENT else self._scene.export(side) for side in (old, new))
            return new

        try:
            value = self._current(name, whole=not rest)
            self.before.setdefault(name, value)
            edited = assign(value, self._type(name), rest, change)
            align_copies(value, edited)
            self.changed[name] = self._tidy(name, edited)
        except Mismatch as mismatch:
            raise Refusal(f"{label} {mismatch}") from None
        self.calls.note(value, self.changed[name], path)
        self._paths.append(path)
        return EditMade(path, *sides)

    def _redirected(self, path: tuple[Any, ...]) -> tuple[Any, ...]:
        """Return the path to edit, which may be within the run's input.

        At an input checkpoint, the input that is about to be written would undo the edit.
        """
        name, given = path[0], self._stored.get(START)
        given = given.body[2] if isinstance(given, inert.Opaque) else given
        fields = given if isinstance(given, dict) else getattr(given, "__dict__", {})
        keeps_earlier_turns = name in self._stored and (self._reducer(name) or not self._graph)
        if name not in fields or (keeps_earlier_turns and isinstance(fields[name], list)):
            return path
        return (START, *path)

    def _current(self, name: str, whole: bool) -> Any:
        if name in self.changed:
            return self.changed[name]
        if name in (START, SENDS) and name in self._stored:
            return self._stored[name]
        if self._graph is None:
            return self._current_without_schema(name, whole)
        if name not in (known := state_channels(self._graph)):
            raise Refusal(f"The state has no channel {name!r}.", suggest(name, known))
        channel = self._channels[name]
        if isinstance(channel, UntrackedValue):
            raise Refusal(
                f"{name} is untracked: no checkpoint holds it.",
                "Pass it in an input.",
                Remedy("input"),
            )
        return channel.get() if channel.is_available() else ABSENT

    def _current_without_schema(self, name: str, whole: bool) -> Any:
        known = [
            c for c in self._saved.checkpoint["channel_versions"] if not internals.is_internal(c)
        ]
        if name not in known:
            raise Refusal(
                f"This checkpoint has no channel {name!r}.",
                f"{suggest(name, known)} To set one that has no value yet, name the graph.",
                Remedy("graph"),
            )
        value = self._stored.get(name, ABSENT)
        if isinstance(value, inert.Opaque) and value.code == inert.SNAPSHOT:
            return value.body
        if internals.is_delta_snapshot(value):
            return value.value
        if value is ABSENT and not whole:
            raise Refusal(
                f"This checkpoint does not store {name}. If it is a DeltaChannel, only its reducer"
                " can tell its value here.",
                "Set the whole channel, or name the graph.",
                Remedy("graph"),
            )
        return value

    def _type(self, name: str) -> Any:
        builder = getattr(self._graph, "builder", None)
        if name == START and builder and isinstance(self._stored[START], dict):
            return Any if issubclass(builder.input_schema, BaseModel) else builder.input_schema
        if name in (START, SENDS) or name not in self._channels:
            return Any
        return self._channels[name].ValueType

    def _reducer(self, name: str) -> Any:
        return internals.reducer_of(self._channels.get(name))

    def _is_delta(self, name: str) -> bool:
        """Whether a channel is a DeltaChannel.

        Without the graph, a value that is not stored cannot be told from one that is gone.

        That does no harm: a DeltaChannel takes a plain value too.
        """
        if self._graph is not None:
            return internals.is_delta_channel(self._channels.get(name))
        stored = self._stored.get(name)
        if isinstance(stored, inert.Opaque):
            return stored.code == inert.SNAPSHOT
        return internals.is_delta_snapshot(stored)

    def _merged(self, name: str, update: Any, old: Any) -> Any:
        try:
            update = coerce_unless_unenforced(update, self._type(name), old)
        except Mismatch:
            self._scene.link.notice(f"The update is not of {name}'s type: its reducer decides.")
        self._scene.link.notice(f"As the node's output, {name} goes through its reducer.")
        try:
            channel = self._channels[name]
            channel = channel.copy() if old is ABSENT else channel.from_checkpoint(old)
            channel.update([update])
        except Exception as error:
            raise Mismatch(f"is rejected by its reducer: {reasons(error)}.") from None
        return channel.get()

    def _tidy(self, name: str, value: Any) -> Any:
        """Make each item of a list under `add_messages` a message object with an id."""
        reducer = self._reducer(name)
        if value is ABSENT or "add_messages" not in getattr(reducer, "__name__", ""):
            return value
        try:
            return [message for item in value for message in reducer([], [item])]
        except Exception as error:
            raise Mismatch(f"is no list of messages: {reasons(error).splitlines()[0]}") from None

    def store(self) -> None:
        held = {n: c.get() for n, c in self._channels.items() if c.is_available()}
        edited = {n: v for n, v in {**held, **self.changed}.items() if v is not ABSENT}
        check_state(self._graph, held, edited, self._paths)
        saver, checkpoint = self._scene.saver, self._saved.checkpoint
        versions, metadata = checkpoint["channel_versions"], self._saved.metadata
        for name, value in self.changed.items():
            # PostgreSQL keeps a value by its version, so an edited one needs a new version.
            versions[name] = saver.get_next_version(versions.get(name))
            if name in (counters := metadata.get(DELTA_COUNTERS) or {}):
                metadata[DELTA_COUNTERS] = {c: n for c, n in counters.items() if c != name}
            if self._is_delta(name):
                self._stored[name] = self._snapshot(name, value)
            elif value is ABSENT:
                # With a version but no value, LangGraph would rebuild it from older writes.
                self._stored.pop(name, None)
                del versions[name]
            else:
                self._stored[name] = value
        for write in saver.writes_at(self._place):
            if write.task == NULL_TASK and write.channel in self.changed:
                saver.drop(write)
        try:
            blob = saver.serde.dumps_typed(checkpoint)
        except TypeError as error:
            raise Refusal(f"LangGraph cannot store the edited value: {error}.") from None
        saver.add([saver.rows[self._place].holding(blob).with_metadata(metadata)])

    def _snapshot(self, name: str, value: Any) -> Any:
        if value is ABSENT:
            value = self._channels[name].typ() if name in self._channels else []
        if self._scene.loaded:
            return internals.delta_snapshot(value)
        return inert.Opaque(inert.SNAPSHOT, value)


_Fault = tuple[tuple[Any, ...], str]
"""Where, and what. A fault of the whole state has no place."""


def check_state(graph: Any, held: Json, edited: Json, paths: Sequence[tuple[Any, ...]]) -> None:
    """Refuse an edit that makes the state invalid as a whole.

    A fault that was there before may stay, if it is not where an edit was made.
    """
    schema: Any = getattr(getattr(graph, "builder", None), "state_schema", None)
    if not isinstance(schema, type) or issubclass(schema, dict):
        return
    fields = graph.builder.schemas[schema]
    if ROOT in fields:
        return
    before = _faults(schema, fields, held)
    places = [path[1:] if path[0] == START else path for path in paths]
    faults = [
        f"{'.'.join(map(str, where))}: {text}" if where else text
        for where, text in _faults(schema, fields, edited)
        if (where, text) not in before or any(_overlaps(where, place) for place in places)
    ]
    if faults:
        raise Refusal(
            f"The edit makes the {schema.__name__} state invalid: {'; '.join(faults[:4])}."
        )


def _faults(schema: Any, fields: Json, values: Json) -> list[_Fault]:
    given = values.get(START)
    values = {**values, **given} if isinstance(given, dict) else values
    try:
        schema(**{name: value for name, value in values.items() if name in fields})
    except ValidationError as error:
        return [(tuple(each["loc"]), each["msg"]) for each in error.errors()]
    except TypeError as error:  # A dataclass lacks fields that no node has written yet.
        lacking = tuple(name for name in fields if name not in values and repr(name) in str(error))
        return [((name,), "Field required") for name in lacking] or [((), reasons(error))]
    except Exception as error:
        return [((), reasons(error))]
    return []


def _overlaps(where: tuple[Any, ...], path: tuple[Any, ...]) -> bool:
    """Whether a fault is at, above or inside an edited path.

    An index from the end is not compared, since a fault counts from the start.
    """
    steps = zip(where, path, strict=False)
    return all(a == b or (isinstance(b, int) and b < 0) for a, b in steps)
