"""Choosing threads by text, metadata and age."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Protocol

from inspector.errors import Refusal
from inspector.history.forks import MARKER
from inspector.history.times import is_before, parse_time
from inspector.storage import Database, ThreadKey
from inspector.values import Value
from inspector.values.decode import decode
from inspector.values.secrets import mask_config
from inspector.values.text import fold

_BOOKKEEPING = {"source", "step", "parents", "writes", "counters_since_delta_snapshot", MARKER}
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_AGE = re.compile(r"(\d+(?:\.\d+)?) *([a-z]+?)s?(?: ago)?")

_Settings = dict[str, Value]
_Test = Callable[[str, str | None, str, str], bool]
"""Of a thread's id, time, opening words and error."""


class StateTest(Protocol):
    """A test of each thread's newest state. `analysis.having` has the one for expressions."""

    def __call__(self, db: Database, keys: Sequence[ThreadKey]) -> set[str]:
        """Return the ids of the threads that pass."""

    def check(self) -> str | None:
        """Refuse a test that fitted no thread at all, or say in which threads it failed."""


class Filter(NamedTuple):
    match: str = ""
    """Text in the id, the title, the error or a value of the metadata, in any case."""
    where: tuple[tuple[str, str], ...] = ()
    """Keys of the metadata, each with the value that it must have."""
    since: datetime | None = None
    having: StateTest | None = None
    among: frozenset[str] | None = None
    """The ids of the only threads that may pass."""

    @classmethod
    def of(cls, match: str = "", where: Iterable[str] = (), since: str | None = None) -> "Filter":
        """Make a filter of what a user types: `user_id=42`, and `2h` or a date."""
        return cls(match, tuple(map(_condition, where)), None if since is None else _moment(since))

    def test(self, db: Database, keys: Sequence[ThreadKey]) -> _Test:
        """Return the test for these threads, whose metadata it reads at once."""
        needle = fold(self.match)
        settings = _settings(db, keys) if needle or self.where else {}

        def fits(id: str, updated: str | None, opening: str, error: str) -> bool:
            own = settings.get(id, ())
            if self.since and is_before(updated, self.since):
                return False
            if not all(any(_has(each, *wanted) for each in own) for wanted in self.where):
                return False
            values = (v for each in own for key, v in each.items() if key not in _BOOKKEEPING)
            return not needle or needle in fold("\n".join([id, opening, error, *_texts(values)]))

        return fits


ANY = Filter()


def _condition(typed: str) -> tuple[str, str]:
    key, equals, value = typed.partition("=")
    if not key.strip() or not equals:
        raise Refusal(f"{typed!r} is no condition on metadata.", "Write it like user_id=42.")
    return key.strip(), value.strip()


def _moment(typed: str) -> datetime:
    text, now = typed.strip().lower(), datetime.now(UTC)
    if text in ("today", "yesterday"):
        midnight = now.astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        return midnight - timedelta(days=text == "yesterday")
    if age := _AGE.fullmatch(text):
        for unit, seconds in _SECONDS.items():
            if unit.startswith(age[2]):
                with suppress(OverflowError):
                    return now - timedelta(seconds=float(age[1]) * seconds)
    if moment := parse_time(typed.strip()):
        return moment
    raise Refusal(
        f"{typed!r} is no time.",
        "Give an age such as 30m, 2h or 3d, or a UTC date such as 2026-05-01 or 2026-05-01T09:30.",
    )


def _settings(db: Database, keys: Sequence[ThreadKey]) -> dict[str, list[_Settings]]:
    """Return the metadata of each thread's first and newest checkpoints: an update has none of a
    run's.
    """
    ends = [(key.thread, "", id) for key in keys for id in {key.first, key.head} if id]
    found = defaultdict(list)
    for key, data in db.metadata(ends):
        if isinstance(stored := decode("json", data), dict):
            own = {name: value for name, value in stored.items() if name not in _BOOKKEEPING}
            found[key[0]].append({**stored, **mask_config(own)})
    return found


def _has(settings: _Settings, key: str, wanted: str) -> bool:
    value = settings.get(key, ...)
    if isinstance(value, list):
        return any(_has({key: item}, key, wanted) for item in value if not isinstance(item, list))
    if isinstance(value, str):
        return wanted in (value, json.dumps(value, ensure_ascii=False))
    return (value is None or isinstance(value, int | float)) and json.dumps(value) == wanted.lower()


def _texts(values: Iterable[Value]) -> Iterator[str]:
    waiting = list(values)
    for value in waiting:  # Grows as it goes.
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif isinstance(value, str | int | float):
            yield str(value)
