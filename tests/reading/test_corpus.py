"""Our answers against LangGraph's own, on databases that each release wrote."""

import json

import pytest

from inspector.sources import open_database
from tests.support.corpus import CASES, SQLITE_CASES, expected

MESSAGE_KEYS = {"type", "content", "id"}


def matches(want, got):
    if isinstance(want, list):
        return isinstance(got, list) and len(want) == len(got) and all(map(matches, want, got))
    if not isinstance(want, dict):
        return want == got and isinstance(want, bool) == isinstance(got, bool)
    if "$contains" in want:
        text = json.dumps(got, ensure_ascii=False).lower()
        return all(part.lower() in text for part in want["$contains"])
    if not isinstance(got, dict):
        return False
    if set(want) - {"tool_calls"} == MESSAGE_KEYS:
        calls = [{k: c.get(k) for k in ("name", "args", "id")} for c in got.get("tool_calls") or []]
        got = {key: got.get(key) for key in MESSAGE_KEYS} | ({"tool_calls": calls} if calls else {})
    keys = {key for key in got if key in want or not key.startswith("$")}
    return set(want) == keys and all(matches(want[key], got[key]) for key in want)


def matches_unordered(want, got, same=matches):
    rest = list(got)
    for item in want:
        place = next((at for at, other in enumerate(rest) if same(item, other)), None)
        if place is None:
            return False
        del rest[place]
    return not rest


def checkpoint_checks(want, got, written):
    """Each field's name, whether it holds, and both sides."""
    for field in ("ns", "parent", "step", "source"):
        yield field, want[field] == got[field], want[field], got[field]
    for field in want.keys() & {"next", "ran"}:
        yield field, sorted(want[field]) == sorted(got[field]), want[field], got[field]
    for channel in want["values"].keys() | got["values"].keys():
        a, b = want["values"].get(channel, "<absent>"), got["values"].get(channel, "<absent>")
        yield f"values.{channel}", matches(a, b), a, b
    tasks = [task for task in got["tasks"] if task["id"] in want["tasks"]]
    names = {id: name for id, name in want["tasks"].items() if id in written}
    found = {task["id"]: task["name"] for task in tasks if task["id"] in written}
    yield "tasks", names == found, names, found
    asked = [interrupt["value"] for task in tasks for interrupt in task["interrupts"]]
    yield "interrupts", matches_unordered(want["interrupts"], asked), want["interrupts"], asked
    errors = [task["error"] for task in tasks if task["error"]]
    if all(want["errors"]):  # JavaScript stores a hand-off to the parent as an error with no text.
        same = matches_unordered(want["errors"], errors, lambda a, b: a in b)
        yield "errors", same, want["errors"], errors


def tasks_with_rows(target):
    table = "checkpoint_writes" if target.startswith("postgresql:") else "writes"
    with open_database(target) as db:
        return {task for (task,) in db.query(f"SELECT task_id FROM {table}")}


@pytest.mark.parametrize("case", CASES)
def test_statuses_equal_langgraphs(case, corpus, inspector):
    rows = {row["thread"]: row for row in inspector("threads", corpus(case), "--json").json}
    threads = expected(case)["threads"]
    assert rows.keys() == threads.keys()
    for name, want in threads.items():
        if "status" not in want["needs_graph"]:
            # LangGraph stores no error for a write conflict, and so reports the step as pending.
            crashed = name == "parallel_conflict"
            assert rows[name]["status"] == ("error" if crashed else want["status"]), name
        waiting = [interrupt["value"] for interrupt in rows[name]["interrupts"]]
        assert matches_unordered(want["unanswered"], waiting), name
        assert rows[name]["checkpoints"] == len(want["checkpoints"]), name


@pytest.mark.parametrize("case", CASES)
def test_histories_equal_langgraphs(case, corpus, inspector):
    target = corpus(case)
    written = tasks_with_rows(target)
    for name, thread in expected(case)["threads"].items():
        history = inspector("history", target, name, "--full", "--json").json
        assert [row["id"] for row in history] == [c["id"] for c in thread["checkpoints"]]
        mismatches = [
            (name, want["ns"], want["step"], field, *sides)
            for want, got in zip(thread["checkpoints"], history, strict=True)
            for field, holds, *sides in checkpoint_checks(want, got, written)
            if not holds and field not in want["needs_graph"]
        ]
        assert mismatches == []

        brief = inspector("history", target, name, "--json").json
        assert brief == [{key: row[key] for key in brief[0]} for row in history]


@pytest.mark.parametrize("case", SQLITE_CASES)
def test_every_checkpoint_prints_as_text(case, corpus, inspector):
    target = corpus(case)
    for name, thread in expected(case)["threads"].items():
        table = inspector("history", target, name).stdout
        whole = inspector("history", target, name, "--full", "--internal").stdout
        assert len(table.splitlines()) == len(thread["checkpoints"]) + 1
        assert all(checkpoint["id"] in whole for checkpoint in thread["checkpoints"])


@pytest.mark.parametrize("case", ["py-0.2.20", "py-0.3.21"])
def test_an_old_thread_that_may_be_paused_is_not_simply_called_done(case, corpus, inspector):
    rows = {row["thread"]: row for row in inspector("threads", corpus(case), "--json").json}
    # Another thread of the same graph shows the edge that this one is paused on.
    paused = rows["interrupt_before"]
    assert (paused["status"], paused["next"]) == ("pending", ["deploy"])
    assert inspector("show", corpus(case), "interrupt_before", "--json").json["next"] == ["deploy"]
    assert rows["linear"]["may_be_paused"]
    assert rows["conditional_loop"]["may_be_paused"] == (case != "py-0.2.20")  # It names routers.
    assert "done?" in inspector("threads", corpus(case), "--contains", "linear").stdout
