"""What a fork notes in its metadata, under the key `inspector`, and finding its origin by that."""

from typing import Any, NamedTuple

from inspector.history.record import Metadata, read_metadata
from inspector.storage import Database, Key
from inspector.values import MISSING, Value

MARKER = "inspector"
MARKER_VERSION = 1
USER = "user"
"""Who an edit is credited to, in place of a node."""
FORMER = " (former)"
"""After an origin's name, it says that the thread which now has that name is another."""

# Without an end, the threads of a long line of forks would each walk all of it.
_MOST_ANCESTORS = 8


class Origin(NamedTuple):
    thread: str
    checkpoint: str


class ForkEdit(NamedTuple):
    """One value that the user changed when forking. `old` and `new` are JSON values, or MISSING."""

    path: str
    old: Value
    new: Value


def origin_of(meta: Metadata | None) -> Origin | None:
    origin = _marker(meta).get("origin")
    if not isinstance(origin, dict):
        return None
    thread, checkpoint = origin.get("thread"), origin.get("checkpoint")
    if isinstance(thread, str) and isinstance(checkpoint, str):
        return Origin(thread, checkpoint)
    return None


def edits_of(meta: Metadata) -> list[ForkEdit]:
    edits = _marker(meta).get("edits")
    return [
        ForkEdit(edit["path"], edit.get("old", MISSING), edit.get("new", MISSING))
        for edit in (edits if isinstance(edits, list) else ())
        if isinstance(edit, dict) and isinstance(edit.get("path"), str)
    ]


def _marker(meta: Metadata | None) -> dict[str, Any]:
    marker = meta.inspector if meta else None
    return marker if isinstance(marker, dict) and marker.get("v") == MARKER_VERSION else {}


def marked_metadata(db: Database, key: Key) -> Metadata | None:
    return next((read_metadata(data) for _, data in db.metadata([key], MARKER)), None)


def forks_by_origin(db: Database) -> dict[str, list[str]]:
    """Return the forks, newest first, under the name that each gives for its origin."""
    forks: dict[str, list[str]] = {}
    firsts = [(key.thread, "", key.first) for key in db.thread_keys() if key.first]
    for key, metadata in db.metadata(firsts, MARKER):
        if origin := origin_of(read_metadata(metadata)):
            forks.setdefault(origin.thread, []).append(key[0])
    return forks


def confirmed(db: Database, fork: str, origin: Origin) -> Origin:
    """Return the origin as noted, or under a name that leads to no unrelated thread."""
    return traced(db, fork, origin)[0]


def traced(db: Database, fork: str, origin: Origin) -> tuple[Origin, str]:
    """Return the confirmed origin, and the thread whose rows were copied, which may be an older
    one.
    """
    if holder := fork if origin.thread == fork else _holder(db, fork, origin):
        return origin, holder
    return origin._replace(thread=origin.thread + FORMER), origin.thread + FORMER


def _holder(db: Database, fork: str, origin: Origin) -> str | None:
    """Return the thread that holds the row from which a fork was made.

    None if the thread of that name cannot be the origin; the origin if the trail ends.
    """
    thread, id = origin
    if (is_alike := _holds_alike(db, thread, (fork, "", id))) is not None:
        return thread if is_alike else None
    ns = next((ns for own, ns, _ in db.links(fork) if own == id), "")
    for _ in range(_MOST_ANCESTORS):
        if (is_alike := _holds_alike(db, thread, (fork, ns, id))) is not None:
            return thread if is_alike else None
        if not (links := db.links(thread)) or any(link[0] == id for link in links):
            break
        first, top, parent = min(links, key=lambda link: (link[1] != "", link[0]))
        earlier = origin_of(marked_metadata(db, (thread, top, first)))
        if earlier is None:  # Only pruning could have taken the checkpoint from it.
            return origin.thread if parent else None
        if earlier.checkpoint < id:
            return None
        if (thread := earlier.thread) == fork:
            break
    return origin.thread


def _holds_alike(db: Database, thread: str, own: Key) -> bool | None:
    """Whether a thread's row matches this checkpoint of a fork. None if it has no such row."""
    for _, data in db.metadata([(thread, *own[1:])]):
        return _edited_alike(db, read_metadata(data), own)
    return None


def _edited_alike(db: Database, theirs: Metadata | None, own: Key) -> bool:
    """Whether a fork's checkpoint has the edits that another thread's has.

    Forks of one checkpoint share its id. A fork of a fork begins with that one's edits.
    """
    if not (edits := edits_of(theirs) if theirs else []):
        return True
    meta = marked_metadata(db, own)
    return not meta or edits_of(meta)[:1] in ([], edits[:1])
