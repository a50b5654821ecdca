"""Fuzz the decoders and the reading of a checkpoint, starting from the corpus. Needs atheris.

python -m tests.reading.fuzz FOLDER -max_total_time=300
"""

import collections
import datetime as dt
import json
import pickle
import sys
import uuid
from contextlib import closing
from pathlib import Path
from sqlite3 import connect

import atheris
import numpy

from tests.support.corpus import CORPUS, SQLITE_CASES

with atheris.instrument_imports(include=["inspector"]):
    from inspector.cli.show import outline
    from inspector.history.deltas import after_write, rebuilt_from
    from inspector.history.record import Record
    from inspector.history.status import status_of
    from inspector.history.tasks import tasks_at
    from inspector.history.wiring import Wiring, nodes_that_ran
    from inspector.history.wording import status_detail
    from inspector.storage import CheckpointRow, WriteRow
    from inspector.values import MISSING, Cell, inert_pickle, pickle_machine, same, to_json  # noqa: F401
    from inspector.values.messages import messages_in
    from inspector.values.secrets import mask_config

TAGS = ["msgpack", "json", "pickle"]
PICKLED = [
    numpy.eye(2),
    numpy.float32(1.5),
    dt.datetime(2025, 1, 2, tzinfo=dt.UTC),
    collections.Counter("ab"),
    collections.defaultdict(dict, {("t", ""): ("msgpack", b"\x81\xff"), "empty": b""}),
    collections.deque([{1}, uuid.UUID(int=1)]),
    {(1, 2): Path("a/b")},
]
KEY = "t", "", "1f200a20-1132-6bc4-8e20-845fce3c2b6e"


def read(data):
    """The first byte picks the tag; the rest is read as a value, a checkpoint and a write."""
    tag, blob = TAGS[data[0] % len(TAGS) if data else 0], data[1:]
    value = Cell(tag, blob).value
    json.dumps(to_json(mask_config(value)), allow_nan=False)
    "".join(outline("value", value)).encode()
    same(value, Cell(tag, blob).value)
    after_write(after_write(rebuilt_from(MISSING), value), value)
    for message in messages_in(value):
        _ = message.text, message.tool_calls, message.tokens

    record = Record(None, CheckpointRow(*KEY, tag, blob, blob if tag == "json" else b"{}"))
    nodes_that_ran(record, record)
    for channel in ("__interrupt__", "__error__"):
        write = WriteRow(*KEY, "task", "", 0, channel, tag, blob)
        status_detail(status_of(record, tasks_at(record, Wiring([record]), [write])))


def write_seeds(folder):
    select = "SELECT type, checkpoint FROM checkpoints UNION SELECT type, value FROM writes"
    for case in SQLITE_CASES:
        uri = f"{(CORPUS / case / 'state.db').as_uri()}?immutable=1"
        with closing(connect(uri, uri=True)) as connection:
            for number, (tag, blob) in enumerate(connection.execute(select)):
                if tag in TAGS:
                    data = blob.encode() if isinstance(blob, str) else blob
                    (folder / f"{case}-{number}").write_bytes(bytes([TAGS.index(tag)]) + data)
    for number, value in enumerate(PICKLED):
        for protocol in (2, 5):
            seed = bytes([TAGS.index("pickle")]) + pickle.dumps(value, protocol)
            (folder / f"pickle-{number}-{protocol}").write_bytes(seed)


if __name__ == "__main__":
    seeds = Path(sys.argv[1])
    seeds.mkdir(exist_ok=True)
    write_seeds(seeds)
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
