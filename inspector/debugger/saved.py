"""Breakpoints, watches and bookmarks, kept for each database in the user's state folder."""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace
from platformdirs import user_state_path

from inspector.errors import Refusal
from inspector.history.notes import Notes
from inspector.storage import Database

VERSION = 1

Kind = Literal["node", "change", "condition", "error", "interrupt", "checkpoint"]


class Breakpoint(msgspec.Struct, frozen=True):
    kind: Kind
    text: str = ""
    """A node's name, a path, an expression or a checkpoint's id."""
    within: tuple[str, ...] | None = None
    """For a node, the subgraph that it is in; None for any."""
    enabled: bool = True
    tool: str = ""
    """For a node, stop only where it is about to call this tool."""
    when: str = ""
    """An expression: stop only where it is true too."""

    def watches_node(self, within: tuple[str, ...], node: str) -> bool:
        named = self.kind == "node" and self.text == node and self.within in (None, within)
        return named and self.enabled

    def __str__(self) -> str:
        if self.kind in ("error", "interrupt"):
            return f"on {self.kind}s"
        if self.kind == "change":
            return f"{self.text} changes"
        return " › ".join([*(self.within or ()), self.text])


class Bookmark(msgspec.Struct, frozen=True):
    thread: str
    checkpoint: str
    note: str

    @property
    def place(self) -> tuple[str, str]:
        return self.thread, self.checkpoint


class Saved(msgspec.Struct, frozen=True):
    version: int = VERSION
    breakpoints: tuple[Breakpoint, ...] = ()
    watches: tuple[str, ...] = ()
    bookmarks: tuple[Bookmark, ...] = ()
    taken: tuple[Bookmark, ...] = ()
    """Those that came with an export, so that one which was removed does not come back."""


class _Versioned(msgspec.Struct):
    version: int


def saved_file(db: Database) -> Path:
    identity = db.address.identity
    return user_state_path("inspector") / f"{sha256(os.fsencode(identity)).hexdigest()[:24]}.json"


def load(db: Database) -> Saved:
    """Return what the user has saved for a database, with the bookmarks that came inside it."""
    saved = _read(db)
    with suppress(Refusal):  # The model calls, which are in the same file, say what is wrong.
        sent = [Bookmark(*mark) for mark in Notes(db.address).bookmarks()]
        if new := [mark for mark in sent if mark not in saved.taken]:
            own = {mark.place for mark in saved.bookmarks}
            added = [mark for mark in new if mark.place not in own]
            return replace(saved, bookmarks=(*saved.bookmarks, *added), taken=tuple(sent))
    return saved


def bookmark_notes(db: Database) -> list[tuple[str, str, str]]:
    """Return the bookmarks as an export takes them: each one's thread, checkpoint and note."""
    return [(mark.thread, mark.checkpoint, mark.note) for mark in load(db).bookmarks]


def _read(db: Database) -> Saved:
    path = saved_file(db)
    try:
        data = path.read_bytes()
        if (version := msgspec.json.decode(data, type=_Versioned).version) != VERSION:
            raise Refusal(
                f"{path} has format {version}, from a newer inspector.",
                "Upgrade to use those breakpoints and watches.",
            )
        return msgspec.json.decode(data, type=Saved)
    except (FileNotFoundError, NotADirectoryError):
        return Saved()
    except (OSError, msgspec.DecodeError) as error:
        raise Refusal(
            f"The breakpoints and watches in {path} cannot be read ({error}).",
            "Mend or delete that file.",
        ) from None


def save(db: Database, saved: Saved) -> None:
    path = saved_file(db)
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(saved)))
        draft.replace(path)
    except OSError as error:
        raise Refusal(
            f"Breakpoints and watches cannot be saved in {path.parent} ({error.strerror}).",
            "They last until you quit.",
        ) from None
