"""Copying threads to one new SQLite file, with their calls and notes and without their secrets."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from inspector.analysis.calls.captured import call_rows, changed_part, remember_call_errors
from inspector.analysis.why.kept import result_notes
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.history.channels import ERROR
from inspector.history.forks import MARKER, MARKER_VERSION, forks_by_origin
from inspector.history.notes import BOOKMARK, FAILURE, RUN
from inspector.history.secrets import BOOKKEEPING, storable_run
from inspector.history.traces import remember_thread
from inspector.protocol.rows import Blob, Json
from inspector.replay.forks.forking import with_origin
from inspector.replay.forks.packing import joined
from inspector.replay.forks.selection import read_rows, read_writes
from inspector.storage import SqliteAddress, WriteRow
from inspector.storage.new_files import refuse_existing as refuse_existing
from inspector.storage.new_files import whole_file
from inspector.storage.sql.call_file import CallFile, NoteRow
from inspector.storage.sql.call_places import call_files
from inspector.storage.sql.writing_sqlite import SqliteWriter
from inspector.storage.writing import FullRow
from inspector.values import Unreadable
from inspector.values.decode import decrypt, encrypt
from inspector.values.masked_blobs import Masker
from inspector.values.redaction import Redactor
from inspector.values.secrets import is_revealed, split_secrets
from inspector.values.traces import TRACES

Bookmarks = Iterable[tuple[str, str, str]]
"""The user's notes, each after its thread and its checkpoint's id."""


class Exported(NamedTuple):
    threads: list[str]
    """The one that was asked for comes first."""
    checkpoints: int
    """Of that thread."""
    withheld: bool
    """Whether any secret was left out."""


class _Share(NamedTuple):
    """What is copied of one thread."""

    history: History
    line: Sequence[Checkpoint]
    change: Callable[[FullRow], FullRow] = lambda row: row


def export(
    history: History,
    file: SqliteAddress,
    *,
    redact: Redactor | None = None,
    bookmarks: Bookmarks = (),
) -> Exported:
    """Copy a whole thread, the threads that it was forked from, and its own forks."""
    _check_new(file)
    oldest = next(c for c in history.checkpoints if c.ns == history.head.ns)

    def marked(row: FullRow) -> FullRow:
        # The list of threads reads a fork's origin from its oldest row, which is now another.
        return with_origin(row, history.origin) if history.origin and row.id == oldest.id else row

    shares = [_Share(history, history.checkpoints, marked)]
    shares += [_Share(other, other.checkpoints) for other in _relatives(history)]
    withheld = _copy(shares, file, _Cleaner(redact), bookmarks)
    return Exported([share.history.thread for share in shares], len(history.checkpoints), withheld)


def copy_rows(
    history: History,
    line: Sequence[Checkpoint],
    file: SqliteAddress,
    change: Callable[[FullRow], FullRow],
) -> None:
    """Copy some checkpoints of one thread, as `export` would, each after `change`."""
    _check_new(file)
    _copy([_Share(history, line, change)], file, _Cleaner(None), ())


def _check_new(file: SqliteAddress) -> None:
    refuse_existing(file.label)
    file.check_destination()
    if file.file.name.endswith(".calls"):
        raise Refusal("A name that ends in .calls is for model calls.", "Give another name.")
    # SQLite would take such a log for the new file's own.
    for log in (f"{file.file}{ending}" for ending in ("-wal", "-journal")):
        if os.path.exists(log):
            raise Refusal(f"{log} is left of an earlier file.", "Remove it, or give a new name.")


def _relatives(history: History) -> Iterator[History]:
    db, seen, at = history.opened_in, {history.thread}, history
    while at.origin and at.origin.thread not in seen and db.links(at.origin.thread, 1):
        seen.add(at.origin.thread)
        yield (at := History(db, at.origin.thread, inherit=False))
    forks, waiting = forks_by_origin(db), [history.thread]
    for thread in waiting:  # Grows as it goes.
        for fork in (History(db, name, inherit=False) for name in forks.get(thread, ())):
            # A deleted thread may have had the name that this one has now.
            if fork.thread not in seen and fork.origin and fork.origin.thread == thread:
                seen.add(fork.thread)
                waiting.append(fork.thread)
                yield fork


def _copy(
    shares: Sequence[_Share], file: SqliteAddress, cleaner: "_Cleaner", marks: Bookmarks
) -> bool:
    """Return whether any secret was left out."""
    for history, _, _ in () if is_revealed() else shares:
        remember_thread(history)
        remember_call_errors(history)
    with whole_file(file.file) as draft:
        with SqliteWriter(draft, file.label) as writer:
            for history, line, change in shares:
                rows = (cleaner.row(joined(change(row))) for row in read_rows(history, line))
                writes = map(cleaner.write, read_writes(history, line))
                writer.create_thread(history.thread, rows, writes)
        _copy_calls_and_notes(shares, draft, cleaner, marks)
    return cleaner.has_withheld


def _copy_calls_and_notes(
    shares: Sequence[_Share], draft: Path, cleaner: "_Cleaner", bookmarks: Bookmarks
) -> None:
    with ExitStack() as stack:
        target = stack.enter_context(CallFile(draft, write=True))
        stack.enter_context(target.changing())
        ids = {share.history.thread: {each.id for each in share.line} for share in shares}
        for history, line, _ in shares:
            for path in reversed(call_files(history.db.address)):
                try:
                    source = stack.enter_context(CallFile(path))
                except Refusal as refusal:
                    way_out = "Move that file away to go on without them."
                    raise Refusal(refusal.cause, way_out) from None
                thread = history.thread
                calls = (c for c in call_rows(history, source) if c.checkpoint in ids[thread])
                target.add_copies(source, (c._replace(thread=thread) for c in calls), cleaner.part)
                for note in _notes(history, line, source):
                    target.add_note(cleaner.note(note))
        for thread, checkpoint, text in bookmarks:
            if thread in ids:
                id, noted = f"{thread} {checkpoint}", json.dumps(text)
                target.add_note(cleaner.note(NoteRow(BOOKMARK, id, noted, thread, checkpoint)))


def _notes(history: History, line: Sequence[Checkpoint], source: CallFile) -> Iterator[NoteRow]:
    yield from result_notes(history, source, line)
    for checkpoint in history.walk(line, writes=True):
        failed = {row.task for row in history.write_rows(checkpoint) if row.channel == ERROR}
        for kind, id in [(RUN, checkpoint.id), *((FAILURE, id) for id in (checkpoint.id, *failed))]:
            if text := source.note(kind, id):
                yield NoteRow(kind, id, text, history.thread, checkpoint.id)


class _Cleaner:
    """Takes secrets out of each kind of row. A setting is left out whole, and named as withheld."""

    def __init__(self, redact: Redactor | None) -> None:
        self._masker, self._of_ours = Masker(redact), Masker(redact, keeps_names=True)
        self._dropped_settings = False

    @property
    def has_withheld(self) -> bool:
        return self._dropped_settings or self._masker.has_withheld or self._of_ours.has_withheld

    def row(self, row: FullRow) -> FullRow:
        row = row.holding(self._blob(row.blob, self._masker.checkpoint))
        with suppress(ValueError, RecursionError):
            if isinstance(stored := json.loads(row.metadata), dict):
                metadata = self._metadata(stored)
                return row if metadata == stored else row.with_metadata(metadata)
        return row._replace(metadata=self._masker.value("bytes", row.metadata))

    def write(self, write: WriteRow) -> WriteRow:
        if self._masker.is_wiring(write.channel):
            return write
        return write.holding(self._blob(write.blob, self._masker.value))

    def part(self, blob: Blob) -> Blob:
        return self._blob(blob, lambda tag, data: changed_part(tag, data, self._of_ours.value))

    def note(self, note: NoteRow) -> NoteRow:
        stored = json.loads(note.json)
        changed = self._run(stored) if note.kind == RUN else self._of_ours.json(stored)
        return note._replace(json=json.dumps(changed))

    def _blob(self, blob: Blob, change: Callable[[str, bytes], bytes]) -> Blob:
        if "+" not in blob.type:
            return Blob(blob.type, change(*blob))
        if isinstance(plain := decrypt(*blob), Unreadable):
            if self._masker.redact:
                raise Refusal(f"Nothing can be redacted in a value that is {plain.reason}.")
            return blob
        changed = change(*plain)
        return blob if changed == plain[1] else Blob(*encrypt(plain[0], changed))

    def _metadata(self, stored: Json) -> Json:
        settings = {key: stored[key] for key in stored if key not in (*BOOKKEEPING, MARKER)}
        kept, withheld = (settings, []) if is_revealed() else split_secrets(settings)
        metadata = {key: stored[key] for key in stored if key in kept or key not in settings}
        metadata |= self._masker.json(kept, fields=True)
        if "writes" in stored:
            metadata["writes"] = self._masker.json(stored["writes"])
        marker = stored.get(MARKER)
        marker = self._marker(marker) if isinstance(marker, dict) else {}
        if withheld:
            self._dropped_settings = True
            marker = {**marker, "v": MARKER_VERSION, "withheld": withheld}
        return {**metadata, MARKER: marker} if marker else metadata

    def _marker(self, marker: Json) -> Json:
        def cleaned(key: str, value: Any) -> Any:
            if key == "run" and isinstance(value, dict):
                return self._run(value)
            if key == "edits":
                return [
                    {**self._masker.json(edit, fields=True), "path": edit["path"]} for edit in value
                ]
            is_structure = key in ("v", "origin", "as_node", "withheld")
            return value if is_structure else self._of_ours.json(value)

        return {key: cleaned(key, value) for key, value in marker.items() if key != TRACES}

    def _run(self, run: Json) -> Json:
        kept = dict(run) if is_revealed() else storable_run(run)
        self._dropped_settings |= kept.get("withheld") != run.get("withheld")
        kept.pop("graph_place", None)  # It is of this machine.
        kept.pop(TRACES, None)
        given = [key for key in ("context", "config") if key in kept]
        return kept | {key: self._masker.json(kept[key], fields=True) for key in given}
