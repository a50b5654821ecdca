"""Ruling out by their bytes the stored values that cannot hold a text."""

import re
import unicodedata
from collections import defaultdict
from contextlib import suppress
from itertools import chain

from inspector.errors import Refusal
from inspector.history.record import is_plainly_readable
from inspector.storage import Database
from inspector.storage.sql.call_file import CallFile
from inspector.storage.sql.call_places import call_files

# Where a value's text may be put together from stored parts, or has escapes in JSON.
_SEAMS = re.compile(r"""[\s/\\"'(),;`\x00-\x1f]+""")
# What the text of a number, an id, a date or a map's key may have that its bytes do not.
_SPELLED_OUT = re.compile(r"[0-9a-ft.:+-]*")
_SPELLED_WORDS = "days utc inf nan true false none"
# The starts, in UTF-8, of the letters that fold to ASCII ones, such as ß, İ and ligatures.
_FOLDS_TO_ASCII = re.compile(
    b"\xc3\x9f|\xc5[\x89\xbf]|\xc4\xb0|\xc7\xb0|\xe1\xba|\xe2\x84\xaa|\xef\xac"
)
_ASCII = bytes(range(128))
_PLAIN_TYPES = frozenset({"msgpack", "null", "bytes", "bytearray"})


class Sieve:
    """A quick test of whether stored bytes may hold a text.

    It may pass what does not match, and never stops what does.
    """

    def __init__(self, needle: str) -> None:
        """`needle` is folded."""
        words = [word for word in _SEAMS.split(needle) if not _may_be_spelled_out(word)]
        self._word = _decomposed(
            max(words, key=lambda word: (len(word), word.isascii()), default="")
        )
        self._bytes = self._word.encode() if self._word.isascii() else None

    @property
    def stops_any(self) -> bool:
        return bool(self._word)

    def reads(self, tag: str, data: bytes) -> bool:
        """Whether the texts of a value of this type stand in its bytes as they are."""
        return tag in _PLAIN_TYPES or (tag == "json" and b"\\u" not in data)

    def may_match(self, data: bytes) -> bool:
        if self._bytes is not None:
            if self._bytes in data.lower():
                return True
            if not _FOLDS_TO_ASCII.search(data.translate(None, _ASCII)):
                return False
        return self._word in _decomposed(data.decode(errors="ignore").casefold())


def worth_searching(db: Database, page: list[str], sieve: Sieve) -> list[str]:
    """Return those of a page of short threads that may hold the text, or cannot all be read."""
    if len(page) == 1 or not sieve.stops_any or not (rows := db.raw_values(page)):
        return page
    checkpoints, writes = rows
    worth = {t for t, tag, data in checkpoints if not (data and is_plainly_readable(tag, data))}
    for path in call_files(db.address):  # Captured model calls are stored compressed.
        with suppress(Refusal), CallFile(path) as file:
            worth.update(thread for thread in page if file.calls(thread))
    stored = defaultdict(list)
    for thread, tag, data in chain(checkpoints, writes):
        if data is not None and (tag == "msgpack" or sieve.reads(tag, data)):
            stored[thread].append(data)
        else:
            worth.add(thread)
    return [t for t in page if t in worth or sieve.may_match(b"\0".join(stored[t]))]


def _may_be_spelled_out(word: str) -> bool:
    return bool(_SPELLED_OUT.fullmatch(word)) or word.strip("0123456789.:+-") in _SPELLED_WORDS


def _decomposed(text: str) -> str:
    """Return a text with its letters decomposed.

    Composing would join a text's last letter to whatever bytes follow it.
    """
    return unicodedata.normalize("NFD", text).replace("\u0307", "")
