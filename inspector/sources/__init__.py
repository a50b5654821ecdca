"""From what a user types to an `Address`, and the kinds of source that are not SQL."""

from collections.abc import Mapping

from inspector.history.with_forks import WithForks
from inspector.sources.addresses import parse_address, parse_file
from inspector.storage import Address, Database, place_of_forks

__all__ = ["open_database", "open_source", "parse_address", "parse_file"]


def open_database(text: str, headers: Mapping[str, str] | None = None) -> Database:
    return parse_address(text, headers).open()


def open_source(
    address: Address, into: Address | None = None, *, write: bool = False, live: bool = False
) -> Database:
    """Open a source together with the forks of its threads that are stored elsewhere.

    `into` and `write` say where forks go, as in `Where`. With `live`, that place is watched even
    if it does not exist yet, for a reader that stays open while forks are made.
    """
    db, place = address.open(), into or place_of_forks(address, write)
    return WithForks(db, place) if place != address and (live or place.exists()) else db
