"""A task can write and fail. Once the code is mended, a resume reaches what a clean run reaches."""

import sqlite3
from contextlib import closing

import pytest

durabilities = pytest.mark.parametrize("durability", ["async", "exit"])

ROUTER = """
    def route(state):
        return "b" if flag("mended") else {}["no way"]

    inner = StateGraph(Log).add_node("a", logs("a")).add_node("b", logs("b"))
    inner.add_node("side", logs("side")).add_edge(START, "side").add_edge(START, "a")
    inner.add_conditional_edges("a", route, ["b"])
"""
REDUCER = """
    class State(Log, total=False):
        prices: Annotated[dict, operator.or_]

    def boat(state):
        called("boat")
        return {"log": ["boat"], "prices": {"boat": 2} if flag("mended") else None}

    def rail(state):
        called("rail")
        return {"log": ["rail"], "prices": {"rail": 4}}

    inner = StateGraph(State).add_node(boat).add_node(rail)
    for name in ("x", "y", "end"):
        inner.add_node(name, logs(name))
    inner.add_edge(START, "x").add_edge(START, "y")
    inner.add_edge(["x", "y"], "boat").add_edge("x", "rail").add_edge(["boat", "rail"], "end")
"""
CONFLICT = """
    class State(Log, total=False):
        spent: Annotated[int, operator.add]

    def counts(name):
        def node(state):
            called(name)
            mended = flag("mended") and name == "b"
            return {"log": [name], "spent": 5} | ({} if mended else {"n": 1})

        return node

    inner = StateGraph(State).add_node("end", logs("end"), defer=True)
    for name in "ab":
        inner.add_node(name, counts(name)).add_edge(START, name).add_edge(name, "end")
"""
depths = pytest.mark.parametrize(
    "wrapping",
    ["builder = inner", "builder = chain(inner.state_schema, sub=inner.compile(), z=logs('z'))"],
    ids=["root", "subgraph"],
)


def failed_then_mended(make_app, source, wrapping, durability):
    app = make_app(f"{source}\n    {wrapping}")
    app.record({"log": ["in"]}, raises=Exception, durability=durability)
    app.flag("mended")
    return app, app.record({"log": ["in"]}, thread="clean")


@durabilities
@depths
@pytest.mark.parametrize(
    "source", [ROUTER, REDUCER, CONFLICT], ids=["router", "reducer", "conflict"]
)
@pytest.mark.parametrize(
    "how", [(), ("--in-place",), ("--at", "head")], ids=["fork", "in-place", "at"]
)
def test_a_mended_resume_reaches_what_a_clean_run_does(make_app, source, wrapping, durability, how):
    app, clean = failed_then_mended(make_app, source, wrapping, durability)
    assert app.history().status().name == "error"

    outcome = app.resume(*how)

    assert (outcome["status"], outcome["values"]) == ("done", clean)
    assert app.state(outcome["thread"]).values == clean


@durabilities
@pytest.mark.parametrize(
    "source", [ROUTER, REDUCER, CONFLICT], ids=["router", "reducer", "conflict"]
)
def test_an_unmended_resume_fails_again_and_can_still_be_mended(make_app, source, durability):
    app = make_app(f"{source}\n    builder = inner")
    app.record({"log": ["in"]}, raises=Exception, durability=durability)

    again = app.command("resume")
    fork = again.json["thread"]
    assert (again.status, app.history(fork).status().name) == (1, "error")

    app.flag("mended")
    assert app.resume(thread=fork)["values"] == app.record({"log": ["in"]}, thread="clean")


@durabilities
def test_only_the_task_whose_write_is_refused_runs_again(make_app, durability):
    app, _ = failed_then_mended(make_app, REDUCER, "builder = inner", durability)

    outcome = app.command("resume")

    assert app.calls() == ["boat", "end"]
    assert "The stored writes of boat cannot be applied" in outcome.stderr


@pytest.mark.parametrize("way", ["Send(name, {})", "name"])
def test_writes_that_a_reducer_took_before_it_raised_are_not_applied_twice(make_app, way):
    app = make_app(f"""
        class State(Log, total=False):
            spent: Annotated[int, operator.add]

        builder = StateGraph(State).add_node("a", lambda state: {{"spent": 5}})
        builder.add_node("b", lambda state: {{"spent": 2 if flag("mended") else None}})
        builder.add_conditional_edges(START, lambda state: [{way} for name in "ab"])
    """)
    app.record({"spent": 100}, raises=TypeError, durability="exit")
    fork = app.command("resume").json["thread"]
    app.flag("mended")

    assert app.resume()["values"]["spent"] == app.resume(thread=fork)["values"]["spent"] == 107


def test_an_edit_is_not_taken_for_a_half_applied_step(make_app):
    app, _ = failed_then_mended(make_app, REDUCER, "builder = inner", "sync")
    fork = app.command("fork", "--set", 'log=["boat", "rail"]').json["thread"]

    assert app.resume(thread=fork)["values"]["log"] == ["boat", "rail", "boat", "rail", "end"]


def test_with_the_reducer_mended_no_node_runs_again(make_app):
    app = make_app(f"{REDUCER}\n    builder = inner")
    app.record({}, raises=TypeError)
    mended = app.changed("operator.or_", "lambda old, new: old | (new or {})")

    assert mended.resume()["values"]["prices"] == {"rail": 4}
    assert mended.calls() == ["end"]


@pytest.mark.parametrize("where", [(), ("--at", "head")])
def test_a_plain_fork_of_a_half_applied_step_is_not_done(make_app, where):
    app, clean = failed_then_mended(make_app, CONFLICT, "builder = inner", "exit")

    fork = app.command("fork", *where).json["thread"]

    assert app.history(fork).status().name == "error"
    assert app.resume(thread=fork)["values"] == clean


def test_a_half_applied_step_that_cannot_be_taken_back_is_refused(make_app):
    source = CONFLICT.replace("int, operator.add", "int, lambda old, new: old * 3 + new")
    app, _ = failed_then_mended(make_app, source, "builder = inner", "exit")
    app = app.changed("old * 3", "old * 4")

    assert "cannot be taken out of spent" in app.refusal("resume")


GATHERED = """
    class Job(TypedDict):
        job: str

    async def wait(state):
        await asyncio.sleep(0.2 if state["job"] == "b" else 0)

    async def work(state):
        called(state["job"])

    worker = chain(Job, wait=wait, work=work).compile()

    async def fan_out(state):
        await asyncio.gather(*(worker.ainvoke({"job": job}) for job in "abc"))
        await worker.ainvoke({"job": "after"})

    builder = chain(fan_out=fan_out)
"""


def test_calls_beside_the_resumed_one_are_kept_and_later_ones_repeated(make_app):
    app = make_app(GATHERED)
    app.command("run", "--name", "t", "--input", "{}")
    app.calls()
    history = app.history()
    (at,) = (
        c
        for c in history.checkpoints
        if history.step(c).next == ["work"] and history.values(c)["job"] == "b"
    )

    assert app.resume("--at", at.id)["status"] == "done"
    assert app.calls() == ["b", "after"]


def test_a_value_that_pruning_made_unknown_is_refused_until_it_is_set(make_app):
    app = make_app("""
        from langgraph.channels import DeltaChannel

        class State(TypedDict):
            log: Annotated[list, DeltaChannel(lambda held, writes: sum(writes, held))]

        builder = chain(State, **{name: logs(name) for name in "abcd"})
    """)
    app.record({"log": []}, interrupt_before=["d"])
    kept = "SELECT checkpoint_id FROM checkpoints ORDER BY 1 DESC LIMIT 2"
    with closing(sqlite3.connect(app.db)) as db, db:
        for table in ("writes", "checkpoints"):
            db.execute(f"DELETE FROM {table} WHERE checkpoint_id NOT IN ({kept})")

    assert "The value of log is not known here" in app.refusal("resume")
    assert "The value of log is not known here" in app.refusal("verify", "--node", "c")
    assert app.resume("--set", 'log=["x"]')["values"]["log"] == ["x", "d"]
