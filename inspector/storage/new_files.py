"""Making files that only their owner can read, and that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inspector.errors import Refusal


def create_private(path: Path) -> None:
    """Create an empty file unless it exists. It is then no more readable than any source."""
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def refuse_existing(file: str | Path) -> None:
    if os.path.lexists(os.path.expanduser(file)):
        raise Refusal(f"{file} exists already, and is never overwritten.", "Give a new name.")


@contextmanager
def draft_beside(path: Path) -> Iterator[Path]:
    """Yield a new private file in the same folder, which is removed afterwards."""
    draft = path.with_name(f".inspector-{os.urandom(6).hex()}.tmp")
    try:
        create_private(draft)
        yield draft
    finally:
        for ending in ("", "-journal", "-wal", "-shm"):
            with suppress(OSError):
                os.unlink(f"{draft}{ending}")


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a draft to fill, which then becomes the new private file `path`."""
    refuse_existing(path)
    try:
        with draft_beside(path) as draft:
            yield draft
            try:
                os.link(draft, path)
            except OSError:  # Another program was first, or the disk has no links.
                refuse_existing(path)
                draft.rename(path)
    except OSError as error:
        raise Refusal(
            f"{path} cannot be created ({error.strerror}).", "Give another name."
        ) from None


def write_text(path: Path, text: str) -> None:
    """Write a new private file, whole or not at all."""
    with whole_file(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace")
