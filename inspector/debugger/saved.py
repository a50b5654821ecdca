"""Breakpoints, watches and bookmarks, kept for each database in the user's state folder."""

import os
from hashlib import sha256
from pathlib import Path
from typing import Literal

import msgspec
from platformdirs import user_state_path

from inspector.errors import Refusal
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


class _Versioned(msgspec.Struct):
    version: int


def saved_file(db: Database) -> Path:
    identity = db.address.identity
    return user_state_path("inspector") / f"{sha256(os.fsencode(identity)).hexdigest()[:24]}.json"


def load(db: Database) -> Saved:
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
