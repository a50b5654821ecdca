"""From what a user types to a thread, and the short ids that lists show."""

import re
from collections.abc import Iterable

from inspector.errors import Refusal, suggest
from inspector.storage import Database

LATEST = "latest"
SHORTEST_START = 4

_UUID = re.compile(
    r"[0-9a-f]{8}-?[0-9a-f]{4}-?([0-9a-f])[0-9a-f]{3}-?[0-9a-f]{4}-?[0-9a-f]{12}", re.I
)
_FORK_ENDING = re.compile(r"-fork-\d+$")
# These versions of UUID begin with the time, which threads of one minute share.
_TIMED_VERSIONS = "67"
_TO_THE_MILLISECOND = 13


def find_thread(db: Database, name: str) -> str:
    """The id of the thread that has this id, or whose id alone starts so, or the `latest`."""
    if db.links(name, 1):
        return name
    if name == LATEST and (newest := db.thread_keys(limit=1)):
        return newest[0].thread
    start, ending = _parts(name)
    known = db.thread_keys(contains=start) if len(start) >= SHORTEST_START else []
    found = [key.thread for key in known if key.thread.startswith(start)]
    # A fork's name begins with its origin's id, and must not make that ambiguous.
    found = [id for id in found if _parts(id)[1] == ending] or [
        id for id in found if id.startswith(name) and _parts(id)[0] != name
    ]
    if len(found) == 1:
        return found[0]
    if not found:
        raise no_such_thread(db, name)
    more = f" and {len(found) - 5:,} more" if len(found) > 5 else ""
    raise Refusal(f"{name!r} could be {', '.join(found[:5])}{more}.", "Give more of the id.")


def short_ids(ids: Iterable[str], shortest: int = 8) -> dict[str, str]:
    """Each UUID cut to a start that none of the others has. Names that people chose stay whole."""
    parts = {id: _parts(id) for id in ids}
    stems = sorted({stem for stem, _ in parts.values()})
    starts = {}
    for at, stem in enumerate(stems):
        if uuid := _UUID.fullmatch(stem):
            neighbours = (*stems[max(at - 1, 0) : at], *stems[at + 1 : at + 2])
            shared = max((_shared(stem, other) for other in neighbours), default=0)
            least = _TO_THE_MILLISECOND if uuid[1] in _TIMED_VERSIONS else shortest
            starts[stem] = stem[: max(least, shared + 1)]
    return {id: starts.get(stem, stem) + ending for id, (stem, ending) in parts.items()}


def _shared(one: str, other: str) -> int:
    return next((at for at, char in enumerate(one) if other[at : at + 1] != char), len(one))


def _parts(name: str) -> tuple[str, str]:
    ending = _FORK_ENDING.search(name)
    return (name[: ending.start()], ending[0]) if ending else (name, "")


def no_such_thread(db: Database, thread: str) -> Refusal:
    known = db.thread_keys(contains=thread, limit=8) or db.thread_keys(limit=2000)
    if not known:
        return Refusal(f"{db.label} has no threads yet.", "Run your graph with a checkpointer.")
    return Refusal(
        f"There is no thread {thread!r} in {db.label}.",
        f"{suggest(thread, (key.thread for key in known))} `inspector threads` lists them.",
    )
