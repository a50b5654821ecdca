import pytest
import termaid
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import StateGraph
from langgraph.types import CachePolicy

from inspector.analysis.shape import END, START, Edge, Node, Shape, mermaid, observe, with_code
from inspector.history import History
from inspector.sources import open_database
from inspector.tui.drawing import draw
from sample_graphs.catalogue import SAMPLES
from sample_graphs.recorder import load_graph


def observed(database, thread, *path):
    with open_database(str(database)) as db:
        return observe(History(db, thread), path)


def code_of(name):
    graph = load_graph(name, InMemorySaver()).get_graph()
    return list(graph.nodes), [(e.source, e.target, e.conditional) for e in graph.edges]


def arrows(shape):
    return {f"{e.source} {'?' if e.conditional else '>'} {e.target}" for e in shape.edges}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.thread)
def test_every_observed_edge_is_in_the_code_and_the_drawing_fits(sample, demo_template):
    shape = observed(demo_template, sample.thread)
    nodes, edges = code_of(sample.graph)
    is_conditional = {(source, target): conditional for source, target, conditional in edges}
    assert shape.edges
    for edge in shape.edges:
        assert is_conditional[edge.source, edge.target] >= edge.conditional
    assert draw(with_code(shape, nodes, edges), width=44).width <= 44


def test_a_loop_with_its_visits(demo_template):
    shape = observed(demo_template, "handbook-8")
    assert arrows(shape) == {
        "__start__ > retrieve",
        "retrieve > grade",
        "grade ? rewrite",
        "rewrite > retrieve",
        "grade ? generate",
        "generate > __end__",
    }
    visits = {node.name: node.visits for node in shape.nodes}
    assert (visits["grade"], visits["rewrite"]) == (2, 1)


def test_each_send_is_a_visit_and_the_subgraph_has_a_shape_of_its_own(demo_template):
    shape = observed(demo_template, "survey-4")
    assert "collect ? rate" in arrows(shape)
    assert [(node.name, node.visits) for node in shape.nodes if node.subgraph] == [("rate", 3)]
    inner = observed(demo_template, "survey-4", "rate")
    assert arrows(inner) == {"__start__ > tokenise", "tokenise > score", "score > __end__"}


def test_a_node_that_waits_is_there_without_a_visit(demo_template):
    shape = observed(demo_template, "release-2", "deploy", "canary")
    assert shape.nodes[-1] == Node("promote")


def test_a_cached_node_keeps_its_plain_edge(tmp_path):
    builder = StateGraph(dict)
    builder.add_node(
        "cached", lambda state: {}, cache_policy=CachePolicy(key_func=lambda s: "same")
    )
    builder.add_node("after", lambda state: {})
    builder.add_edge(START, "cached").add_edge("cached", "after")
    with SqliteSaver.from_conn_string(str(tmp_path / "cache.db")) as saver:
        graph = builder.compile(saver, cache=InMemoryCache())
        for thread in ("miss", "hit"):
            graph.invoke({"n": 1}, {"configurable": {"thread_id": thread}})
        # Some releases store no rows for a cache hit.
        saver.conn.execute(
            "DELETE FROM writes WHERE thread_id = 'hit' AND task_path LIKE '%cached'"
        )
        saver.conn.commit()
    hit, miss = (arrows(observed(tmp_path / "cache.db", thread)) for thread in ("hit", "miss"))
    assert hit == miss == {"__start__ > cached", "cached > after", "after > __end__"}


def test_the_code_adds_what_never_ran(demo_template):
    shape = with_code(observed(demo_template, "handbook-8"), *code_of("rag"), subgraphs=["give_up"])
    assert not shape.observed
    untaken = {(edge.source, edge.target) for edge in shape.edges if not edge.taken}
    assert untaken == {("grade", "give_up"), ("give_up", END)}
    assert Node("give_up", subgraph=True) in shape.nodes


def test_what_ran_outlives_its_code(demo_template):
    shape = with_code(
        observed(demo_template, "slug-1"), [START, "split"], [(START, "split", False)]
    )
    assert "split ? join" in arrows(shape)
    assert [node.name for node in shape.nodes] == [START, "split", "join", END]


def test_names_cannot_add_to_the_mermaid():
    names = ['a"] --> x["b', "end", "<b>`**x**`\n%%", "look_up 환불"]
    shape = Shape(tuple(map(Node, names)), (Edge(*names[:2], True, False), Edge(*names[2:])))
    text = mermaid(shape)
    parsed = termaid.parse(text)
    assert (len(parsed.nodes), len(parsed.edges)) == (4, 2)
    assert '["look_up 환불"]' in text and "n0 -.-> n1" in text and "linkStyle 0 " in text
    assert not set("<`*") & set(text)
