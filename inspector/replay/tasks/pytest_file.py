"""From recorded tasks to a pytest file, with a small database of its own."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspector.analysis.calls import calls_from
from inspector.errors import Refusal
from inspector.history import Checkpoint
from inspector.history.channels import ERROR
from inspector.history.forks import MARKER
from inspector.replay.forks.exporting import copy_rows, refuse_existing
from inspector.replay.forks.selection import select
from inspector.replay.tasks.choices import choices_in
from inspector.replay.tasks.verifying import Verdict
from inspector.storage import SqliteAddress
from inspector.storage.writing import FullRow
from inspector.values import MISSING, format_path
from inspector.values.secrets import without_secrets

_WIDTH = 88
_HEADER = '''"""Recorded steps, run again on today's code. Written by `inspector verify`.

It needs the langgraph-inspector package beside pytest. `__goto__` is where a node routed to.
A test with `recorded_replies` needs no model's key, and sends it nothing.
"""

from pathlib import Path

import pytest

from inspector import api

HERE = Path(__file__).parent


@pytest.fixture(scope="module")
def thread():
    with api.open(
{arguments}
    ) as database:
        yield database.thread({thread})
'''


def check_test_path(file: Path) -> Path:
    """Refuse now what `write_test` would, and return the path of the database."""
    if file.suffix != ".py":
        raise Refusal(f"{file} is no Python file.", "Give a name such as tests/test_refund.py.")
    for path in (file, file.with_suffix(".db")):
        refuse_existing(str(path))
    return file.with_suffix(".db")


def write_test(
    verdicts: Sequence[Verdict], file: Path, python: str | None, *, accept: bool
) -> Path:
    database = check_test_path(file)
    first = verdicts[0]
    assert first.project
    project = os.path.relpath(first.project.root, file.absolute().parent)
    arguments = [
        f"HERE / {_literal(database.name)}",
        f"graph={_literal(_portable(first))}",
        f"project=HERE / {_literal(project)}",
        *([f"python={_literal(first.project.python)}"] if python else []),
    ]
    source = _HEADER.format(
        arguments="\n".join(f"        {argument}," for argument in arguments),
        thread=_literal(first.task.history.thread),
    )
    names = Counter[str]()
    source += "".join(_test(verdict, names, accept=accept) for verdict in verdicts)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        copy_rows(first.task.history, _needed(verdicts), SqliteAddress(database), _without_secrets)
        file.write_text(source, encoding="utf-8")
    except OSError as error:
        if os.path.exists(database):
            database.unlink()
        raise Refusal(
            f"{file} cannot be written: {error.strerror}.", "Give another path."
        ) from None
    return database


def _portable(verdict: Verdict) -> str:
    assert verdict.project
    target = verdict.project.graphs[verdict.graph]
    if not (target.file and os.path.isabs(verdict.graph)):
        return verdict.graph
    return f"{os.path.relpath(target.file, verdict.project.root)}:{target.name or ''}".rstrip(":")


def _test(verdict: Verdict, names: Counter[str], *, accept: bool) -> str:
    task, options = verdict.task, verdict.options
    todays = accept or ERROR in verdict.recorded
    if todays and verdict.failure:
        raise Refusal(
            f"{task.task.name} fails on today's code, so there are no writes to expect.",
            "Mend it first, and write the test then.",
        )
    stem = re.sub(r"[^A-Za-z0-9]+", "_", f"test_{'_'.join(task.path)}_from_step_{task.step}")
    names[stem] += 1
    name = stem if names[stem] == 1 else f"{stem}_{names[stem]}"
    asks_a_model = bool(verdict.made) and not options.recorded_replies
    given = {
        "at": task.checkpoint.id,
        "send": MISSING if task.send_index is None else task.send_index,
        "context": options.context,
        "config": dict(options.config) or MISSING,
        "ignore": [format_path(path) for path in verdict.ignored] or MISSING,
        "recorded_replies": MISSING if asks_a_model else True,
    }
    arguments = [_literal(task.task.name)]
    arguments += [f"{key}={_literal(v, 8)}" for key, v in given.items() if v is not MISSING]
    call = ", ".join(arguments)
    if len(call) > _WIDTH - 30:
        call = "".join(f"\n        {argument}," for argument in arguments) + "\n    "
    writes, checked = verdict.writes if todays else verdict.recorded, "writes"
    if asks_a_model:
        writes, checked = choices_in(writes), "choices"
    expected = _literal(writes, 4, used=31)
    return (
        f"\n\ndef {name}(thread):\n"
        f"    replayed = thread.replay({call})\n\n"
        f"    assert replayed.{checked} == {expected}\n"
    )


def _literal(value: Any, indent: int = 0, used: int = 0) -> str:
    """A JSON value as Python source, laid out as a formatter would."""
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    if not isinstance(value, dict | list):
        return repr(value)
    inner = indent + 4
    if isinstance(value, dict):
        parts = [
            f"{_literal(k)}: {_literal(v, inner, inner + len(k) + 4)}" for k, v in value.items()
        ]
    else:
        parts = [_literal(item, inner, inner) for item in value]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    line = ", ".join(parts)
    if "\n" not in line and used + len(line) + 3 <= _WIDTH:
        return f"{opening}{line}{closing}"
    lines = "".join(f"\n{' ' * inner}{part}," for part in parts)
    return f"{opening}{lines}\n{' ' * indent}{closing}"


def _needed(verdicts: Sequence[Verdict]) -> list[Checkpoint]:
    history = verdicts[0].task.history
    ids: set[str] = set()
    for verdict in verdicts:
        ids |= select(history, verdict.task.checkpoint, keep_results=False).checkpoints.keys()
        for inner in verdict.task.inner():
            if inner.task.interrupts or calls_from(history, inner.checkpoint):
                ids |= {frame.id for frame in history.stack(inner.checkpoint)}
                # A reply that its last state holds is known to be the subgraph's.
                ids |= {
                    call.checkpoints[-1].id for call in [history.call_of(inner.checkpoint)] if call
                }
    return sorted(history.by_id[id] for id in ids)


def _without_secrets(row: FullRow) -> FullRow:
    """A test's database is meant for version control."""
    metadata = row.read_metadata()
    metadata.pop(MARKER, None)
    return row.with_metadata(without_secrets(metadata))
