"""One step, many times: counted, expected, side by side, over threads, and made a fork."""

import itertools
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from inspector import api
from inspector.analysis.calls import calls_of
from inspector.replay import (
    Assignment,
    Cancel,
    Experiment,
    Job,
    ModelChanges,
    OneTask,
    Where,
    group_trials,
    recorded_tasks,
    run_trials,
)
from tests.replay import model_apps
from tests.replay.model_apps import PAGE, QUERY
from tests.support.models import Reply

agent, server, shared_server = model_apps.agent, model_apps.server, model_apps.shared_server

FIRST = ("verify", "--node", "model", "--at", "0")
LOOKS = 'messages[-1].tool_calls[0].name == "query_metrics"'


def in_turn(*replies):
    cycle = itertools.cycle(replies)
    return lambda _: next(cycle)


def first_step(app):
    return recorded_tasks(app.history(), ["model"])[:1]


def test_outcomes_are_numbered_by_how_common_they_are_and_a_failure_spoils_one(agent, server, rows):
    server.script = in_turn(PAGE, QUERY, Reply(error=(500, "busy")), QUERY)
    before = rows(agent.db)

    outcome = agent.command(*FIRST, "--repeat", 4, "--expect", LOOKS)

    assert [(r["trial"], r["outcome"], r["result"], r["expected"]) for r in outcome.json] == [
        (1, 2, "same", False),
        (2, 1, "different", True),
        (3, 3, "failed", False),
        (4, 1, "different", True),
    ]
    assert (outcome.status, rows(agent.db), agent.calls()) == (1, before, [])
    assert outcome.stderr.startswith("4 to run: 1 recorded task, 4 times")
    assert "4 of 4: query_metrics(" in outcome.stderr


def test_an_expectation_alone_decides_the_exit_status(agent):
    met = agent.command(*FIRST, "--repeat", 2, "--system", "Look first.", "--expect", LOOKS)
    absent = agent.command(*FIRST, "--expect", "messages[-1].tool_calls[5].name")

    assert (met.status, {row["result"] for row in met.json}) == (0, {"different"})
    assert (absent.status, absent.json[0]["expected"]) == (1, False)
    assert agent.command(*FIRST).json[0]["expected"] is None
    assert agent.command(*FIRST, "--expect", '__sends__[0].node == "tools"').status == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--expect", "mesages[0]"], "Did you mean 'messages'"),
        (["--expect", "messages["], "never closed"),
        (["--set", "nothing.here=1"], "nothing"),
        (["--threads", "2"], "either THREAD or --threads"),
        (["--jobs", "500"], "1 to 32 jobs"),
    ],
)
def test_a_mistake_is_refused_before_any_call(agent, server, words, cause):
    assert cause in agent.refusal(*FIRST, "--repeat", 3, *words)
    assert server.requests == []


def test_prose_is_counted_by_what_it_does_and_can_be_read(agent, server, inspector):
    server.script = in_turn("It is the cache.", QUERY, "Perhaps it is the index.")

    printed = inspector("verify", agent.db, "t", *FIRST[1:], "--graph", agent.target, "--repeat", 3)
    rows = agent.command(*FIRST, "--repeat", 3).json

    assert re.search(r"2 × a reply in prose +\d+ tokens, \d\.\d s\n +1 × It is", printed.stdout)
    assert '1 × query_metrics(service="checkout")  ' in printed.stdout
    assert [(row["outcome"], row["group"]) for row in rows] == [(1, 1), (2, 2), (3, 1)]
    assert rows[2]["replies"][0]["content"] == "Perhaps it is the index."


def test_a_change_is_tried_on_the_newest_threads_that_fit(agent, server, inspector):
    for thread in ("refund 1", "refund 2", "other", "refund 3"):
        agent.record({"messages": [("user", thread)]}, thread=thread)
    agent.resume("--at", "0", thread="refund 3")
    server.requests.clear()
    words = ["--threads", 2, "--match", "refund", "--system", "Look first.", "--json"]

    rows = inspector("verify", agent.db, "--node", "model", "--graph", agent.target, *words).json

    assert [(row["thread"], row["result"]) for row in rows] == [
        (thread, result) for thread in ("refund 3", "refund 2") for result in ("different", "same")
    ]
    assert len(server.requests) == 4


def test_an_edit_that_does_not_fit_one_thread_spoils_only_its_row(make_app, inspector):
    app = make_app("builder = chain(a=lambda state: {'n': len(state['log'][1])})")
    app.record({"log": ["x", "y"]}, thread="long")
    app.record({"log": []}, thread="short", raises=IndexError)
    words = ["--threads", 5, "--set", "log[1]=four", "--expect", "n == 4", "--json"]

    rows = inspector("verify", app.db, "--node", "a", "--graph", app.target, *words).json

    assert [(row["thread"], row["expected"]) for row in rows] == [("short", False), ("long", True)]


def test_jobs_run_side_by_side_and_a_stop_keeps_what_has_finished(agent, server, warm):
    both, released, count = threading.Barrier(2), threading.Event(), itertools.count()

    def script(_):
        (both if next(count) < 2 else released).wait(120)
        return QUERY

    server.script, cancel, seen = script, Cancel(), []

    def on_trial(trial):
        seen.append(trial)
        if len(seen) == 2:
            cancel.set()

    trials = run_trials(
        warm, Experiment(first_step(agent), repeat=9, jobs=2), Job(cancel=cancel), on_trial
    )
    released.set()

    assert [(trial.number, trial.outcome) for trial in trials] == [(1, 1), (2, 1)]


def test_any_outcome_can_become_a_fork(agent, server, warm):
    script, server.script = server.script, in_turn(PAGE, PAGE, QUERY)
    edit = Assignment(("messages", 0, "content"), "Why is the cart slow?")
    models = ModelChanges(system="Think.")
    rare = group_trials(
        run_trials(warm, Experiment(first_step(agent), 3, edits=[edit], models=models), Job())
    )[1]
    server.script = script

    fork = warm.fork_trial(rare.trials[0].verdict, Where(), Job())

    assert (fork.status, fork.next, len(server.requests)) == ("pending", ["tools"], 3)
    (call,) = calls_of(agent.history(fork.thread))
    assert (call.request.system, call.message.tool_calls[0].name) == ("Think.", "query_metrics")
    assert agent.resume(thread=fork.thread)["status"] == "done"
    assert server.requests[-1].system == "Think."
    assert server.requests[-1].turns[::2] == [("user", edit.value), ("tool", "p99 is 4 s")]


def test_a_fork_of_one_send_keeps_what_the_others_wrote(make_app, warm):
    app = make_app("""
        def work(n):
            called("work")
            return {"log": [n * 10 if flag("mended") else n]}

        builder = StateGraph(Log).add_node(work)
        builder.add_conditional_edges(START, lambda _: [Send("work", n) for n in (1, 2, 3)])
    """)
    app.record({})
    app.flag("mended")

    fork = warm.fork_trial(
        warm.run(OneTask(recorded_tasks(app.history(), ["work"])[1]).attempt(), Job()),
        Where(),
        Job(),
    )

    assert (fork.values["log"], app.calls()) == ([1, 20, 3], ["work"])


def test_the_api_offers_trials(agent, warm, monkeypatch):
    monkeypatch.setattr(warm, "close", lambda: None)
    with api.Database(str(agent.db), warm) as database:
        trials = database.thread("t").trials("model", at=0, repeat=2, system="Look first.")

    assert [(t.number, t.outcome, t.choices["tool_calls"][0]["name"]) for t in trials] == [
        (1, 1, "query_metrics"),
        (2, 1, "query_metrics"),
    ]


def test_git_bisect_finds_the_commit_as_the_docs_say(make_app, tmp_path, monkeypatch):
    app = make_app("builder = graph = chain(price=lambda state: {'n': state['n'] * 2})")
    app.record({"n": 3}, thread="refund-4812")
    project = tmp_path / "project"
    project.mkdir()

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=project, text=True)

    git("init", "-q")
    for number, factor in enumerate("2233"):
        source = app.file.read_text().replace("* 2", f"* {factor}")
        (project / "agent.py").write_text(f"{source}\n# {number}\n")
        git("add", "agent.py")
        git("commit", "-qm", f"change {number}")
    page = (Path(__file__).parents[2] / "docs/verify.md").read_text(encoding="utf-8")
    words = shlex.split(re.search(r"^\$ git bisect run inspector (.*)", page, re.MULTILINE)[1])

    git("bisect", "start", "HEAD", "HEAD~3")
    git("bisect", "run", sys.executable, "-m", "inspector", *words)

    assert git("log", "-1", "--format=%s", "refs/bisect/bad") == "change 2\n"
