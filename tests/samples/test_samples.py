import json
import subprocess
import sys

import pytest
from langchain_core.messages import HumanMessage, message_chunk_to_message
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

from sample_graphs import refund
from sample_graphs.catalogue import LANGGRAPH_JSON, SAMPLES
from sample_graphs.recorder import load_graph, record


def head(sample, saver):
    return load_graph(sample.graph, saver).get_state({"configurable": {"thread_id": sample.thread}})


def test_every_graph_has_a_recording():
    graphs = json.loads(LANGGRAPH_JSON.read_text())["graphs"]
    assert {sample.graph for sample in SAMPLES} == set(graphs)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.thread)
def test_a_second_run_reaches_the_same_state(sample, demo_db):
    again = InMemorySaver()
    record(sample, again)
    config = {"configurable": {"thread_id": sample.thread}}
    with SqliteSaver.from_conn_string(str(demo_db)) as saver:
        first = saver.get_tuple(config)
        if sample.raises != "InvalidUpdateError":  # LangGraph cannot read such a head itself.
            assert head(sample, saver).values == head(sample, again).values
    assert first.metadata["graph_id"] == sample.graph
    assert first.metadata["step"] == again.get_tuple(config).metadata["step"]


def test_the_planted_bug_is_mended_by_one_value(monkeypatch):
    monkeypatch.setitem(refund.PERCENT_OFF, "SPRING", 0.2)
    result = refund.graph.invoke(SAMPLES[-1].input)
    assert result["order"]["total"] == 96.0
    assert "refunded 96.00" in result["messages"][-1].text


@pytest.mark.parametrize("role", ["human", "system"])
def test_the_model_streams_what_it_would_return(role):
    prompt = [HumanMessage("hi", id="1"), {"role": role, "content": "refunded 1.00", "id": "2"}]
    whole = refund.model.invoke(prompt)
    first, *rest = refund.model.stream(prompt)
    streamed = message_chunk_to_message(sum(rest, first))
    assert streamed == whole
    assert whole.usage_metadata["total_tokens"] > 0
    assert whole.tool_calls if role == "human" else len(rest) > 5


def test_the_recorder_never_overwrites(tmp_path):
    (tmp_path / "mine.db").write_text("mine")
    done = subprocess.run(
        [sys.executable, "-m", "sample_graphs", tmp_path / "mine.db"],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, (tmp_path / "mine.db").read_text()) == (2, "mine")
    assert "File exists" in done.stderr
