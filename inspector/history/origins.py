"""Finding the thread that a fork was made from, although names can be given out again."""

from inspector.history.forks import MARKER, Origin, edits_of, origin_of
from inspector.history.record import Metadata, read_metadata
from inspector.storage import Database, Key

FORMER = " (former)"
"""After an origin's name, it says that the thread which now has that name is another."""


def marked_metadata(db: Database, key: Key) -> Metadata | None:
    return next((read_metadata(data) for _, data in db.metadata([key], MARKER)), None)


def confirmed(db: Database, fork: str, origin: Origin) -> Origin:
    """The origin as noted, or under a name that leads to no unrelated thread."""
    is_right = origin.thread == fork or _could_be_origin(db, fork, origin)
    return origin if is_right else origin._replace(thread=origin.thread + FORMER)


def _could_be_origin(db: Database, fork: str, origin: Origin) -> bool:
    for _, data in db.metadata([(origin.thread, "", origin.checkpoint)]):
        return _edited_alike(db, read_metadata(data), (fork, "", origin.checkpoint))
    thread, visited = origin.thread, {fork}
    while thread not in visited and (links := db.links(thread)):
        visited.add(thread)
        for id, ns, _ in links:
            if id == origin.checkpoint:
                return _edited_alike(db, marked_metadata(db, (thread, ns, id)), (fork, ns, id))
        id, ns, parent = min(links, key=lambda link: (link[1] != "", link[0]))
        earlier = origin_of(marked_metadata(db, (thread, ns, id)))
        if earlier is None:  # Only pruning could have taken the checkpoint from it.
            return parent is not None
        if earlier.checkpoint < origin.checkpoint:
            return False
        thread = earlier.thread
    return True


def _edited_alike(db: Database, theirs: Metadata | None, own: Key) -> bool:
    """Forks of one checkpoint share its id. A fork of a fork begins with that one's edits."""
    if not (edits := edits_of(theirs) if theirs else []):
        return True
    meta = marked_metadata(db, own)
    return not meta or edits_of(meta)[:1] in ([], edits[:1])
