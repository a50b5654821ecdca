import sqlite3
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command, interrupt

from inspector.analysis.costs import bar, database_costs, thread_costs
from inspector.history import History
from inspector.sources import open_database
from sample_graphs.catalogue import SAMPLES
from tests.analysis.small_graphs import CONFIG, chain, compiled, fail, parallel, record


def costs_of(path, thread="t"):
    with open_database(str(path)) as db:
        return thread_costs(History(db, thread))


def by_node(costs, *fields):
    return {node.label: tuple(getattr(node, f) for f in fields) for node in costs.nodes}


def reply(id):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return AIMessage("Done.", id=id, usage_metadata=usage)


class Clock:
    """Stamps the checkpoints, so that a node can take a minute without waiting for one."""

    def __init__(self):
        self.now = datetime(2025, 1, 1, tzinfo=UTC)

    def node(self, seconds):
        def takes_time(state):
            self.now += timedelta(seconds=seconds)
            return {}

        return takes_time


@pytest.fixture
def clock(monkeypatch):
    clock, put = Clock(), SqliteSaver.put

    def stamped(saver, config, checkpoint, *rest):
        return put(saver, config, {**checkpoint, "ts": clock.now.isoformat()}, *rest)

    monkeypatch.setattr(SqliteSaver, "put", stamped)
    return clock


def test_a_parallel_step_is_counted_once(tmp_path, clock):
    graph = parallel(slow=clock.node(5), quick={}).add_node("last", clock.node(2))
    costs = costs_of(record(tmp_path / "t.db", graph.add_edge("slow", "last")))
    times = by_node(costs, "seconds", "shared_seconds")
    assert times == {"slow": (0, 5), "quick": (0, 5), "last": (2, 0)}
    assert costs.seconds == 7


def test_waiting_is_kept_apart_at_every_depth(tmp_path, clock):
    inner = chain(work=clock.node(3), ask=lambda state: {"text": interrupt("ok?")}).compile()
    with compiled(tmp_path / "t.db", chain(outer=inner)) as graph:
        graph.invoke({}, CONFIG, durability="sync")
        clock.now += timedelta(hours=1)
        graph.invoke(Command(resume="yes"), CONFIG, durability="sync")
    costs = costs_of(tmp_path / "t.db")
    assert list(by_node(costs, "seconds", "waiting_seconds").items()) == [
        ("outer", (3, 3600)),
        ("outer › work", (3, 0)),
        ("outer › ask", (0, 3600)),
    ]
    assert (costs.seconds, costs.waiting_seconds) == (3, 3600)


def test_the_time_before_a_replay_or_a_new_turn_is_nobodys(tmp_path, clock):
    with compiled(tmp_path / "t.db", chain(work=clock.node(1))) as graph:
        graph.invoke({}, CONFIG, durability="sync")
        (start,) = graph.get_state_history(CONFIG, filter={"step": 0})
        for given, config in ((None, start.config), ({}, CONFIG)):
            clock.now += timedelta(days=1)
            graph.invoke(given, config, durability="sync")
    assert by_node(costs_of(tmp_path / "t.db"), "visits", "seconds") == {"work": (3, 3)}


def test_turns_that_store_only_their_last_step_are_not_timed(tmp_path, clock):
    with compiled(tmp_path / "t.db", chain(work=clock.node(1))) as graph:
        for _ in range(2):
            graph.invoke({}, CONFIG, durability="exit")
            clock.now += timedelta(days=1)
    costs = costs_of(tmp_path / "t.db")
    assert (by_node(costs, "visits"), costs.seconds) == ({"work": (2,)}, 0)


def test_a_message_is_paid_for_once_where_it_was_made(tmp_path):
    graph = chain(
        inner=chain(model={"messages": [reply("new")]}).compile(),
        echo=lambda state: {"messages": state["messages"]},
    )
    costs = costs_of(record(tmp_path / "t.db", graph, {"messages": [reply("given")]}))
    assert by_node(costs, "tokens") == {"inner": (0,), "inner › model": (110,), "echo": (0,)}
    assert (costs.input_tokens, costs.output_tokens) == (100, 10)


def test_tokens_beside_a_waiting_task_count(tmp_path):
    graph = parallel(model={"messages": [reply("a")]}, ask=lambda state: fail(interrupt("ok?")))
    assert costs_of(record(tmp_path / "t.db", graph)).input_tokens == 100


def test_tokens_are_found_without_the_writes(tmp_path):
    with compiled(tmp_path / "t.db", chain(a={"messages": [reply("a")]}, b={})) as graph:
        graph.invoke({}, CONFIG, durability="exit")
    assert by_node(costs_of(tmp_path / "t.db"), "tokens")["(several nodes)"] == (110,)


def test_a_fork_counts_only_what_it_ran(inspector, demo_db):
    mend = ["--at", 3, "--set", "order.discount=0.2", "--graph", "sample_graphs.refund:graph"]
    inspector("resume", demo_db, "refund-4812", "--name", "mended", *mend)
    nodes = {node.label: node for node in costs_of(demo_db, "mended").nodes}
    assert "classify" not in nodes and nodes["reply"].tokens > 0
    assert (nodes["price"].visits, nodes["price"].shared_seconds) == (1, 0)


def test_the_database_is_the_sum_of_its_threads_and_its_rows(demo_template):
    with open_database(str(demo_template)) as db:
        *_, (whole, progress) = database_costs(db)
    parts = [costs_of(demo_template, sample.thread) for sample in SAMPLES]
    assert progress == (len(SAMPLES), len(SAMPLES))
    assert whole.input_tokens == sum(part.input_tokens for part in parts) > 0
    assert whole.seconds == pytest.approx(sum(part.seconds for part in parts))
    stored = sqlite3.connect(demo_template).execute(
        "SELECT (SELECT sum(length(checkpoint) + length(metadata)) FROM checkpoints)"
        " + (SELECT sum(length(value)) FROM writes)"
    )
    assert whole.bytes == stored.fetchone()[0]
    assert whole.channels[0].channel == "pages"


@pytest.mark.parametrize(
    "case", ["py-0.2.20", "py-1.3.6", "py-1.3.6-postgres", "py-1.3.6-encrypted"]
)
def test_every_writer_gives_the_same_tokens(case, corpus, inspector):
    costs = inspector("stats", corpus(case), "react_agent", "--json").json
    assert (costs["input_tokens"], costs["output_tokens"]) == (52 + 96 + 118, 18 + 14 + 4)
    assert costs["channels"][0]["channel"] == "messages"
    assert 0 < sum(channel["bytes"] for channel in costs["channels"]) < costs["bytes"]


def test_the_command_draws_bars(inspector, demo_template):
    lines = inspector("stats", demo_template, "refund-4812").stdout.splitlines()
    assert lines[0].startswith("1 thread, 10 checkpoints")
    assert next(line for line in lines if line.startswith("classify")).endswith("220\t████████")


def test_bars():
    assert [bar(amount, 100, 4) for amount in (0, 0.01, 50, 62.5, 100)] == [
        *("", "▏", "██", "██▌", "████")
    ]


def priced(model, cached=0, **metadata):
    usage = {"input_tokens": 100_000, "output_tokens": 1000, "total_tokens": 101_000}
    usage["input_token_details"] = {"cache_read": cached}
    metadata["model_name"] = model
    return {"messages": [AIMessage("Done.", usage_metadata=usage, response_metadata=metadata)]}


def test_dollars_are_the_list_prices_and_an_unknown_model_has_none(tmp_path, inspector):
    graph = chain(
        plain=priced("claude-sonnet-4-5-20250929"),
        cached=priced("claude-sonnet-4-5", cached=90_000),
        routed=priced("openai/gpt-4o-mini", model_provider="openai"),
        unknown=priced("house-model"),
        local=priced("deepseek-chat", model_provider="ollama"),
    )
    costs = costs_of(record(tmp_path / "t.db", graph))
    assert [node.cost for node in costs.nodes] == pytest.approx([0.315, 0.072, 0.0156, None, None])
    assert (costs.cached_tokens, costs.unpriced) == (90_000, ("deepseek-chat", "house-model"))
    assert "at least $0.40" in inspector("stats", tmp_path / "t.db").stdout
    assert costs_of(record(tmp_path / "u.db", chain(a=priced("house-model")))).cost is None


def test_each_tools_calls_failures_and_repeats(tmp_path, inspector):
    ids = iter(range(99))

    def use(tool, text=None, **args):
        call = {"name": tool, "args": args, "id": f"c{next(ids)}"}
        result = [ToolMessage(text, tool_call_id=call["id"])] if text else []
        return [AIMessage("", tool_calls=[call]), *result]

    def work(state):
        uses = use("search", "Error: 429", q="a"), use("search", '{"error": "no"}', q="a")
        return {"messages": [*uses[0], *uses[1], *use("search", "Oslo", q="b"), *use("pay")]}

    graph = chain(agent=chain(work=work).compile(), echo=lambda state: state, tools=fail)
    record(tmp_path / "t.db", graph, {}, {})
    assert inspector("stats", tmp_path / "t.db", "--json").json["tools"] == [
        {"tool": "search", "calls": 6, "failed": 4, "repeated": 2, "threads": 1},
        {"tool": "pay", "calls": 2, "failed": 2, "repeated": 0, "threads": 1},
    ]
    assert "search\t6\t4\t2\t1" in inspector("stats", tmp_path / "t.db").stdout
