"""Runs the catalogue's samples and lets LangGraph's own savers record them."""

import json
import os
import pkgutil
from collections.abc import Iterable
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.store.sqlite import SqliteStore
from langgraph.types import Command

from sample_graphs.catalogue import LANGGRAPH_JSON, MEMORIES, SAMPLES, SEED, SEED_VARIABLE, Sample

Graph = CompiledStateGraph[Any, Any, Any, Any]


def load_graph(name: str, saver: BaseCheckpointSaver[Any]) -> Graph:
    """The graph that langgraph.json calls `name`, storing its checkpoints in `saver`."""
    target = json.loads(LANGGRAPH_JSON.read_text(encoding="utf-8"))["graphs"][name]
    graph: Graph = pkgutil.resolve_name(target).builder.compile(saver)
    return graph


@patch.dict(os.environ, {SEED_VARIABLE: SEED})
def record(sample: Sample, saver: BaseCheckpointSaver[Any]) -> None:
    graph = load_graph(sample.graph, saver)
    config: RunnableConfig = {
        "configurable": {"thread_id": sample.thread},
        "metadata": {"graph_id": sample.graph, "inspector_sample": True},
        "recursion_limit": sample.recursion_limit,
    }
    try:
        for turn in (sample.input, *sample.later_turns):
            run_and_answer(graph, turn, config, sample)
    except Exception as error:
        if type(error).__name__ != sample.raises:
            raise
    if sample.branch:
        (past,) = graph.get_state_history(config, filter={"step": sample.branch.step})
        updated = graph.update_state({**config, **past.config}, sample.branch.values)
        run_and_answer(graph, None, {**config, **updated}, sample)


def run_and_answer(graph: Graph, start: Any, config: RunnableConfig, sample: Sample) -> None:
    result = graph.invoke(start, config, durability="sync")
    while answers := {
        asked.id: sample.answers[asked.value["question"]]
        for asked in result.get("__interrupt__", ())
        if asked.value["question"] in sample.answers
    }:
        result = graph.invoke(Command(resume=answers), config, durability="sync")


def record_file(path: str, samples: Iterable[Sample] = SAMPLES) -> None:
    with SqliteStore.from_conn_string(path) as store:
        store.setup()
        for namespace, key, value in MEMORIES:
            store.put(namespace, key, value)
    with SqliteSaver.from_conn_string(path) as saver:
        # A demo can be recorded again, so it need not wait for the disk at each step.
        saver.conn.execute("PRAGMA synchronous=OFF")
        for sample in samples:
            if find_spec(sample.needs):
                record(sample, saver)
