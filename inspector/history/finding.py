"""From what a user types to a thread, and the short ids that lists show."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable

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
_DIGITS = 32


def find_thread(db: Database, name: str) -> str:
    """Return the id of the thread named by its id, the start of its id, or `latest`."""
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


class ShortIds:
    """Cuts each UUID to a start that none of the others has. Names that people chose stay whole."""

    def __init__(self, ids: Iterable[str], shortest: int = 8) -> None:
        uuids = filter(_UUID.fullmatch, (_parts(id)[0] for id in ids if len(id) >= _DIGITS))
        self._numbers = sorted(map(_number, uuids))
        self._shortest = shortest

    def __getitem__(self, id: str) -> str:
        stem, ending = _parts(id)
        if not (uuid := _UUID.fullmatch(stem)):
            return id
        own, numbers = _number(stem), self._numbers
        below, above = bisect_left(numbers, own), bisect_right(numbers, own)
        neighbours = (*numbers[max(below - 1, 0) : below], *numbers[above : above + 1])
        shared = max(((128 - (own ^ other).bit_length()) // 4 for other in neighbours), default=0)
        places = [at for at, char in enumerate(stem) if char != "-"]
        least = _TO_THE_MILLISECOND if uuid[1] in _TIMED_VERSIONS else self._shortest
        return stem[: max(least, places[shared] + 1)] + ending


def short_ids(ids: Collection[str]) -> dict[str, str]:
    short = ShortIds(ids)
    return {id: short[id] for id in ids}


def _number(uuid: str) -> int:
    return int(uuid.replace("-", ""), 16)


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
