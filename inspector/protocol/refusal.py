"""The one exception that users see as a message, in the parent and in the child alike."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Option = Literal[
    "accept",
    "allow",
    "answer",
    "answer-to",
    "as-node",
    "async",
    "at",
    "config",
    "context",
    "good",
    "expect",
    "graph",
    "header",
    "ignore",
    "in-place",
    "input",
    "into",
    "name",
    "pdb",
    "python",
    "reveal",
    "set",
    "steps",
    "sync",
    "write",
]


class Remedy(NamedTuple):
    """A setting that a message advises. Each front end spells it in its own way."""

    option: Option
    value: str = ""


class Refusal(Exception):
    """Something cannot be done. `cause` says why and `way_out` what to do about it.

    Both read well in any front end, so they name no flag or key: `remedies` stand for those.
    """

    def __init__(self, cause: str, way_out: str = "", *remedies: Remedy) -> None:
        super().__init__(f"{cause} {way_out}".strip())
        self.cause = cause
        self.way_out = way_out
        self.remedies = remedies


def suggest(wrong: object, known: Iterable[object], *, most: int = 8) -> str:
    """Return a sentence that names the closest of `known`, or lists them if none is close."""
    from difflib import get_close_matches

    names = [str(name) for name in known]
    if close := get_close_matches(str(wrong), names, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if not names:
        return ""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"There is: {', '.join(names[:most])}{rest}."
