"""The same troubles are found in every way that they can be stored."""

from contextlib import suppress

from langchain_core.messages import AIMessage
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from tests.analysis.small_graphs import chain, cycle, fail, parallel
from tests.problems.diagnosing import asks, result

ASK = {"messages": [("user", "hi")]}
AGAIN = {"messages": [("user", "hi"), ("assistant", "hello"), ("user", "and?")]}


def saying(*messages):
    return chain(think=lambda state: {"messages": [m.model_copy() for m in messages]})


def uneven():
    graph = (
        parallel(quick={}, slow={}).add_node("slower", lambda _: {}).add_node("mail", lambda _: {})
    )
    return graph.add_edge("slow", "slower").add_edge("quick", "mail").add_edge("slower", "mail")


def half_a_join():
    graph = chain(a={}).add_node("b", fail).add_node("c", fail)
    return graph.add_edge(["a", "b"], "c")


TROUBLES = [
    ("bad-reply", saying(AIMessage("It", response_metadata={"stop_reason": "max_tokens"})), [ASK]),
    ("swallowed-error", saying(asks("a"), result("a", "word " * 20_000, status="error")), [ASK]),
    ("duplicated-items", saying(AIMessage("hello")), [ASK, AGAIN]),
    ("duplicated-items", chain(inner=chain(add={"total": 2}).compile()), [{"total": 5}]),
    ("ended-early", chain(a=lambda state: Command(goto="nowhere")), [{}]),
    ("ended-early", half_a_join(), [{}]),
    ("ended-early", chain(a={"total": 1}).add_conditional_edges("a", fail), [{}, None]),
    ("dropped-key", chain(a={}), [{"totl": 1}]),
    ("ran-twice", uneven(), [{}]),
    ("error", chain(a={"total": None}), [{"total": 1}]),
    ("step-limit", cycle(work={"total": 1}), [{}]),
]


def record_all(saver):
    for thread, (_, graph, inputs) in enumerate(TROUBLES):
        config = {"configurable": {"thread_id": str(thread)}, "recursion_limit": 10}
        for given in inputs:
            with suppress(Exception):
                graph.compile(saver).invoke(given, config)


def assert_all_found(inspector, target):
    found = inspector("problems", target, "--json").json
    assert sorted((int(p["thread"]), p["kind"]) for p in found) == [
        (thread, kind) for thread, (kind, _, _) in enumerate(TROUBLES)
    ]


def test_on_postgres(postgres_url, inspector):
    with PostgresSaver.from_conn_string(postgres_url) as saver:
        saver.setup()
        record_all(saver)
    assert_all_found(inspector, postgres_url)


def test_encrypted(tmp_path, monkeypatch, inspector):
    monkeypatch.setenv("LANGGRAPH_AES_KEY", "k" * 32)
    with SqliteSaver.from_conn_string(str(tmp_path / "t.db")) as saver:
        saver.conn.execute("PRAGMA synchronous=OFF")
        saver.serde = EncryptedSerializer.from_pycryptodome_aes()
        record_all(saver)
    assert_all_found(inspector, tmp_path / "t.db")
