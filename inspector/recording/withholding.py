"""Keeping the secrets that a run was given out of its recording."""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.history.secrets import BOOKKEEPING, storable_run
from inspector.protocol.rows import Blob, FullRow, Json, WriteRow
from inspector.protocol.sightings import RunSeen
from inspector.values.masked_blobs import Masker
from inspector.values.secrets import spellings, split_secrets
from inspector.values.traces import setting_at, withheld_texts

# Runs without a `thread_id` share one name, and each may have a token of its own.
_MOST_FOR_A_THREAD = 256


class Withholding:
    """A secret that is left out is also taken out where it is quoted: no reader could find it."""

    def __init__(self) -> None:
        self._texts: dict[str, dict[str, bytes]] = defaultdict(dict)

    def run_note(self, thread: str, run: RunSeen, home: Path | None) -> Json:
        """Return what is kept of what a run was given, and of where its graph is.

        The graph's file is named from `home`, so that the two can move together.
        """
        given = json.loads(json.dumps({key: each for key, each in run.given.items() if each}))
        if run.secret:
            given["withheld"] = [list(path) for path in run.secret]
        for *above, name in run.secret:
            setting_at(given, above).pop(name, None)
        note = storable_run(given)
        self._note(thread, run.given, note.get("withheld", ()))
        if run.unrecorded:
            note["unrecorded"] = run.unrecorded
        if run.place:
            file = Path(os.path.realpath(run.place.file))
            shown = file.relative_to(home) if home and file.is_relative_to(home) else file
            note |= {
                "graph": f"{shown.as_posix()}:{run.place.name}",
                "python": run.place.python,
                "graph_digest": run.place.digest,
                "graph_place": hashlib.sha256(os.fsencode(file)).hexdigest(),
                **({"graph_imported": True} if run.place.imported else {}),
            }
        return note

    def row(self, thread: str, row: FullRow, run: Json | None) -> FullRow:
        stored = row.read_metadata()
        settings = {key: stored[key] for key in stored if key not in BOOKKEEPING}
        kept, withheld = split_secrets(settings)
        self._note(thread, settings, withheld)
        metadata = {
            key: kept.get(key, stored[key]) for key in stored if key in kept or key in BOOKKEEPING
        }
        if marker := {"run": run} if run is not None else {}:
            metadata[MARKER] = {"v": MARKER_VERSION, **marker}
        if withheld:
            metadata[MARKER] = {"v": MARKER_VERSION, **marker, "withheld": withheld}
        row = row.with_metadata(metadata)
        if masker := self._masker(thread, row.checkpoint):
            return row._replace(checkpoint=masker.checkpoint(*row.blob))
        return row

    def write(self, write: WriteRow) -> WriteRow:
        return write.holding(self.blob(write.thread, write.blob))

    def blob(self, thread: str, blob: Blob) -> Blob:
        masker = self._masker(thread, blob.data)
        return Blob(blob.type, masker.value(*blob)) if masker else blob

    def _masker(self, thread: str, data: bytes) -> Masker | None:
        known = self._texts.get(thread, {})
        quoted = [text for text, encoded in known.items() if encoded in data]
        return Masker(only=quoted) if quoted else None

    def _note(self, thread: str, given: Json, paths: Sequence[Sequence[str]]) -> None:
        known = self._texts[thread]
        for secret in withheld_texts(given, paths):
            if secret not in known:
                known |= {text: text.encode(errors="replace") for text in spellings(secret)}
        for oldest in list(known)[:-_MOST_FOR_A_THREAD]:
            del known[oldest]
