"""Telling a server's address from a file's path, and keeping its password out of sight."""

import os
import re

SCHEME = re.compile(r"\s*(?:jdbc:)?([A-Za-z][\w-]+)(?:\+\w+)?://")

_KEYWORDS = re.compile(
    r"\s*(\w+\s*=.*\s)?(host|hostaddr|dbname|user|password|port|service)\s*=", re.DOTALL
)
_PASSWORD = re.compile(r"(?<=:).*(?=@)|(?<=password=).*", re.I | re.DOTALL)


def is_postgres(target: str) -> bool:
    if scheme := SCHEME.match(target):
        return scheme[1].lower() in ("postgres", "postgresql")
    return bool(_KEYWORDS.match(target)) and not os.path.exists(target)


def file_name(target: str) -> str:
    """The path in a `sqlite:///path`, with or without a driver's name. Other text as it is."""
    scheme = SCHEME.match(target)
    if scheme and scheme[1].lower() == "sqlite":
        return target[scheme.end() :].removeprefix("/")
    return target


def without_password(text: str) -> str:
    """For what may be a mistyped address: all from the first colon to the last @ is hidden."""
    return _PASSWORD.sub("***", text)
