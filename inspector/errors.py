"""The one exception that users see as a message and not as a traceback."""

from collections.abc import Iterable


class Refusal(Exception):
    """Something cannot be done. `cause` says why and `way_out` what to do about it."""

    def __init__(self, cause: str, way_out: str = "") -> None:
        super().__init__(f"{cause} {way_out}".strip())
        self.cause = cause
        self.way_out = way_out


def suggest(wrong: str, known: Iterable[str], *, most: int = 8) -> str:
    """A sentence that names the closest of `known`, or lists them when none is close."""
    from difflib import get_close_matches

    names = list(known)
    if close := get_close_matches(wrong, names, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    if not names:
        return ""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return f"There is: {', '.join(names[:most])}{rest}."
