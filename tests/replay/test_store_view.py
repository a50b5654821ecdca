"""A view of a store answers as the store itself would, and leaves it as it was."""

import random
import sqlite3
from contextlib import closing

import pytest
from langgraph.store.base import GetOp, ListNamespacesOp, PutOp, SearchOp
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from inspector.worker.seal.views import StoreView

NAMESPACES = [("a",), ("a", "b"), ("c",)]


def embed(texts):
    return [[random.Random(f"{text}{n}").random() for n in range(4)] for text in texts]


def random_put(dice):
    value = {"n": dice.randrange(2), "text": str(dice.random())}
    return PutOp(dice.choice(NAMESPACES), dice.choice("wxyz"), dice.choice([value, value, None]))


def random_op(dice):
    namespace = dice.choice(NAMESPACES)
    wanted = dice.choice([None, {"n": 1}])
    return dice.choice(
        [
            random_put(dice),
            GetOp(namespace, dice.choice("wxyz")),
            SearchOp(namespace, wanted, limit=100),
            SearchOp(namespace, wanted, limit=2, offset=dice.randrange(2), query="tea"),
        ]
    )


def plain(op, result):
    if not isinstance(op, SearchOp):
        return result and result.value
    found = [(item.namespace, item.key, item.value["text"]) for item in result]
    return found if op.query else sorted(found)


@pytest.fixture(params=["memory", "sqlite"])
def new_store(request):
    index, connections = {"dims": 4, "embed": embed, "fields": ["text"]}, []

    def make():
        if request.param == "memory":
            return InMemoryStore(index=index)
        connections.append(sqlite3.connect(":memory:", isolation_level=None))
        store = SqliteStore(connections[-1])
        store.setup()
        return store

    yield make
    for connection in connections:
        connection.close()


@pytest.mark.parametrize("seed", range(5))
def test_the_store_itself_is_the_oracle(new_store, seed):
    dice, real, oracle = random.Random(seed), new_store(), new_store()
    for put in [random_put(dice) for _ in range(15)]:
        real.batch([put])
        oracle.batch([put])
    everything = SearchOp((), limit=100)
    before, view = plain(everything, real.batch([everything])[0]), StoreView(real)

    for op in [random_op(dice) for _ in range(60)]:
        if getattr(op, "query", None) and not real.index_config:
            continue
        [seen] = view.batch(type(real).batch, real, [op])
        assert plain(op, seen) == plain(op, oracle.batch([op])[0]), op

    [listed] = view.batch(type(real).batch, real, [ListNamespacesOp()])
    assert {item.namespace for item in oracle.batch([everything])[0]} <= set(listed)
    assert plain(everything, real.batch([everything])[0]) == before


MEMORY = """
import sqlite3
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

def connect():
    return sqlite3.connect(FILE, check_same_thread=False, isolation_level=None)

store = SqliteStore(connect())
store.setup()
expert = chain(says=logs("says")).compile(SqliteSaver(connect()))
OWN = {"configurable": {"thread_id": "expert"}}

def remembers(state, runtime):
    count = len(runtime.store.search(("notes",)))
    store.put(("notes",), str(count), {})
    return {"n": len(runtime.store.search(("notes",))), "log": expert.invoke({}, OWN)["log"]}

graph = chain(remembers=remembers).compile(store=store)
"""


def test_an_async_store_and_saver_that_a_factory_opens_are_viewed_too(make_app, tmp_path):
    file = tmp_path / "memory.db"
    app = make_app(f"""
        from contextlib import asynccontextmanager
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
        from langgraph.store.sqlite.aio import AsyncSqliteStore

        @asynccontextmanager
        async def factory(config):
            async with (
                AsyncSqliteSaver.from_conn_string({str(file)!r}) as saver,
                AsyncSqliteStore.from_conn_string({str(file)!r}) as store,
            ):
                expert = chain(says=logs("says")).compile(saver)

                async def remembers(state):
                    await store.aput(("notes",), str(len(await store.asearch(("notes",)))), {{}})
                    said = await expert.ainvoke({{}}, {{"configurable": {{"thread_id": "own"}}}})
                    return {{"n": len(await store.asearch(("notes",))), "log": said["log"]}}

                yield chain(remembers=remembers).compile()
    """)
    app.attribute = "factory"
    assert app.command("run", "--input", "{}", "--name", "t").json["values"]["n"] == 1

    trials = app.command("verify", "--all", "--repeat", "2", "--expect", "n == len(log) == 2")

    assert (trials.status, [trial["error"] for trial in trials.json]) == (0, [None, None])


def test_only_a_run_in_place_writes_to_the_store_and_to_other_threads(make_app, tmp_path):
    file = tmp_path / "memory.db"
    app = make_app(f"FILE = {str(file)!r}\n{MEMORY}")
    app.record({})

    def stored():
        with closing(sqlite3.connect(file)) as db:
            return [db.execute(f"select * from {t}").fetchall() for t in ("store", "checkpoints")]

    before = stored()
    trials = app.command("verify", "--all", "--repeat", "3", "--allow", "all", "--expect", "n == 2")
    resumed = app.command("resume", "--at", "0")
    fork = resumed.json

    assert trials.status == 0
    assert resumed.stderr.count("is kept only in memory") == 2
    assert (fork["values"], stored()) == ({"n": 2, "log": ["says", "says"]}, before)
    assert app.resume("--input", "{}", thread=fork["thread"])["values"]["n"] == 3
    assert app.resume("--input", "{}", "--in-place")["values"]["n"] == 2
    assert [len(now) > len(then) for now, then in zip(stored(), before, strict=True)] == [True] * 2
