"""A graph gets what its app or `langgraph dev` would give it."""

import json
import sqlite3
from contextlib import closing
from textwrap import dedent

import pytest
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from inspector.history import History
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    LocalRunner,
    Notice,
    OneTask,
    Output,
    RunOptions,
    Start,
    Where,
    recorded_tasks,
)
from inspector.storage import SqliteAddress
from tests.replay.conftest import PRELUDE

SERVED = """
    from src.statistics import one
    from langgraph.config import get_store

    def says(*words):
        return chain(say=lambda state: {"log": list(words)})

    def lone(whatever=None):
        names = whatever["configurable"]
        return says(names["model"], names["thread_id"], whatever["metadata"]["graph_id"], one())

    def both(runtime: "ServerRuntime", settings):
        get_store().put(("made",), "by", {"model": settings["configurable"].get("model")})
        context = runtime.execution_runtime and runtime.execution_runtime.context
        called(runtime.access_context)
        return says(context, runtime.store.get(("made",), "by").value["model"])

    def embed(texts):
        return [[float("tea" in text), float("tea" not in text)] for text in texts]

    def search(state, store):
        return {"log": [item.key for item in store.search(("likes",), query="tea", limit=1)]}

    class Unpackable:
        size = 3

    searching = chain(search=search)
    pickling = chain(a=lambda s: {"n": Unpackable()}, b=lambda s: {"n": s["n"].size})
"""


def write_project(folder, source, **settings):
    files = {
        "src/graphs.py": PRELUDE + dedent(source),
        "src/statistics.py": "import statistics\ndef one(): return statistics.mean([0, 2])",
        "langgraph.json": json.dumps({"dependencies": ["."], **settings}),
    }
    (folder / "src").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)


def remember(db, items):
    with closing(sqlite3.connect(db, isolation_level=None)) as connection:
        store = SqliteStore(connection)
        store.setup()
        for namespace, key, value in items:
            store.put(namespace, key, value)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    write_project(
        folder,
        SERVED,
        graphs={n: f"./src/graphs.py:{n}" for n in ("lone", "both", "searching", "pickling")},
        store={"index": {"dims": 2, "embed": "./src/graphs.py:embed"}},
        checkpointer={"serde": {"pickle_fallback": True}},
    )
    with LocalRunner(folder=folder) as runner:
        yield runner


def served(server, graph, db, **options):
    server.graph = graph
    job = Job(RunOptions(input={}, **options))
    outcome = server.start_thread(SqliteAddress(db), Where(name=graph), TO_THE_END, job)
    assert outcome.failure is None
    return outcome.values


def test_a_lone_parameter_gets_the_config_and_src_shadows_no_library(server, tmp_path):
    values = served(server, "lone", tmp_path / "state.db", config={"model": "big"})

    assert values == {"log": ["big", "lone", "lone", 1]}
    with SqliteAddress(tmp_path / "state.db").open() as db:
        assert list(server.describe(History(db, "lone"), Job()).shape.nodes) == ["say"]


def test_a_server_runtime_has_the_store_the_context_and_the_purpose(server, tmp_path):
    values = served(server, "both", tmp_path / "state.db", config={"model": "big"}, context="ctx")
    server.describe(SqliteAddress(tmp_path / "state.db"), Job())

    assert values == {"log": ["ctx", "big"]}
    calls = (server.folder / "src/graphs.calls").read_text().split()
    assert calls == ["threads.create_run", "assistants.read"]


def test_the_stores_index_ranks_the_databases_items(server, tmp_path):
    likes = [(("likes",), key, {"text": key}) for key in ("coffee", "tea", "water")]
    remember(tmp_path / "state.db", likes)

    assert served(server, "searching", tmp_path / "state.db") == {"log": ["tea"]}


def test_the_configured_serializer_is_used(server, tmp_path):
    assert served(server, "pickling", tmp_path / "state.db")["n"] == 3


def test_a_store_of_the_projects_own(tmp_path):
    source = """
        import contextlib
        from langgraph.store.memory import InMemoryStore

        @contextlib.asynccontextmanager
        async def open_store():
            store = InMemoryStore()
            store.put(("a",), "k", {"v": "own"})
            yield store

        graph = chain(a=lambda s, store: {"log": [store.get(("a",), "k").value["v"]]}).compile()
    """
    own = {"path": "./src/graphs.py:open_store"}
    write_project(tmp_path, source, graphs={"g": "./src/graphs.py:graph"}, store=own)

    with LocalRunner(folder=tmp_path) as runner:
        assert served(runner, "g", tmp_path / "state.db") == {"log": ["own"]}


def test_an_apps_factory_keeps_its_own_defaults(make_app):
    app = make_app("graph = lambda model=None: chain(a=lambda s: {'log': [model or 'default']})")

    assert app.command("run", "--input", "{}").json["values"] == {"log": ["default"]}


USING_A_STORE = """
    def use(state, store):
        before = store.get(("users", "ann"), "visits").value["n"]
        store.put(("users", "ann"), "visits", {"n": before + 1})
        store.delete(("users", "bo"), "visits")
        store.put(("notes",), "new", {"n": 1})
        found = [
            before,
            store.get(("users", "bo"), "visits"),
            sorted((i.key, i.value["n"]) for i in store.search(("users",), limit=50)),
            [i.key for i in store.search((), filter={"n": {"$gt": 5}})],
            store.list_namespaces(),
            store.list_namespaces(prefix=("users",), max_depth=1),
        ]
        return {"log": [repr(each) for each in found]}

    builder = chain(inner=chain(use=use).compile())
"""


@pytest.mark.parametrize("old", [False, True], ids=["newest", "1.0"])
def test_a_graph_without_a_store_gets_a_copy_of_the_databases(make_app, request, old):
    app = make_app(USING_A_STORE)
    app.python = request.getfixturevalue("old_python") if old else None
    items = [
        (("users", "ann"), "visits", {"n": 1}),
        (("users", "ann", "cart"), "mug", {"n": 9}),
        (("users", "bo"), "visits", {"n": 4}),
        (("users2",), "visits", {"n": 2}),
    ]
    remember(app.db, items)
    oracle = InMemoryStore()
    for item in items:
        oracle.put(*item)
    with app.graph() as graph:
        expected = graph.builder.compile(store=oracle).invoke({})["log"]

    first, second = (app.command("run", "--input", "{}") for _ in range(2))

    assert first.json["values"]["log"][:4] == second.json["values"]["log"][:4] == expected[:4]
    assert first.json["values"]["log"][4:] == [
        "[('notes',), ('users', 'ann'), ('users', 'ann', 'cart'), ('users2',)]",
        "[('users',)]",
    ]
    assert "a copy of the database's store" in first.stderr
    with closing(sqlite3.connect(app.db)) as connection:
        assert connection.execute("SELECT count(*) FROM store").fetchone() == (4,)


def test_where_the_database_has_no_store_it_is_empty(make_app):
    app = make_app("builder = chain(recall=lambda state, store: {'log': store.search(('a',))})")

    outcome = app.command("run", "--input", "{}")

    assert outcome.json["status"] == "done"
    assert "an empty store" in outcome.stderr


def test_a_run_that_goes_on_keeps_what_it_put_in_the_store(make_app, warm):
    app = make_app("""
        builder = chain(
            put=lambda state, store: store.put(("a",), "k", {"n": 1}),
            get=lambda state, store: store.get(("a",), "k").value,
        )
    """)
    app.command("run", "--input", "{}", "--name", "t", "--steps", 1)

    assert (
        warm.run(Attempt(Start(app.history(), in_place=True), TO_THE_END), Job()).values["n"] == 1
    )


def test_a_context_that_the_source_kept_is_used(make_app, warm):
    app = make_app("""
        @dataclass
        class Context:
            shop: str

        def who(state, config, runtime):
            return {"log": [runtime.context.shop, config["configurable"]["tags"]]}

        builder = StateGraph(Log, context_schema=Context).add_node(who).add_edge(START, "who")
    """)
    app.record({}, interrupt_before=["who"])
    kept = {"run": {"context": {"shop": "north", "gone": 1}, "config": {"tags": ["a"]}}}
    with closing(sqlite3.connect(app.db)) as connection, connection:
        marked = "json_set(CAST(metadata AS TEXT), '$.inspector', json(?))"
        connection.execute(
            f"UPDATE checkpoints SET metadata = CAST({marked} AS BLOB)", [json.dumps(kept)]
        )
    events = []

    outcome = warm.run(Attempt(Start(app.history()), TO_THE_END), Job(on_event=events.append))

    assert outcome.values["log"] == ["north", ["a"]]
    assert not [e for e in events if isinstance(e, Notice) and "context" in e.text]


def test_the_cache_of_a_subgraph_is_off_though_a_function_calls_it(make_app):
    app = make_app("""
        from langgraph.cache.memory import InMemoryCache
        from langgraph.types import CachePolicy

        cached = StateGraph(Log).add_node("x", logs("x"), cache_policy=CachePolicy())
        inner = cached.add_edge(START, "x").compile(cache=InMemoryCache())
        from concurrent.futures import ThreadPoolExecutor

        pooled = lambda state: ThreadPoolExecutor().submit(inner.invoke, {}).result()
        builder = chain(a=chain(b=lambda state: inner.invoke({})).compile(), c=pooled)
    """)

    for _ in range(2):
        app.command("run", "--input", "{}")

    assert app.calls() == ["x"] * 4


def test_generic_nested_and_local_classes_come_back(make_app):
    app = make_app("""
        from typing import Generic, TypeVar

        T = TypeVar("T")

        class Page(BaseModel, Generic[T]):
            items: list[T]

        class Shop:
            class Item(BaseModel):
                n: int

        class Cost(BaseModel):
            n: int

        def build():
            @dataclass
            class Local:
                n: int

            def make(state):
                page = Page[list[Cost]](items=[[Cost(n=1)]])
                return {"log": [page, Page[int](items=[2]), Shop.Item(n=3), Local(4)]}

            def add(state):
                pages, page, item, local = state["log"]
                return {"n": pages.items[0][0].n + page.items[0] + item.n + local.n}

            return chain(make=make, add=add)

        builder = build()
    """)
    app.record({}, interrupt_before=["add"])

    assert app.resume()["values"]["n"] == 10


def test_an_untracked_value_is_named_once_it_has_been_written(make_app):
    app = make_app("""
        from langgraph.channels import UntrackedValue

        class State(TypedDict, total=False):
            client: Annotated[int, UntrackedValue]
            n: int

        builder = chain(State, a=lambda s: {"client": 2}, b=lambda s: {"n": s.get("client", 0)})
    """)
    app.record({"n": 0})

    assert "starts without client" in app.command("resume", "--at", 1).stderr
    assert "starts without client" in app.command("verify", "--node", "b").stderr
    assert "untracked" not in app.command("resume", "--at", 0).stderr


@pytest.mark.parametrize("old", [False, True], ids=["newest", "1.0"])
def test_a_key_outside_the_schema_is_reported_but_not_a_subgraphs_own(make_app, request, old):
    app = make_app("""
        class Wide(Log):
            private: int

        def wide():
            return chain(Wide, deep=lambda s: {"private": 1, "privat": 2}).compile()

        inner = wide()
        builder = chain(
            sub=inner,
            calls=lambda state: inner.invoke(state),
            builds=lambda state: wide().invoke(state),
            weigh=lambda state: Command(update={"n": 1, "verdict": "heavy"}),
        )
    """)
    app.python = request.getfixturevalue("old_python") if old else None
    app.command("run", "--input", "{}", "--name", "t")

    said = app.command("resume", "--at", 0).stderr

    assert "weigh returned 'verdict'" in said
    assert "sub/deep returned 'privat'" in said
    assert "returned 'private'" not in said
    assert "'verdict'" in app.command("verify", "--node", "weigh").stderr


def test_the_debugger_stops_in_a_graph_that_is_installed(tmp_path, monkeypatch):
    package = tmp_path / "site-packages/shop"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text(PRELUDE + "def pay(state):\n    return {'n': 1}\n")
    (package / "graph.py").write_text("from shop import chain, pay\ngraph = chain(pay=pay)")
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    address, events = SqliteAddress(tmp_path / "state.db"), []

    with LocalRunner("shop.graph:graph", folder=tmp_path) as runner:
        thread = runner.start_thread(address, Where(), TO_THE_END, Job(RunOptions(input={}))).thread
        with address.open() as db:
            (task,) = recorded_tasks(History(db, thread))
            runner.run(OneTask(task, prompt=lambda _: "c").attempt(), Job(on_event=events.append))

    assert any("pay()" in event.text for event in events if isinstance(event, Output))
