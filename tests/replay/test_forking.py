"""Which rows a fork takes, and what running it repeats."""

import json
import sqlite3
import time
from contextlib import closing

import pytest
from langgraph.checkpoint.base import id as checkpoint_ids
from langgraph.types import Command

THREE = "builder = chain(a=logs('a'), b=logs('b'), c=logs('c'))"

FLAKY_SIBLING = """
    def flaky(state):
        called("flaky")
        if not flag("mended"):
            time.sleep(0.05)
            raise TimeoutError("no answer")
        return {"log": ["flaky"]}

    builder = StateGraph(Log)
    builder.add_node("steady", logs("steady")).add_node(flaky).add_node("end", logs("end"))
    builder.add_edge(START, "steady").add_edge(START, "flaky").add_edge(["steady", "flaky"], "end")
"""

DELTA = """
    from langgraph.channels.delta import DeltaChannel

    class State(TypedDict):
        total: Annotated[int, DeltaChannel(lambda t, w: t + sum(w), int, snapshot_frequency=4)]
        n: int

    builder = chain(State, add=lambda state: {"total": state["n"], "n": state["n"] + 1})
    builder.add_conditional_edges("add", lambda state: END if state["n"] > 10 else "add")
"""


def test_the_app_still_continues_from_its_own_head(make_app, rows):
    app = make_app(THREE)
    app.record({"log": []})
    before = rows(app.db, "t")

    result = app.resume("--at", "1", "--set", "log[0]=x")

    assert (result["thread"], result["status"]) == ("t-fork-1", "done")
    assert (result["ran"], result["values"]) == (["b", "c"], {"log": ["x", "b", "c"]})
    assert app.state("t").values == {"log": ["a", "b", "c"]}
    assert rows(app.db, "t") == before


def test_the_graph_makes_a_value_exact_that_only_its_reducer_can_tell(make_app, inspector):
    app = make_app(DELTA)
    total = app.record({"n": 1})["total"]

    bare = inspector("show", app.db, "t", "--json").json
    exact = app.command("show").json

    assert (list(bare["values"]["total"]), bare["rebuilt"]) == (["$unknown"], ["total"])
    assert (exact["values"]["total"], exact["rebuilt"]) == (total, [])


def test_a_retry_keeps_finished_siblings_and_at_repeats_them(make_app):
    app = make_app(FLAKY_SIBLING)
    app.record({"log": []}, raises=TimeoutError)
    app.flag("mended")

    assert app.resume()["ran"] == app.calls() == ["flaky", "end"]
    assert app.resume("--at", "head")["values"] == {"log": ["flaky", "steady", "end"]}
    assert sorted(app.calls()) == ["end", "flaky", "steady"]


def test_a_fork_is_continued_in_place_unless_it_is_edited(make_app):
    app = make_app(THREE)
    app.record({"log": []})
    fork = app.command("fork", "--at", "0", "--name", "mine").json
    origin = {"thread": "t", "checkpoint": app.before("a")}
    assert (fork["thread"], fork["forked_from"], fork["next"]) == ("mine", origin, ["a"])

    assert app.resume("--steps", "1", thread="mine")["thread"] == "mine"
    edited = app.resume("--set", "n=1", thread="mine")

    assert (edited["thread"], edited["ran"]) == ("mine-fork-1", ["b", "c"])
    assert app.state("mine").next == ("b",)
    assert [c.id for c in app.history("mine-fork-1").branch()][:2] == [
        c.id for c in app.history().branch()
    ][:2]


def test_in_place_continues_the_recorded_thread(make_app):
    app = make_app(FLAKY_SIBLING)
    app.record({"log": []}, raises=TimeoutError)
    app.flag("mended")

    assert app.resume("--in-place", "--set", "n=7")["thread"] == "t"
    assert app.state("t").values == {"log": ["flaky", "steady", "end"], "n": 7}
    assert app.history().origin is None


def test_a_fork_copies_one_state_and_into_copies_the_past(make_app, rows, tmp_path):
    app = make_app(THREE)
    app.record({"log": []})

    app.command("fork", "--at", "2")
    app.command("fork", "--at", "2", "--into", tmp_path / "other.db")

    assert len(rows(app.db, "t-fork-1")[0]) == 1
    assert len(rows(tmp_path / "other.db", "t-fork-1")[0]) == 4


def test_a_delta_channel_is_copied_back_to_its_snapshot(make_app, rows):
    app = make_app(DELTA)
    app.record({"n": 1})

    for step in range(11):
        result = app.resume("--at", step)
        assert result["values"]["total"] == app.state(result["thread"]).values["total"] == 55
    fork = app.command("fork", "--at", 9).json["thread"]
    assert len(rows(app.db, fork)[0]) == 2


def test_a_delta_channel_can_be_set_and_unset(make_app):
    app = make_app(DELTA)
    app.record({"n": 1})

    assert app.resume("--at", 9, "--set", "total=1000")["values"]["total"] == 1010
    assert app.state(app.resume("--at", 9, "--unset", "total")["thread"]).values["total"] == 10


def test_inside_a_subgraph_its_earlier_calls_are_kept_and_later_ones_run(make_app):
    app = make_app("""
        inner = chain(x1=logs("x1"), y1=lambda s: {"log": [f"n={s['n']}"]}).compile()

        def thrice(state):
            return {"log": [inner.invoke({"n": n})["log"][-1] for n in (1, 2, 3)]}

        builder = chain(thrice=thrice)
    """)
    app.record({"log": []})

    result = app.resume("--at", app.before("y1", visit=1), "--set", "n=20")

    assert result["values"] == {"log": ["n=1", "n=20", "n=3"]}
    assert app.calls() == ["x1"]


def test_a_subgraph_that_keeps_its_state_is_not_skipped_on_its_second_visit(make_app):
    app = make_app("""
        class Own(TypedDict):
            n: int
            seen: Annotated[list, operator.add]

        def count(state):
            return {"seen": [state["n"]], "n": state["n"] + 1 + len(state["seen"])}

        builder = chain(sub=chain(Own, count=count).compile(checkpointer=True))
        builder.add_conditional_edges("sub", lambda state: END if state["n"] > 5 else "sub")
    """)
    expected = app.record({"n": 0})

    for checkpoint in app.history().checkpoints:
        assert app.resume("--at", checkpoint.id)["values"] == expected == {"log": [], "n": 6}
    assert app.resume("--at", app.before("sub", visit=1), "--steps", 1)["values"]["n"] == 3
    assert app.command("verify", "--all").status == 0


def test_a_subgraph_without_a_checkpointer_runs(make_app):
    app = make_app("builder = chain(sub=chain(a=logs('a')).compile(checkpointer=False))")
    app.record({"log": []}, durability="async")

    assert app.resume("--at", 0)["values"] == {"log": ["a"]}


def test_a_recording_from_a_clock_that_ran_ahead(make_app, monkeypatch):
    app = make_app(THREE)
    tomorrow = time.time_ns() + 86_400 * 10**9
    with monkeypatch.context() as patch:
        patch.setattr(time, "time_ns", lambda: tomorrow)
        patch.setattr(checkpoint_ids, "_last_v6_timestamp", None)
        app.record({"log": []})

    fork = app.resume("--at", 0, "--steps", 1)["thread"]

    assert app.resume(thread=fork)["ran"] == ["b", "c"]
    assert app.state(fork).values == {"log": ["a", "b", "c"]}


@pytest.mark.parametrize("defer", [False, True])
def test_a_join_that_was_stored_with_a_later_arrival_is_repaired(make_app, defer):
    app = make_app(f"""
        builder = chain(a=logs("a"), b=logs("b"))
        builder.add_node("quick", logs("quick")).add_node("join", logs("join"), defer={defer})
        builder.add_edge(START, "quick").add_edge(["b", "quick"], "join")
    """)
    expected = app.record({"log": []})
    with app.graph() as graph:
        at = {"configurable": {"thread_id": "t", "checkpoint_id": app.before("b")}}
        saved = graph.checkpointer.get_tuple(at)
        arrived = saved.checkpoint["channel_values"]["join:b+quick:join"]
        (arrived[0] if defer else arrived).add("b")
        graph.checkpointer.put(saved.parent_config, saved.checkpoint, saved.metadata, {})

    assert app.resume("--at", 1)["values"] == expected == {"log": ["a", "quick", "b", "join"]}


def test_a_node_that_mutates_its_input_does_not_leak_into_our_checkpoints(make_app):
    app = make_app("""
        class State(TypedDict):
            seen: list

        def grow(state):
            state["seen"].append(0)
            return {"seen": state["seen"]}

        builder = chain(State, grow=grow)
        builder.add_conditional_edges("grow", lambda s: END if len(s["seen"]) > 29 else "grow")
    """)
    thread = app.command("run", "--input", '{"seen": []}').json["thread"]

    history = app.history(thread)
    assert [len(history.values(c)["seen"]) for c in history.branch()[1:]] == list(range(31))


def test_a_recording_that_kept_only_its_last_checkpoint(make_app):
    app = make_app("builder = chain(a=logs('a'), ask=lambda s: {'log': [interrupt('?')]})")
    app.record({"log": []}, durability="exit")

    assert app.resume("--answer", "yes")["values"] == {"log": ["a", "yes"]}


def test_an_update_sent_with_a_command_is_kept_and_can_be_edited(make_app):
    app = make_app("builder = chain(ask=lambda s: {'log': [interrupt('?'), s['n']]})")
    app.record({"n": 1}, Command(resume="old", update={"n": 2}))

    assert app.resume("--at", 0, "--answer", "a")["values"]["log"] == ["a", 2]
    assert app.resume("--at", 0, "--answer", "a", "--set", "n=3")["values"]["log"] == ["a", 3]


def test_the_functional_api_keeps_its_finished_calls(make_app):
    app = make_app("""
        from langgraph.func import entrypoint, task

        @task
        def double(n):
            called("double")
            return n * 2

        @entrypoint()
        def flow(n):
            return [double(n).result(), interrupt("sure?")]

        graph = flow
    """)
    app.record(4)

    result = app.resume("--answer", "yes")

    assert (result["status"], result["ran"]) == ("done", ["flow"])
    assert (result["values"], app.calls()) == ({"__end__": [8, "yes"]}, [])
    assert [
        row["result"] for row in app.command("verify", "--all", thread=result["thread"]).json
    ] == ["same"]
    assert app.command("run", "--input", "5").json["status"] == "interrupted"


def test_the_schema_of_an_older_file_is_left_as_it_is(make_app):
    app = make_app(THREE)
    app.record({"log": []})
    connection = sqlite3.connect(app.db, isolation_level=None)
    connection.execute("ALTER TABLE writes DROP COLUMN task_path")
    connection.execute("PRAGMA journal_mode=DELETE")
    schema = connection.execute("SELECT * FROM sqlite_master").fetchall()

    assert app.resume("--at", 1)["ran"] == ["b", "c"]
    assert connection.execute("SELECT * FROM sqlite_master").fetchall() == schema
    assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_a_name_stays_text(make_app):
    app = make_app(THREE)
    app.record({"log": []})
    name = "'); DROP TABLE writes; -- 서울 %s"

    assert app.resume("--at", 1, "--name", name)["thread"] == name
    assert app.state(name).values == {"log": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["--name", "t"], "already has a thread 't'"),
        (["--name", " "], "cannot name a thread"),
        (["--at", "99"], "no checkpoint '99'"),
        (["--into", "/no/such/folder/x.db"], "no folder"),
        (["--into", __file__], "not a SQLite database"),
        (["--into", "postgresql://127.0.0.1/x"], "Allow it: --write"),
        (["--in-place", "--at", "1"], "own head"),
        (["--until", "bb"], "Did you mean 'b'"),
        (["--reuse", "d"], "no recorded task"),
        (["--config", "thread_id=x"], "cannot be set"),
        (["--config", "x"], "KEY=VALUE"),
        (["--input", "@nowhere.json"], "cannot be read"),
        (["--input", "hello"], "is a JSON object"),
        (["--input", '{"logs": []}'], "Did you mean 'log'"),
        (["--input", '{"n": "many"}'], "valid integer"),
        (["--input", "null"], "null"),
        (["--input", "{}", "--answer", "1"], "only one"),
    ],
)
def test_bad_arguments_store_nothing(make_app, words, expected):
    app = make_app(THREE)
    app.record({"log": []})

    assert expected in app.refusal("resume", *words)


@pytest.mark.parametrize(
    ("case", "expected"),
    [("py-0.2.20", "0.4 or older"), ("py-0.4.10", "0.4 or older")],
)
@pytest.mark.parametrize("command", ["fork", "resume"])
def test_what_cannot_be_run_is_refused(corpus, case, expected, command, inspector):
    db = corpus(case)
    threads = inspector("threads", db, "--json").json

    outcome = inspector(command, db, threads[0]["thread"])

    assert outcome.status == 2
    assert expected in outcome.stderr
    assert inspector("threads", db, "--json").json == threads


def test_a_fork_whose_origin_is_gone_does_not_guess_what_ran(demo_db, inspector):
    inspector("fork", demo_db, "slug-1", "--name", "orphan")
    with closing(sqlite3.connect(demo_db)) as db, db:
        db.execute("DELETE FROM checkpoints WHERE thread_id = 'slug-1'")

    [row] = inspector("history", demo_db, "orphan", "--json").json

    assert (row["ran"], row["changed"]) == ([], [])
    assert row["problem"] == "its parent is not in the database"


def test_a_missing_env_file_and_a_foreign_node_are_noticed(make_app, tmp_path, inspector_process):
    app = make_app(THREE + "\nother = chain(far=logs('far')).compile()")
    app.record({"log": []})
    settings = {"graphs": {"app": app.target}, "env": "nope.env"}
    (tmp_path / "langgraph.json").write_text(json.dumps(settings))

    outcome = inspector_process("resume", app.db, "t", "--at", 0, "--until", "far", cwd=tmp_path)

    assert "nope.env as its env, which is not there" in outcome.stderr
    assert "far belongs to another graph" in outcome.stderr
