"""Stopping a run at a step, at any depth, and what it reports on its way."""

import os
import threading

import pytest

from inspector.errors import Refusal
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Cancel,
    Failure,
    Job,
    Output,
    RunOptions,
    Start,
    Started,
    Steps,
    StepStored,
    Where,
)
from inspector.storage import SqliteAddress
from tests.support.commands import is_gone

NESTED = """
    inner = chain(x=logs("x"), y=logs("y")).compile()
    builder = chain(a=logs("a"), sub=inner, z=lambda s: {"n": len(s["log"])})
"""
NESTED_ASYNC = NESTED.replace("sub=inner", "sub=sub").replace(
    "    builder",
    "    async def sub(state):\n        return await inner.ainvoke(state)\n    builder",
)
both = pytest.mark.parametrize("source", [NESTED, NESTED_ASYNC], ids=["sync", "async"])


def start(app, *words):
    return app.command("run", "--input", '{"log": []}', "--name", "t", *words).json


@both
def test_steps_counts_the_root_graphs_nodes(make_app, source):
    app = make_app(source)

    first = start(app, "--steps", 1)
    second = app.resume("--steps", 1, "--in-place")
    last = app.resume("--steps", 1, "--in-place")

    assert (first["status"], first["ran"], first["next"]) == ("pending", ["a"], ["sub"])
    assert (second["ran"], last["ran"], last["status"]) == (["sub"], ["z"], "done")


@both
@pytest.mark.parametrize("node", ["y", "sub/y"])
def test_until_stops_before_a_node_inside_a_subgraph(make_app, source, node):
    app = make_app(source)

    assert (start(app, "--until", node)["next"], app.calls()) == (["sub"], ["a", "x"])
    again = app.command("resume", "--until", node)
    assert "next already" in again.stderr
    assert (again.json["status"], app.calls()) == ("pending", [])
    assert (app.resume()["status"], app.calls()) == ("done", ["y"])


@both
def test_a_run_can_be_ended_and_taken_up_at_every_checkpoint(make_app, warm, source):
    app = make_app(source)
    never = lambda stored: False  # noqa: E731
    outcome = warm.start_thread(
        SqliteAddress(app.db),
        Where("t"),
        Steps(on_checkpoint=never),
        Job(RunOptions(input={"log": []})),
    )

    stops = 1
    while outcome.stopped:
        assert outcome.status == "pending"
        outcome = warm.run(
            Attempt(Start(app.history(), in_place=True), Steps(on_checkpoint=never)), Job()
        )
        stops += 1

    assert (outcome.status, app.calls()) == ("done", ["a", "x", "y"])
    assert stops == len(app.history().checkpoints)


@both
def test_the_hook_sees_each_step_stored_and_nothing_after_it_begun(make_app, warm, source):
    app = make_app(source)
    start(app)
    app.calls()
    seen = []

    def pause(stored):
        history = app.history(stored.thread)
        made_by = [task.name for task in history.makers(history.by_id[stored.id])]
        assert made_by == stored.ran
        seen.append((stored.path, stored.next, app.calls()))
        return True

    warm.run(
        Attempt(Start(app.history(), app.history().branch()[1]), Steps(on_checkpoint=pause)), Job()
    )

    assert seen == [
        ((), ["sub"], ["a"]),
        (("sub",), ["__start__"], []),
        (("sub",), ["x"], []),
        (("sub",), ["y"], ["x"]),
        (("sub",), [], ["y"]),
        ((), ["z"], []),
        ((), [], []),
    ]


def test_a_node_that_catches_everything_cannot_turn_a_stop_into_a_result(make_app):
    app = make_app("""
        inner = chain(x=logs("x"), y=logs("y")).compile()

        def careful(state):
            try:
                return inner.invoke(state)
            except Exception:
                return {"log": ["fallback"]}

        builder = chain(careful=careful)
    """)

    assert start(app, "--until", "y")["ran"] == []
    assert app.resume()["values"] == {"log": ["x", "y"]}


def test_an_answered_question_is_no_longer_open_after_a_stop_inside_its_subgraph(make_app):
    app = make_app("""
        builder = chain(sub=chain(ask=lambda s: {"n": interrupt("?")}, y=logs("y")).compile())
    """)
    start(app)

    stopped = app.resume("--answer", "1", "--until", "y")

    assert (stopped["status"], stopped["interrupts"]) == ("pending", [])
    assert app.resume(thread=stopped["thread"])["values"] == {"log": ["y"], "n": 1}


def test_the_graphs_own_breakpoints_hold(make_app):
    app = make_app("graph = chain(a=logs('a'), b=logs('b')).compile(interrupt_before=['b'])")

    outcome = app.command("run", "--input", "{}")

    assert (outcome.json["status"], outcome.json["next"]) == ("pending", ["b"])
    assert "breakpoint of its own" in outcome.stderr


def test_the_recursion_limit_and_a_write_conflict_are_failures(make_app):
    app = make_app("""
        builder = StateGraph(Log)
        builder.add_node("a", lambda s: {"n": 1}).add_node("b", lambda s: {"n": 2})
        builder.add_edge(START, "a").add_edge("a", "a")
        builder.add_conditional_edges(START, lambda s: "b" if s["n"] else END)
    """)

    looped = app.command("run", "--input", '{"n": 0}', "--recursion-limit", 3)
    clashed = app.command("run", "--input", '{"n": 5}')

    assert (looped.status, clashed.status) == (1, 1)
    assert looped.json["error"].startswith("GraphRecursionError")
    assert clashed.json["error"].startswith("InvalidUpdateError")
    assert clashed.json["values"] == {"n": 5}


def test_prints_logs_and_tokens_come_by_node(make_app, warm):
    app = make_app("""
        import logging
        from langchain_core.language_models import FakeListChatModel

        def talk(state):
            print('{"kind": "result"}')
            print("unended", end="", file=sys.stderr)
            logging.getLogger("shop").warning("careful")
            os.system("echo from a program")
            model = FakeListChatModel(responses=["ok"])
            return {"log": [model.invoke("hi").content]}

        builder = chain(sub=chain(talk=talk).compile())
    """)
    events = []

    outcome = warm.start_thread(
        SqliteAddress(app.db),
        Where(),
        TO_THE_END,
        Job(RunOptions(input={}, tokens=True), events.append),
    )

    said = [event for event in events if isinstance(event, Output)]
    assert outcome.values == {"log": ["ok"]}
    assert [event.node for event in events if isinstance(event, Started)] == ["sub", "sub/talk"]
    assert [e.text for e in said if e.stream == "token"] == ["ok", "\n"]
    assert {event for event in said if event.stream != "token" and event.node} == {
        ("stdout", '{"kind": "result"}\n', "sub/talk"),
        ("stderr", "unended", "sub/talk"),
        ("log", "WARNING shop: careful\n", "sub/talk"),
    }
    unowned = [event for event in said if not event.node]  # A shell may write a line in parts.
    assert {event.stream for event in unowned} == {"stdout"}
    assert "".join(event.text for event in unowned) == f"from a program{os.linesep}"


def test_what_a_node_prints_stays_text_and_off_standard_output(make_app):
    app = make_app("builder = chain(loud=lambda s: print('\\x1b[2Jgone'))")

    outcome = app.command("run", "--input", "{}")

    assert outcome.json["status"] == "done"
    assert "gone" in outcome.stderr
    assert "\x1b" not in outcome.stderr


def test_a_failure_marks_the_users_frames(make_app, warm):
    app = make_app("""
        import json

        def parse(state):
            return json.loads("{")

        builder = chain(sub=chain(parse=parse).compile())
    """)
    events = []

    outcome = warm.start_thread(
        SqliteAddress(app.db), Where(), TO_THE_END, Job(RunOptions(input={}), events.append)
    )

    failure = outcome.failure
    assert [event for event in events if isinstance(event, Failure)] == [failure]
    assert (outcome.status, failure.type, failure.node) == ("error", "JSONDecodeError", "sub/parse")
    assert [frame.code for frame in failure.frames if frame.users] == ['return json.loads("{")']
    assert not failure.frames[-1].users


@pytest.mark.parametrize(
    ("death", "expected"),
    [
        ("os._exit(3)", "exited with 3"),
        ("os.kill(os.getpid(), 9)", "exited with 9" if os.name == "nt" else "Killed"),
        ("sys.exit(4)", "SystemExit: 4"),
        ("input()", "EOFError"),
    ],
)
def test_a_node_that_ends_its_process_is_a_failure(make_app, death, expected):
    app = make_app(f"builder = chain(a=logs('a'), b=lambda s: {{}} if flag('ok') else {death})")

    outcome = app.command("run", "--input", "{}", "--name", "t")

    assert (outcome.status, outcome.json["ran"], outcome.json["next"]) == (1, ["a"], ["b"])
    assert expected in outcome.json["error"]
    app.flag("ok")
    assert app.resume()["ran"] == ["b"]


def test_a_node_that_hangs_is_stopped_from_another_thread(make_app, warm):
    app = make_app("""
        def hang(state):
            print(os.getpid())
            time.sleep(600)

        builder = chain(a=logs("a"), hang=hang)
    """)
    pids, cancel = [], Cancel()

    def stop_when_it_hangs(event):
        if isinstance(event, Output):
            pids.append(int(event.text))
            threading.Thread(target=cancel.set).start()

    outcome = warm.start_thread(
        SqliteAddress(app.db),
        Where(),
        TO_THE_END,
        Job(RunOptions(input={}), stop_when_it_hangs, cancel=cancel),
    )

    assert (outcome.stopped, outcome.status, outcome.failure) == (True, "pending", None)
    assert (outcome.ran, outcome.values) == (["a"], {"log": ["a"]})
    assert is_gone(pids[0])


def test_a_run_ends_when_the_app_moves_its_thread_on(make_app, warm):
    app = make_app("builder = chain(a=logs('a'), b=logs('b'), c=logs('c'))")
    start(app, "--steps", 1)

    def meddle(event):
        if isinstance(event, StepStored):
            app.record({"log": ["the app's"]})

    outcome = warm.run(
        Attempt(Start(app.history(), in_place=True), TO_THE_END), Job(on_event=meddle)
    )

    assert "Another program" in outcome.failure.summary
    assert "the app's" in app.state("t").values["log"]


def test_the_plan_says_what_will_run_and_where(make_app, warm):
    app = make_app(NESTED)
    start(app)
    history = app.history()
    app.calls()

    plan = warm.plan(Attempt(Start(history, history.by_id[app.before("y")]), TO_THE_END), Job())

    assert (plan.next, app.calls()) == (("sub/y",), [])
    assert (plan.thread, plan.origin.thread) == ("t-fork-1", "t")
    assert plan.destination.label == str(app.db)


def test_a_stop_does_not_hide_a_failure_beside_it(make_app):
    app = make_app("""
        def broken(state):
            time.sleep(0.1)
            raise KeyError("k")

        builder = chain(sub=chain(x=logs("x"), y=logs("y")).compile())
        builder.add_node(broken).add_edge(START, "broken")
    """)

    assert start(app, "--until", "y")["error"] == "KeyError: 'k'"


def test_a_thread_that_moved_on_since_it_was_read_is_not_run_in_place(make_app, warm):
    app = make_app(NESTED)
    start(app, "--steps", 1)
    outdated = app.history()
    app.record(None)

    with pytest.raises(Refusal, match="Another program"):
        warm.run(Attempt(Start(outdated, in_place=True), TO_THE_END), Job())
    assert app.calls() == []
