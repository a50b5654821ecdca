"""What the user changes of a run's model calls, and the note of it in a fork."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from inspector.analysis.diff.values import Change
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.history.forks import MARKER_VERSION, USER
from inspector.protocol.rows import Json
from inspector.protocol.settings import CONNECTION_SETTING
from inspector.values import MISSING, Path, Unknown, Unreadable, Value
from inspector.values.decode import decrypt, encrypt

NOTES = "models"
"""Their key in a fork's marker."""
MODEL = "__model__"
"""Their place in a diff, beside the channels."""

_REPLY_FORM = 'Write text, or {"content": …, "tool_calls": [{"name": …, "args": {…}}]}.'


@dataclass(frozen=True)
class ModelChanges:
    """The user's changes to the model calls of a run.

    Making one raises `Refusal` where a reply or a parameter cannot be meant.
    """

    system: str | None = None
    """In place of the system prompt: that of `node`, or else of the first node that calls."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Such as `model` or `temperature`; None unsets one. For `node`, or else for every call."""
    replies: Sequence[str | Json] = ()
    """Stand in for the next calls: text, or `content` and `tool_calls`."""
    node: str | None = None
    """As `ModelCall.node` has it."""
    agent: str | None = None
    """Narrows `node` to one of the subagents that share it."""

    def __post_init__(self) -> None:
        for name in self.parameters:
            if not name or CONNECTION_SETTING.search(name) or name in ("messages", "tools"):
                raise Refusal(f"{name!r} is no parameter of a request.", "Change it in the code.")
        for reply in self.replies:
            _check_reply(reply)

    def __bool__(self) -> bool:
        return self.system is not None or bool(self.parameters or self.replies)

    @property
    def summary(self) -> str:
        """`the system prompt, temperature`"""
        count = len(self.replies)
        return ", ".join(
            [
                *(["the system prompt"] if self.system is not None else []),
                *self.parameters,
                *(["a reply" if count == 1 else f"{count} replies"] if count else []),
            ]
        )


def _check_reply(reply: object) -> None:
    if isinstance(reply, str):
        return
    if not isinstance(reply, dict) or not reply.keys() & {"content", "tool_calls"}:
        raise Refusal("A reply has neither content nor tool calls.", _REPLY_FORM)
    if "type" not in reply and (strange := reply.keys() - {"content", "tool_calls", "role"}):
        raise Refusal(f"A reply has no field {min(strange)!r}.", _REPLY_FORM)
    if not isinstance(reply.get("content") or "", str | list | dict):
        raise Refusal("A reply's content is text, blocks, or structured output.", _REPLY_FORM)
    calls = reply.get("tool_calls") or []
    if not isinstance(calls, list) or not all(map(_is_tool_call, calls)):
        raise Refusal("A reply's tool calls each have a name, and an object as args.", _REPLY_FORM)


def _is_tool_call(call: object) -> bool:
    return (
        isinstance(call, dict)
        and call.keys() <= {"name", "args", "id", "type"}
        and isinstance(call.get("name"), str)
        and isinstance(call.get("args", {}), dict)
        and isinstance(call.get("id") or "", str)
    )


class Noted(NamedTuple):
    at: str
    """The checkpoint from which they hold."""
    changes: ModelChanges


def note_of(noted: Noted, *, encrypted: bool) -> Json:
    """Metadata is never encrypted, so for an encrypted thread the note itself is."""
    fields = {key: value for key, value in asdict(noted.changes).items() if value is not None}
    if encrypted:
        tag, data = encrypt("json", json.dumps(fields).encode())
        fields = {"type": tag, "encrypted": b64encode(data).decode()}
    return {"at": noted.at, **fields}


def noted_changes(history: History, at: Checkpoint | None = None) -> list[Noted]:
    """Return the model changes that hold at a fork's checkpoint, by default its head.

    A later change wins over an earlier one.
    """
    point = history.by_id.get(history.origin.checkpoint) if history.origin else None
    meta = history.record(point).meta if point else None
    marker = meta.inspector if meta else None
    if not isinstance(marker, dict) or marker.get("v") != MARKER_VERSION:
        return []
    notes = marker.get(NOTES)
    found = filter(None, map(_read_note, notes if isinstance(notes, list) else ()))
    return [noted for noted in found if at is None or noted.at <= at.id]


def _read_note(note: Any) -> Noted | None:
    """Return a stored model change, or None if it is damaged or its key is missing."""
    try:
        fields = {key: value for key, value in note.items() if key != "at"}
        if "encrypted" in fields:
            plain = decrypt(fields["type"], b64decode(fields["encrypted"]))
            if isinstance(plain, Unreadable):
                return None
            fields = json.loads(plain[1])
        return Noted(str(note["at"]), ModelChanges(**fields))
    except (AttributeError, KeyError, TypeError, ValueError, Refusal):
        return None


def changes_between(
    old: History, old_end: Checkpoint, new: History, new_end: Checkpoint
) -> list[Change]:
    """Return what the user changed in the model calls of one run and not of the other."""
    before, after = _by_path(noted_changes(old, old_end)), _by_path(noted_changes(new, new_end))
    changes = []
    for path in {**before, **after}:
        unchanged: Value = MISSING if path[-1] == "replies" else Unknown("as in the code")
        one, other = before.get(path, unchanged), after.get(path, unchanged)
        if one != other:
            kind = "added" if one is MISSING else "removed" if other is MISSING else "changed"
            changes.append(Change(kind, path, path, one, other, by=(USER,)))  # type: ignore[arg-type]
    return changes


def _by_path(notes: Sequence[Noted]) -> dict[Path, Value]:
    found: dict[Path, Value] = {}
    for _, changes in notes:
        place = (MODEL, *filter(None, [changes.agent or changes.node]))
        found |= {(*place, name): value for name, value in changes.parameters.items()}
        if changes.system is not None:
            found[(*place, "system")] = changes.system
        if changes.replies:
            found[(*place, "replies")] = [*found.get((*place, "replies"), ()), *changes.replies]
    return found
