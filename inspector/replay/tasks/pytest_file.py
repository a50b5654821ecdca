"""From recorded tasks to a pytest file, with a small database of its own."""

import json
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from time import time_ns
from typing import Any

from inspector.analysis.calls import calls_from
from inspector.analysis.calls.captured import CallKeeper
from inspector.analysis.expressions.expression import Expression
from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History
from inspector.history.forks import MARKER
from inspector.history.notes import RUN
from inspector.history.traces import remember_thread
from inspector.protocol.calls import Begun, Ended
from inspector.protocol.rows import Json
from inspector.replay.events import Notice
from inspector.replay.forks.exporting import copy_rows
from inspector.replay.forks.selection import select
from inspector.replay.job import Job
from inspector.replay.planning import recorded_settings
from inspector.replay.process.given import kept_run, whole_context
from inspector.replay.process.project import SCRIPT
from inspector.replay.runners.local import LocalRunner
from inspector.replay.tasks.asserting import (
    Assertion,
    StepTest,
    check_that_they_can_fail,
    plan_test,
)
from inspector.replay.tasks.expecting import ASKS_AGAIN
from inspector.replay.tasks.recorded import RecordedTask, task_input
from inspector.replay.tasks.verifying import OneTask, Verdict
from inspector.storage import SqliteAddress
from inspector.storage.new_files import refuse_existing, whole_file, write_text
from inspector.storage.sql.call_file import CallFile
from inspector.storage.writing import FullRow
from inspector.values import MISSING, Secret, format_path, opened, to_json
from inspector.values.secrets import always_masked, masked, split_secrets

_WIDTH = 88
_HEADER = '''"""Recorded steps, run again on today's code. Written by `inspector verify`.

It needs the langgraph-inspector package beside pytest. `__goto__` is where a node routed to.
A step is stopped before it acts on the world, and a model's replies come from the database.
Only with `ask_if_changed`, and only once its request has changed, is a model really asked.
"""

{imports}from pathlib import Path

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
# Runs a written file as pytest would, since the inspector's own environment may lack that.
_TRIAL = """
import runpy, sys, traceback, types
sys.modules["pytest"] = types.SimpleNamespace(fixture=lambda **_: lambda function: function)
names = runpy.run_path(sys.argv[1])
for thread in names["thread"]():
    for name in (name for name in names if name.startswith("test_")):
        try:
            names[name](thread)
        except Exception as error:
            line = traceback.extract_tb(error.__traceback__)[1].line
            said = (str(error).strip().splitlines() or [line])[-1]
            sys.exit(f"\\n{name} fails with {said}")
"""


class _Source(str):
    """Python source, which `_literal` writes as it is."""

    __slots__ = ()


def check_test_path(file: Path) -> Path:
    """Refuse now what `write_test` would, and return the path of the database."""
    if file.suffix != ".py":
        raise Refusal(f"{file} is no Python file.", "Give a name such as tests/test_refund.py.")
    for path in (file, file.with_suffix(".db")):
        refuse_existing(path)
    return file.with_suffix(".db")


def write_test(
    runner: LocalRunner,
    verdicts: Sequence[Verdict],
    file: Path,
    job: Job,
    *,
    accept: bool,
    expect: Expression | None = None,
) -> Path:
    """Write a test of these tasks, and return the path of its database.

    Raises `Refusal`, and writes nothing, unless the test passes on today's code and, after a
    mend, fails on what was recorded.
    """
    database = check_test_path(file)
    # Nothing of today's code ran in a tool that was given its recorded result.
    if not (verdicts := [verdict for verdict in verdicts if verdict.result != "recorded"]):
        raise Refusal("Only recorded results were used, so there is nothing to test.")

    def replay(task: RecordedTask) -> Verdict:
        options = replace(verdicts[0].options, recorded_replies=True)
        return runner.run(
            OneTask(task, verdicts[0].ignored).attempt(), Job(options, cancel=job.cancel)
        )

    with always_masked(), TemporaryDirectory() as folder:
        remember_thread(verdicts[0].task.history)
        tests = [plan_test(verdict, expect, replay, accept=accept) for verdict in verdicts]
        warning = check_that_they_can_fail(tests)
        names = Counter[str]()
        body = "".join(_test(test, names) for test in tests)
        if masked(body) != body:
            raise Refusal(
                "The expected writes quote a secret, which does not belong in a test.",
                "Leave that value out.",
                Remedy("ignore", "PATH"),
            )
        draft = Path(folder, "test", database.name)
        _write_database(tests, draft)
        _try(draft.with_suffix(".py"), _header(verdicts[0], draft, body, trial=True) + body, job)
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"{file} cannot be written: {error.strerror}."
            raise Refusal(cause, "Give another path.") from None
        with whole_file(database) as copy:
            copy.write_bytes(draft.read_bytes())
            write_text(file, _header(verdicts[0], database, body, trial=False) + body)
    if warning:
        job.on_event(Notice(warning))
    return database


def _try(file: Path, source: str, job: Job) -> None:
    """Run the test in a process and a folder of its own, as a clean checkout would."""
    file.write_text(source, encoding="utf-8", errors="backslashreplace")
    environment = {name: it for name, it in os.environ.items() if name != "INSPECTOR_ALLOW"}
    with (
        subprocess.Popen(
            [sys.executable, "-X", "utf8", "-c", _TRIAL, file],
            cwd=file.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as trial,
        job.cancel.stopping(trial.kill),
    ):
        said = trial.communicate()[1].decode(errors="replace").strip()
    job.cancel.check()
    if trial.returncode:
        raise Refusal(
            f"The test does not pass on today's code: {masked(said.rpartition(chr(10))[2])}",
            "It was not written. If a value differs from run to run, leave it out.",
            Remedy("ignore", "PATH"),
        )
    if ASKS_AGAIN in said:
        job.on_event(
            Notice("The request differs at each run, so the test will always ask a model.")
        )


def _header(verdict: Verdict, database: Path, body: str, *, trial: bool) -> str:
    """Return the start of a test file, with the fixture that opens its thread.

    The written file names no path of this machine. Its trial uses the interpreter of today.
    """
    project = verdict.project
    assert project
    root = Path(os.path.relpath(project.root, database.absolute().parent)).as_posix()
    arguments = [
        f"HERE / {_literal(database.name)}",
        f"graph={_literal(_portable_graph(verdict))}",
        f"project={_literal(str(project.root)) if trial else f'HERE / {_literal(root)}'}",
        *([f"python={_literal(project.python)}"] if trial else []),
    ]
    return _HEADER.format(
        imports="import os\n" * ("os.environ.get(" in body),
        arguments="\n".join(f"        {argument}," for argument in arguments),
        thread=_literal(verdict.task.history.thread),
    )


def _portable_graph(verdict: Verdict) -> str:
    assert verdict.project
    target = verdict.project.graphs[verdict.graph]
    if not (target.file and (target.script or os.path.isabs(verdict.graph))):
        return verdict.graph
    file = Path(os.path.relpath(target.file, verdict.project.root)).as_posix()
    return f"{SCRIPT * target.script}{file}:{target.name or ''}".rstrip(":")


def _test(test: StepTest, names: Counter[str]) -> str:
    verdict = test.verdict
    task = verdict.task
    stem = re.sub(r"[^A-Za-z0-9]+", "_", f"test_{'_'.join(task.path)}_from_step_{task.step}")
    names[stem] += 1
    name = stem if names[stem] == 1 else f"{stem}_{names[stem]}"
    given = {
        "at": task.checkpoint.id,
        "send": MISSING if task.send_index is None else task.send_index,
        "edits": _secret_channels(task) or MISSING,
        **_settings(verdict),
        "ignore": [format_path(path) for path in verdict.ignored] or MISSING,
        "allow": _portable_allowances(verdict) or MISSING,
        test.models: True,
    }
    arguments = [_literal(task.task.name)]
    arguments += [
        f"{key}={_literal(v, 8, 9 + len(key))}" for key, v in given.items() if v is not MISSING
    ]
    call = ", ".join(arguments)
    if len(call) > _WIDTH - 30:
        call = "".join(f"\n        {argument}," for argument in arguments) + "\n    "
    assertions = "".join(f"    assert {_condition(each)}\n" for each in test.assertions)
    return f"\n\ndef {name}(thread):\n    replayed = thread.replay({call})\n\n{assertions}"


def _condition(assertion: Assertion) -> str:
    kind, value, _ = assertion
    if kind == "meets":
        return f"replayed.meets({value!r})"
    if kind in ("sent", "not sent"):
        return f"{_literal(value)} {'in' if kind == 'sent' else 'not in'} replayed.request"
    return f"replayed.{kind} == {_literal(value, 4, used=31)}"


def _settings(verdict: Verdict) -> Json:
    """Return the context and config that the task ran with. A secret comes from the environment."""
    options, (history, at, _) = verdict.options, verdict.task
    kept, recorded = kept_run(history, at), recorded_settings(history, at)
    # The other settings that LangGraph stored stay in the database.
    secret = {path[0]: recorded[path[0]] for path in split_secrets(dict(recorded))[1]}
    context = kept.context if options.context is MISSING else whole_context(kept, options.context)
    given = {"context": context, "config": {**kept.config, **secret, **options.config}}
    settings, withheld = split_secrets({name: value for name, value in given.items() if value})
    for *above, name in withheld:
        place, original = settings, given
        for key in above:
            place, original = place[key], original[key]
        if isinstance(original[name], str):
            place[name] = _from_environment(name)
    return settings if context != {} else {"context": {}, **settings}


def _secret_channels(task: RecordedTask) -> Json:
    """Return the channels that the database will lack a secret of, to be set whole.

    A conversation that only quotes one is not among them: it cannot be put together again.
    """

    def stand_in(name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: stand_in(key, item) for key, item in value.items() if key != "$type"}
        if isinstance(value, str) and (Secret.MASK in value or masked(value) != value):
            return _from_environment(name)
        return value

    channels = {}
    for name, value in task_input(task.history, task.checkpoint, None, None).items():
        edited = None if isinstance(opened(value), list) else stand_in(name, to_json(value))
        if _has_source(edited):
            channels[name] = edited
    return channels


def _has_source(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_source, value.values()))
    return isinstance(value, _Source)


def _from_environment(name: str) -> "_Source":
    variable = _literal(re.sub(r"\W+", "_", name).upper())
    return _Source(f'os.environ.get({variable}, "withheld")')


def _portable_allowances(verdict: Verdict) -> list[str]:
    assert verdict.project
    root = verdict.project.root
    return [
        Path(each).relative_to(root).as_posix() if Path(each).is_relative_to(root) else each
        for each in verdict.options.allow
    ]


def _literal(value: Any, indent: int = 0, used: int = 0) -> str:
    """Return a JSON value as Python source, laid out as a formatter would."""
    if isinstance(value, _Source):
        return str(value)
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


def _write_database(tests: Sequence[StepTest], file: Path) -> None:
    """Copy the rows that the tasks need, with the replies that their models gave today."""
    history = tests[0].verdict.task.history
    file.parent.mkdir()
    first = SqliteAddress(file.parent.with_name("first.db"))
    copy_rows(history, _needed([test.verdict for test in tests]), first, _without_marker)
    with CallFile(first.file, write=True) as notes, notes.changing():
        # The test's source has what its run was given, and no path of this machine.
        for note in list(notes.notes(RUN)):
            notes.add_note(note._replace(json="{}"))
    rows = select(history, tests[0].verdict.task.checkpoint, keep_results=False)
    keeper = CallKeeper(first, history.thread, time_ns() // 10**6, encrypted=rows.encrypted)
    with closing(keeper):
        for number, (begun, ended) in enumerate(_todays_calls(tests)):
            keeper.keep(begun._replace(number=number), ended)
    # The second copy takes the secrets out of those calls too.
    with first.open() as db:
        copied = History(db, history.thread)
        copy_rows(copied, copied.checkpoints, SqliteAddress(file), lambda row: row)


def _todays_calls(tests: Sequence[StepTest]) -> Iterator[tuple[Begun, Ended]]:
    """Yield each call that a model answered today, as a call of a recorded task of its node."""
    for verdict in (test.verdict for test in tests if not test.verdict.options.recorded_replies):
        inner = (each for each in verdict.task.inner() if calls_from(each.history, each.checkpoint))
        tasks = {each.path: each for each in (*inner, verdict.task)}
        for made in verdict.made:
            if (caller := made.begun.caller) and (task := tasks.get(caller.path)):
                caller = caller._replace(checkpoint=task.checkpoint.id, task=task.task.id)
                yield made.begun._replace(caller=caller), made.ended


def _without_marker(row: FullRow) -> FullRow:
    """Return a row without its fork's marker, which names this machine's interpreter."""
    metadata = row.read_metadata()
    metadata.pop(MARKER, None)
    return row.with_metadata(metadata)
