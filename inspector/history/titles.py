"""What a thread is about: the first thing that its user said, or else its input in short.

A title that would not tell a thread from those listed with it says more, or leaves out what they
share.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from inspector.errors import Refusal
from inspector.history.channels import START
from inspector.history.forks import MARKER, Origin, origin_of
from inspector.history.history import History
from inspector.history.record import Record, glance_at, read_metadata
from inspector.history.secrets import remember_state
from inspector.history.tree import Checkpoint
from inspector.storage import CheckpointRow, Database, ThreadKey
from inspector.values import MISSING, Obj, Unreadable, Value, one_line, opened, preview
from inspector.values.conversation import conversations_in, message_at, user_words
from inspector.values.secrets import mask_config, may_name_a_secret

_WIDTH = 120
_MARKED = f'"{MARKER}"'.encode()
# The user speaks first, after a prompt and perhaps some examples.
_OPENING_ITEMS = 20
_OPENING_STEPS = 12
_LONGEST_FIELD = 10_000
# About as much of a title as a list has room for.
_IN_SIGHT = 28
_GREETING_WORDS, _GREETING_LENGTH = 2, 14
_ROWS_OF_ONE_TURN = 5
_TELLING = frozenset({"subject", "title", "question", "query", "topic", "task", "request"})


class Opening(NamedTuple):
    text: str
    """Whole, and not yet printable. Empty if nothing can be read."""
    origin: Origin | None = None
    telling: str = ""
    """What stands in its place in a list, if it would not tell the thread from others."""

    @property
    def searched(self) -> str:
        return f"{self.text}\n{self.telling}"

    @property
    def title(self) -> str:
        return one_line(self.telling or self.text, _WIDTH)


def titles(db: Database, keys: Sequence[ThreadKey]) -> dict[str, str]:
    """Return each thread's printable title. It reads one checkpoint of most."""
    return {thread: opening.title for thread, opening in openings(db, keys).items()}


def openings(db: Database, keys: Sequence[ThreadKey]) -> dict[str, Opening]:
    found, looks = {}, _CloserLooks(db)
    for row in db.checkpoints([(key.thread, "", key.first) for key in keys if key.first]):
        origin = origin_of(read_metadata(row.metadata)) if _MARKED in row.metadata else None
        if (given := glance_at(row, START)) is MISSING:
            record = Record(db, row)
            if not record.readable:
                found[row.thread] = Opening("", origin)
                continue
            if START in record.held:
                given = record.cell(START).value
            elif said := user_words(_state(record)):
                given = {"messages": said}
        text = "" if given is MISSING else user_words(given) or _in_short(given, chats=False)
        found[row.thread] = Opening(text or looks.at(row.thread), origin)
    found = {key.thread: found.get(key.thread) or Opening(looks.at(key.thread)) for key in keys}
    _tell_apart(db, [key for key in keys if not found[key.thread].origin], found)
    return found


def _tell_apart(db: Database, keys: Sequence[ThreadKey], found: dict[str, Opening]) -> None:
    alike = defaultdict(list)
    for key in keys:
        alike[found[key.thread].text[:_IN_SIGHT]].append(key)
    vague = []
    for start, group in alike.items():
        if len(texts := {found[key.thread].text for key in group}) > 1:
            shared = _shared_start(min(texts), max(texts))
            for thread in (key.thread for key in group if shared):
                found[thread] = Opening(text := found[thread].text, None, f"…{text[shared:]}")
        elif _is_greeting(start):
            vague += group
        elif start and len(group) > 1:
            vague += [key for key in group if not 2 < key.checkpoints <= _ROWS_OF_ONE_TURN]
    for row in db.checkpoints([(key.thread, "", key.head) for key in vague if key.head]):
        text = found[row.thread].text
        if later := _said_later(db, row, text):
            found[row.thread] = Opening(text, None, f"{one_line(text, _GREETING_LENGTH)} · {later}")


def _shared_start(one: str, other: str) -> int:
    """Count the characters that two texts begin with, back to the start of a field or a word."""
    common = one[: next((at for at, c in enumerate(one) if other[at : at + 1] != c), len(one) - 1)]
    return common.rfind(", ") + 2 if ", " in common[-_IN_SIGHT:] else common.rfind(" ") + 1


def _is_greeting(text: str) -> bool:
    return 0 < len(text) <= _GREETING_LENGTH and len(text.split()) <= _GREETING_WORDS


def _said_later(db: Database, head: CheckpointRow, opening: str) -> str:
    """Return the first thing of substance that a thread's user said after its opening words."""
    record = Record(db, head)
    remember_state(record, nested=True)
    values = _state(record)
    if "messages" in record.versions and not conversations_in(values):  # It is a DeltaChannel.
        with suppress(Refusal):
            history = History(db, head.thread)
            values = history.values(history.head)
    for items in conversations_in(values).values():
        messages = (message_at(items, at) for at in range(min(len(items), 5 * _OPENING_ITEMS)))
        said = (message.text.strip() for message in messages if message.role == "human")
        later = sorted((text for text in said if text and text != opening), key=_is_greeting)
        return later[0] if later and (_is_greeting(opening) or not _is_greeting(later[0])) else ""
    return ""


def _state(record: Record) -> dict[str, Value]:
    return {name: record.cell(name).value for name in record.held if not record.hides(name)}


class _Found(NamedTuple):
    text: str
    settled_at: str | None = None
    """The id of the checkpoint after which no step can change the text."""


class _CloserLooks:
    """Openings that take a history. An origin's is read once for all of its forks."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._found: dict[str, _Found] = {}

    def at(self, thread: str) -> str:
        lineage: dict[str, History] = {}
        name = thread
        while name not in self._found and name not in lineage and self._db.links(name, 1):
            if not (history := self._history(name, inherit=False)):
                break
            lineage[name], name = history, history.copied_from
        for name, history in reversed(lineage.items()):
            self._found[name] = self._opening(history)
        return self._found.get(thread, _Found("")).text

    def _opening(self, history: History) -> _Found:
        if history.origin:
            theirs = self._found.get(history.copied_from)
            if theirs and theirs.settled_at and theirs.settled_at < history.origin.checkpoint:
                return theirs
            history = self._history(history.thread, inherit=True) or history
        return _opening_along(history, history.branch())

    def _history(self, thread: str, *, inherit: bool) -> History | None:
        try:
            return History(self._db, thread, inherit=inherit)
        except Refusal:  # The app has deleted it since it was listed.
            return None


def opening_of(history: History, line: Sequence[Checkpoint]) -> str:
    """Return the opening words of a thread or a subgraph call, from its first checkpoints."""
    return _opening_along(history, line).text


def _opening_along(history: History, line: Sequence[Checkpoint]) -> _Found:
    fallback = ""
    for checkpoint in line[:_OPENING_STEPS]:
        cell = history.cell(checkpoint, START)
        given = cell.value if cell else history.values(checkpoint)
        if text := user_words(given) or (_in_short(given, chats=False) if cell else ""):
            return _Found(text, checkpoint.id)
        fallback = fallback or _in_short(given, chats=True)
    return _Found(fallback, line[_OPENING_STEPS - 1].id if len(line) >= _OPENING_STEPS else None)


def _in_short(given: Value, *, chats: bool) -> str:
    """Return an input as `order: 4812, express: true`.

    Without `chats`, an empty chat gives nothing.
    """
    given = opened(given)
    if isinstance(given, dict):
        return (
            ""
            if "messages" in given and not chats and len(given) == 1
            else ", ".join(_fields(given))
        )
    if given is None or isinstance(given, Unreadable):
        return ""
    return given if isinstance(given, str) else preview(given, _WIDTH)


def _fields(given: Mapping[Value, Value]) -> Iterator[str]:
    """Yield an input's fields, those that name its subject first. A lone wrapper is left out."""
    if len(given) == 1 and "messages" not in given:
        ((name, inner),) = given.items()
        if isinstance(inner := opened(inner), dict) and inner and not may_name_a_secret(str(name)):
            given = inner
    fields = list(given.items())[:_OPENING_ITEMS]
    for name, stored in sorted(fields, key=lambda field: field[0] not in _TELLING):
        value = opened(stored)
        if isinstance(value, str | dict) and not isinstance(value, Obj):
            value = mask_config({name: _start_of(value)})[name]
        if value not in (None, "", [], {}) and not isinstance(value, Unreadable):
            yield f"{name}: {value if isinstance(value, str) else preview(value, _WIDTH)}"


def _start_of(value: Value, room: int = _WIDTH) -> Value:
    """Return as much of a value as a title can show, so that no more is searched for secrets."""
    if type(value) is str:
        return value[:_LONGEST_FIELD]
    if type(value) is dict:
        first = enumerate(islice(value.items(), room), 1)
        return {key: _start_of(item, room - at) for at, (key, item) in first}
    if type(value) is list:
        return [_start_of(item, room - at) for at, item in enumerate(value[:room], 1)]
    return value
