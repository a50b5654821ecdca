"""Keeping a search's trials and its result, in the file of calls beside the database.

Those of an encrypted thread are encrypted with its key.
"""

import hashlib
import json
import os
import re
import zlib
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from inspector.analysis.why.explanation import Explanation, explanation_document
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.protocol.calls import HttpRequest, HttpResponse
from inspector.storage.sql.call_file import CallFile, NoteRow
from inspector.storage.sql.call_places import call_files, open_for_writing
from inspector.values import Unreadable
from inspector.values.decode import KEY_VARIABLE, decrypt, encrypt

# The number is the version of the format.
_RESULT, _TRIAL = "why 1", "why trial 1"
_TIME_OF_DAY = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


class KeptSearch:
    """The notes of the searches about one task. Trouble with the file is a `Refusal`."""

    def __init__(self, history: History, checkpoint: Checkpoint) -> None:
        self._at = checkpoint
        self._encrypted = any("+" in row.type for row in history.write_rows(checkpoint))
        self._file = open_for_writing(history.db.address)
        self._taken = Counter[str]()

    def name(self, request: HttpRequest) -> str:
        """Return the name of a request's trials. A prompt may hold the time, which is set aside."""
        text = _TIME_OF_DAY.sub("", json.dumps([self._at.id, *request], sort_keys=True))
        # Without a key, a digest would confirm a guess at an encrypted message.
        key = os.environ.get(KEY_VARIABLE, "").encode()[:64] if self._encrypted else b""
        return hashlib.blake2b(text.encode(), digest_size=12, key=key).hexdigest()

    def take(self, name: str) -> HttpResponse | None:
        """Return the next kept response to a request. Each is given once, as one sample."""
        if not (kept := _opened(self._file.note(_TRIAL, f"{name} {self._taken[name]}"))):
            return None
        self._taken[name] += 1
        return HttpResponse(200, kept["content_type"], zlib.decompress(b64decode(kept["data"])))

    def add(self, name: str, response: HttpResponse) -> None:
        data = b64encode(zlib.compress(response.data)).decode()
        id = f"{name} {self._taken[name]}"
        self._taken[name] += 1
        self._write(_TRIAL, id, {"content_type": response.content_type, "data": data})

    def add_result(self, explanation: Explanation) -> None:
        """Keep a result, in place of an earlier one for the same question."""
        id, new = _result_id(self._at), explanation_document(explanation)
        earlier = _opened(self._file.note(_RESULT, id)) or []
        self._write(
            _RESULT, id, [*(each for each in earlier if each["target"] != new["target"]), new]
        )

    def _write(self, kind: str, id: str, value: Any) -> None:
        if self._encrypted:
            tag, data = encrypt("json", json.dumps(value).encode())
            value = {"encrypted": tag, "data": b64encode(data).decode()}
        with self._file.changing():
            self._file.add_note(NoteRow(kind, id, json.dumps(value), self._at.owner, self._at.id))

    def close(self) -> None:
        self._file.close()


def _result_id(checkpoint: Checkpoint) -> str:
    return f"{checkpoint.owner} {checkpoint.id}"


def _opened(text: str | None) -> Any:
    value = json.loads(text) if text else None
    if not (isinstance(value, dict) and "encrypted" in value):
        return value
    plain = decrypt(value["encrypted"], b64decode(value["data"]))
    return None if isinstance(plain, Unreadable) else json.loads(plain[1])


def result_notes(history: History, file: CallFile, line: Sequence[Checkpoint]) -> Iterator[NoteRow]:
    """Yield the notes in a file with results about these checkpoints, as the thread's own."""
    notes = file.notes(_RESULT)
    held = {(each.owner, each.id) for each in line} if notes else set()
    for note in notes:
        if (note.thread, note.checkpoint) in held:
            yield note._replace(id=f"{history.thread} {note.checkpoint}", thread=history.thread)


def kept_explanations(history: History) -> list[Explanation]:
    """Return the results of the proofs that were run on a thread, by the order of their tasks."""
    found = {}
    for path in reversed(call_files(history.db.address)):
        # A file that cannot be read is reported where its calls are shown.
        with suppress(Refusal, ValueError, msgspec.ValidationError), CallFile(path) as file:
            for note in result_notes(history, file, history.checkpoints):
                for each in msgspec.convert(_opened(note.json) or [], list[Explanation]):
                    found[each.target] = each
    return sorted(found.values(), key=lambda each: each.target.checkpoint)
