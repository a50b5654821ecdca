"""From what a user types to an `Address`, and the kinds of source that are not SQL."""

from collections.abc import Mapping

from inspector.sources.addresses import parse_address, parse_file
from inspector.storage import Database

__all__ = ["open_database", "parse_address", "parse_file"]


def open_database(text: str, headers: Mapping[str, str] | None = None) -> Database:
    return parse_address(text, headers).open()
