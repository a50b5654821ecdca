"""The words around a match."""

import unicodedata

from inspector.values import printable
from inspector.values.secrets import masked
from inspector.values.text import fold

_CONTEXT = 40
_BLOCK = 4096


def excerpt(text: str, needle: str) -> tuple[str, str, str]:
    """Return what comes before the folded `needle`, the match and what follows, each printable."""
    text = masked(text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
    found = max(fold(text).find(needle), 0)
    start = _unfolded(text, 0, found)
    end = _unfolded(text, start, len(needle))
    before = ("…" if start > _CONTEXT else "") + text[max(start - _CONTEXT, 0) : start]
    after = text[end : end + _CONTEXT] + ("…" if end + _CONTEXT < len(text) else "")
    return printable(before), printable(text[start:end]), printable(after)


def _unfolded(text: str, at: int, length: int) -> int:
    """Return where `length` folded characters from `at` end in the text: ß folds to two."""
    for size in (_BLOCK, 64, 1):
        while at < len(text) and (taken := len(fold(text[at : at + size]))) <= length:
            at, length = at + size, length - taken
    return min(at, len(text))
