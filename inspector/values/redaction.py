"""Replacing the texts that the user's patterns match, before something is handed on."""

import re
from collections.abc import Iterable

from inspector.errors import Refusal

_STAND_IN = re.compile(r"(\[redacted \d+\])")


class Redactor:
    """Gives each text that a pattern matches a stand-in of its own, and always the same one."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self._patterns = [_compiled(pattern) for pattern in patterns]
        self.stand_ins: dict[str, str] = {}
        """By the text that was taken out."""

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def __call__(self, text: str) -> str:
        """Return the text with every match replaced. Stand-ins that it has already stay."""
        for pattern in self._patterns:
            pieces = _STAND_IN.split(text)
            pieces[::2] = [pattern.sub(self._stand_in, piece) for piece in pieces[::2]]
            text = "".join(pieces)
        return text

    def _stand_in(self, match: re.Match[str]) -> str:
        number = len(self.stand_ins) + 1
        return match[0] and self.stand_ins.setdefault(match[0], f"[redacted {number}]")


def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise Refusal(
            f"{pattern!r} is not a regular expression: {error}.",
            "Put a backslash before a character such as ( or + to match it as it is.",
        ) from None
