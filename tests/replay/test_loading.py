"""Finding the graph and its interpreter, and loading it whatever form it has."""

import json
import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from inspector.errors import Refusal
from inspector.replay import (
    TO_THE_END,
    Attempt,
    Job,
    LoadFailure,
    LocalRunner,
    NoGraph,
    RunOptions,
    Start,
    Steps,
    Where,
)
from inspector.storage import SqliteAddress

BUILDER = "builder = chain(a=logs('a'), b=logs('b'))\n"


def run(app, *words):
    return app.command("run", "--input", '{"log": []}', *words)


@pytest.mark.parametrize(
    "source",
    [
        "graph = builder",
        "graph = builder.compile()",
        "graph = builder.compile(checkpointer=False)",
        "graph = builder.compile(checkpointer=True)",
        "from langgraph.checkpoint.sqlite import SqliteSaver\n"
        "with SqliteSaver.from_conn_string(':memory:') as saver:\n"
        "    closed = builder.compile(saver)\n"
        "graph = closed",
        "graph = lambda: builder",
        "graph = lambda checkpointer: builder.compile(checkpointer)",
        "graph = lambda config: config['configurable']['which'] == 'x' and builder.compile()",
        "async def make():\n    return builder.compile()\ngraph = make",
        "import contextlib\n@contextlib.asynccontextmanager\n"
        "async def make():\n    yield builder.compile()\ngraph = make",
        "import contextlib\n@contextlib.contextmanager\n"
        "def make():\n    yield builder.compile()\ngraph = make",
    ],
)
def test_each_form_of_a_graph(make_app, source):
    app = make_app(BUILDER + source)

    assert run(app, "--config", "which=x").json["values"] == {"log": ["a", "b"]}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("graph = 3", "no graph"),
        ("graph = lambda model, tools: builder", "needs the argument 'model'"),
        ("graph = (", "SyntaxError"),
        ("graph = os.environ['NO_SUCH_KEY']", "KeyError"),
        ("import no_such_module\ngraph = 1", "--python"),
        ("graph = sys.exit(1)", "SystemExit"),
        ("graph = os._exit(9)", "exited with 9"),
    ],
)
def test_a_graph_that_does_not_load_creates_nothing(make_app, source, expected):
    assert expected in make_app(BUILDER + source).refusal("run", "--input", "{}")


def test_the_graphs_store_and_bound_config_stay_and_its_cache_is_off(make_app):
    app = make_app("""
        from langgraph.cache.memory import InMemoryCache
        from langgraph.store.memory import InMemoryStore
        from langgraph.types import CachePolicy

        def recall(state, config, store):
            called("recall")
            return {"log": [store.get(("a",), "k").value["v"], config["configurable"]["bound"]]}

        store = InMemoryStore()
        store.put(("a",), "k", {"v": "kept"})
        builder = StateGraph(Log).add_node(recall, cache_policy=CachePolicy())
        compiled = builder.add_edge(START, "recall").compile(store=store, cache=InMemoryCache())
        graph = compiled.with_config(configurable={"bound": "too"})
    """)

    assert run(app).json["values"] == run(app).json["values"] == {"log": ["kept", "too"]}
    assert app.calls() == ["recall", "recall"]


def test_an_async_node_that_only_a_run_reveals(make_app):
    app = make_app("""
        from langchain_core.runnables import RunnableLambda

        async def slow(state):
            return {"log": ["slow"]}

        builder = chain(a=logs("a"), b=RunnableLambda(lambda s: s) | RunnableLambda(slow))
    """)

    outcome = run(app)

    assert (outcome.json["ran"], outcome.json["values"]) == (["a", "b"], {"log": ["a", "slow"]})
    assert app.calls() == ["a"]


def test_recorded_config_is_restored_and_context_is_asked_for(make_app):
    app = make_app("""
        from langgraph.runtime import Runtime

        @dataclass
        class Context:
            shop: str

        def who(state, config, runtime: Runtime[Context]):
            settings = config["configurable"]
            return {"log": [settings["user"], settings["thread_id"], runtime.context.shop]}

        builder = StateGraph(Log, context_schema=Context).add_node(who).add_edge(START, "who")
    """)
    app.record({}, config={"user": "ann"}, context={"shop": "north"})
    context = ["--context", '{"shop": "south"}']

    assert '{"shop": "…"}' in app.refusal("resume", "--at", 0)
    assert "Did you mean 'shop'" in app.refusal("resume", "--at", 0, "--context", '{"shp": ""}')
    assert app.resume("--at", 0, *context)["values"]["log"] == ["ann", "t-fork-1", "south"]
    assert app.resume("--at", 0, "--config", "user=bo", *context)["values"]["log"][0] == "bo"


AGENT = """
    import os
    from typing import TypedDict
    from langgraph.graph import START, StateGraph
    from helpers import shout

    class State(TypedDict):
        text: str

    def greet(state):
        return {"text": shout(os.environ.get("GREETING", "nothing"))}

    class Other(TypedDict):
        count: int

    graph = StateGraph(State).add_node(greet).add_edge(START, "greet").compile()
    other = StateGraph(Other).add_node("add", lambda s: {}).add_edge(START, "add").compile()
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """As a Windows editor saves it, with its graph in a package and a local dependency."""
    config = {
        "dependencies": [".", "./lib", "langchain_openai"],
        "graphs": {"greeter": "./src/shop/agent.py:graph", "other": {"path": "shop.agent:other"}},
        "env": ".env",
    }
    files = {
        "langgraph.json": json.dumps(config, indent=2),
        ".env": "GREETING='안녕'\n",
        "lib/helpers.py": "def shout(text):\n    return text + '!'\n",
        "src/shop/__init__.py": "",
        "src/shop/agent.py": dedent(AGENT),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_project_with_env_dependencies_and_several_graphs(project, inspector, monkeypatch):
    start = ["run", "state.db", "--input", '{"text": ""}', "--name", "t", "--json"]
    assert "greeter, other" in inspector(*start).stderr
    assert inspector(*start, "--graph", "src/shop/agent.py:graph").json["values"] == {
        "text": "안녕!"
    }

    monkeypatch.chdir(project / "lib")

    assert inspector("resume", "../state.db", "t", "--at", 0, "--json").json["ran"] == ["greet"]


def test_a_save_is_reloaded_and_a_syntax_error_harms_nothing(project):
    def greeting():
        return runner.start_thread(
            SqliteAddress("state.db"), Where(), TO_THE_END, Job(RunOptions(input={"text": ""}))
        ).values["text"]

    helpers = project / "lib/helpers.py"
    with LocalRunner("greeter") as runner:
        info = runner.describe(SqliteAddress("state.db"), Job())
        assert {helpers, project / ".env", project / "langgraph.json"} <= set(info.files)

        helpers.write_text("def shout(text:\n")
        with pytest.raises(LoadFailure) as failure:
            runner.describe(SqliteAddress("state.db"), Job(), fresh=True)
        assert failure.value.failure.users_frame[:2] == (str(helpers), 1)
        assert greeting() == "안녕!"

        helpers.write_text("def shout(text):\n    return text + '?'\n")
        runner.describe(SqliteAddress("state.db"), Job(), fresh=True)
        assert greeting() == "안녕?"


@pytest.mark.parametrize(
    ("graph", "python", "config", "expected"),
    [
        ("greter", None, None, "Did you mean 'greeter'"),
        ("src/shop/agnt.py:graph", None, None, "Did you mean 'agent.py'"),
        ("greeter", "no/python", None, "no interpreter"),
        (None, None, '{"graphs": {"a": "./a.ts:graph"}}', "no file"),
        (None, None, '{"graphs": {},}', "line 1"),
        (None, None, "[]", "names no graphs"),
        (None, None, '{"graphs": {"a": "m:g"}, "env": 1}', "wrong kind"),
    ],
)
def test_finding_says_what_is_missing(project, graph, python, config, expected):
    if config:
        (project / "langgraph.json").write_text(config)

    with pytest.raises(Refusal, match=expected):
        LocalRunner(graph, python).find(SqliteAddress("state.db"))


def test_the_interpreter_is_the_projects_then_the_active_one_then_ours(project, monkeypatch):
    def found():
        return LocalRunner("greeter").find(SqliteAddress("state.db")).python

    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(variable, raising=False)
    assert found() == sys.executable
    for name in ("active", ".venv"):
        (project / name / "bin").mkdir(parents=True)
        (project / name / "bin/python").symlink_to(sys.executable)
        monkeypatch.setenv("VIRTUAL_ENV", str(project / "active"))
        assert found() == str(project / name / "bin/python")


@pytest.mark.parametrize(
    ("members", "python", "expected"),
    [
        ("apps/*", ".venv/bin/python", True),
        ("./apps/shop", ".venv/Scripts/python.exe", True),
        ("libs/*", ".venv/bin/python", False),
        ("libs/*", "apps/shop/venv/bin/python", True),
        ("libs/*", "conda/python.exe", True),
    ],
)
def test_the_interpreter_of_a_workspace_a_plain_venv_or_conda(
    tmp_path, monkeypatch, members, python, expected
):
    member = tmp_path / "apps/shop"
    for file in (member / "pyproject.toml", member / "agent.py", tmp_path / python):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o755)
    (tmp_path / "pyproject.toml").write_text(f"[tool.uv.workspace]\nmembers = ['{members}']")
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    monkeypatch.setenv("CONDA_PREFIX", str(tmp_path / "conda"))

    found = LocalRunner("agent.py", folder=member).find(SqliteAddress(member / "state.db"))

    assert found.python == (str(tmp_path / python) if expected else sys.executable)
    assert any("own Python" in notice.text for notice in found.notices) is not expected


@pytest.mark.parametrize(("text", "name"), [("C:/a/g.py", None), (r"C:\a\g.py:make", "make")])
def test_the_colon_of_a_drive_parts_no_name(tmp_path, text, name):
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {"a": text, "b": "m:g"}}))

    graphs = LocalRunner(folder=tmp_path).find(SqliteAddress(tmp_path / "state.db")).graphs

    assert (Path(graphs["a"].file).name, graphs["a"].name) == ("g.py", name)
    assert (graphs["b"].file, graphs["b"].module, graphs["b"].name) == (None, "m", "g")


def test_an_interpreter_without_langgraph(project, inspector):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)

    outcome = inspector("run", "state.db", "--graph", "greeter", "--input", "{}")

    assert (outcome.status, os.path.exists("state.db")) == (2, False)
    assert ".venv/bin/python cannot import LangGraph" in outcome.stderr


def test_with_no_code_to_be_found(tmp_path):
    with pytest.raises(NoGraph, match="Name the graph"):
        LocalRunner(folder=tmp_path).find(SqliteAddress(tmp_path / "state.db"))


def test_the_description_has_edges_subgraphs_source_lines_and_schemas(make_app, warm):
    app = make_app("""
        class Context(BaseModel):
            shop: str

        class State(BaseModel):
            n: int

        async def first(state):
            return {}

        builder = StateGraph(State, context_schema=Context).add_node(first)
        builder.add_node("sub", chain(x=logs("x")).compile()).add_edge(START, "first")
        builder.add_conditional_edges("first", lambda s: "on", {"on": "sub", "off": END})
    """)

    info = warm.describe(SqliteAddress(app.db), Job())

    first = info.shape.nodes["first"]
    assert app.file.read_text().splitlines()[first.line - 1] == "async def first(state):"
    assert (first.file, first.users) == (str(app.file), True)
    assert info.shape.node_at(["sub", "x"]).file == str(app.file)
    assert {("__start__", "first", False, None), ("first", "sub", True, "on")} <= set(
        info.shape.edges
    )
    assert (info.input_schema["required"], info.context_schema["required"]) == (["n"], ["shop"])


SCRIPT = """
    class Order(BaseModel):
        total: int

    class State(TypedDict):
        order: Order

    def double(state):
        return {"order": Order(total=state["order"].total * 2)}

    builder = chain(State, double=double, again=double)

    if __name__ == "__main__":
        from langgraph.checkpoint.sqlite import SqliteSaver

        with SqliteSaver.from_conn_string(sys.argv[1]) as saver:
            config = {"configurable": {"thread_id": "t"}}
            builder.compile(saver).invoke({"order": Order(total=1)}, config)
"""


def test_an_app_that_ran_as_a_script(make_app, rows):
    app = make_app(SCRIPT)
    subprocess.run([sys.executable, app.file, app.db], check=True)

    result = app.resume("--at", 1, "--set", "order.total=5")

    assert result["values"] == {"order": {"$type": "Order", "total": 10}}
    assert b"__main__" in rows(app.db, result["thread"])[0][-1][5]


def test_a_script_with_a_nested_class(make_app):
    nested = "class Shop:\n        class Order(BaseModel):\n            total: int"
    source = SCRIPT.replace("class Order(BaseModel):\n        total: int", nested)
    app = make_app(source.replace(": Order", ": Shop.Order"))
    subprocess.run([sys.executable, app.file, app.db], check=True)

    with LocalRunner(app.target) as runner:
        history = app.history()
        start = Start(history, history.checkpoints[2])
        assert runner.run(Attempt(start, TO_THE_END), Job()).values == {"order": {"total": 4}}


def test_strict_mode_still_loads_the_graphs_own_classes(make_app, monkeypatch):
    app = make_app(SCRIPT)
    app.record({"order": {"total": 1}}, raises=AttributeError)
    monkeypatch.setenv("LANGGRAPH_STRICT_MSGPACK", "true")

    with LocalRunner(app.target) as strict:
        thread = strict.start_thread(
            SqliteAddress(app.db), Where(), Steps(1), Job(RunOptions(input={"order": {"total": 1}}))
        ).thread
        assert strict.run(Attempt(Start(app.history(thread)), TO_THE_END), Job()).values == {
            "order": {"total": 4}
        }


def test_a_file_alone_names_its_graph_unless_it_has_several(make_app, inspector):
    one = make_app(BUILDER + "app = builder.compile()")
    two = make_app("inner = chain(x=logs('x')).compile()\nouter = chain(sub=inner)")

    assert inspector("run", one.db, "--graph", one.file, "--input", "{}").status == 0
    assert "inner, outer" in inspector("run", two.db, "--graph", two.file, "--input", "{}").stderr
