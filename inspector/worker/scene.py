"""One request's graph, rows and settings, ready for LangGraph to work on."""

import copy
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ..protocol.code import Setup
from ..protocol.refusal import Remedy
from ..protocol.requests import Departure, Rows
from ..protocol.rows import Blob, FullRow, Json, WriteRow
from . import internals
from .graph import classes, dropped_keys, inert
from .graph.loading import STAND_IN, loaded_graph
from .graph.parts import agent_name, builder_of, called_graphs
from .graph.serializers import choose_serializer
from .graph.structure import all_graphs, subgraphs
from .link import Link
from .saver import RowSaver
from .seal import guards


@dataclass
class BoundGraph:
    """A graph or subgraph that uses our rows, and the config that addresses them."""

    graph: Any
    config: Any

    def at(self, checkpoint_id: str) -> Any:
        settings = {**self.config["configurable"], "checkpoint_id": checkpoint_id}
        return {**self.config, "configurable": settings}


class Scene:
    def __init__(self, link: Link, setup: Setup, rows: Rows) -> None:
        self.link, self.setup = link, setup
        STAND_IN.link = link
        dropped_keys.DroppedKeys.current = dropped_keys.DroppedKeys(link.notice)
        self.loaded = loaded = loaded_graph(setup, rows.thread) if setup.graph else None
        if not setup.permit.acts:
            guards.close()
        self.context: Any = None
        serde = choose_serializer(loaded and loaded.graph, setup, rows.encrypted)
        self.saver = RowSaver(serde, rows.thread)
        self.saver.add(rows.checkpoints, rows.writes)
        self._views: dict[str, BoundGraph | None] = {}
        if loaded:
            self.saver.serde = internals.serializer_for(loaded.graph, self.saver)
            self.admit([*rows.checkpoints, *rows.writes])
            self._warn_of_outdated_config(loaded.graph)
        if self.saver.rows:
            internals.make_ids_after(max(self.saver.newest().values()))

    def _warn_of_outdated_config(self, graph: Any) -> None:
        bound = (graph.config or {}).get("configurable", {})
        for key, recorded in self.setup.metadata.items():
            if bound.get(key, recorded) != recorded:
                self.link.notice(
                    f"The config {key} is as recorded, and not as the graph binds it.",
                    Remedy("config", f"{key}=…"),
                )

    def rename(self, thread: str) -> None:
        self.saver.thread = thread
        for view in filter(None, self._views.values()):
            view.config["configurable"]["thread_id"] = thread

    def admit(self, rows: Sequence[FullRow | WriteRow]) -> None:
        """Prepare for loading these rows, or refuse them."""
        assert self.loaded
        classes.adopt_classes((row.blob for row in rows), self.saver.serde, self.loaded)

    def load(self, blob: Blob) -> Any:
        """Return a stored value as the graph's own objects, or refuse it."""
        assert self.loaded
        classes.adopt_classes([blob], self.saver.serde, self.loaded)
        classes.check_round_trip(blob, self.saver.serde)
        return self.saver.serde.loads_typed(blob)

    def check_classes(self, departure: Departure | None = None) -> None:
        """Refuse where the state that a run starts from would lose an object's class."""
        for place in self.saver.newest().items():
            edits = departure.edits if departure and place == departure.at else ()
            replaced = [edit.path[0] for edit in edits if len(edit.path) == 1]
            classes.check_round_trip(self.saver.rows[place].blob, self.saver.serde, replaced)
            for write in self.saver.writes_at(place):
                classes.check_round_trip(write.blob, self.saver.serde)

    def export(self, value: Any) -> Blob:
        """Return a value for the parent to show. It is not stored, so it is not encrypted."""
        serde = JsonPlusSerializer(pickle_fallback=True) if self.loaded else inert.InertSerializer()
        return Blob(*serde.dumps_typed(value))

    @property
    def root(self) -> BoundGraph:
        view = self.view("")
        assert view
        return view

    def view(self, ns: str) -> BoundGraph | None:
        """Return a namespace's graph. None without code, or if its node builds it."""
        if ns not in self._views:
            graph = self._graph_of(ns)
            self._views[ns] = None if graph is None else self._view(graph, ns)
        return self._views[ns]

    def declared_graph(self, ns: str) -> Any:
        """Return the subgraph of a namespace, where LangGraph knows that a node holds one."""
        graph = self.loaded.graph if self.loaded else None
        for name in internals.node_path(ns):
            graph = graph and subgraphs(graph).get(name)
        return graph

    def _graph_of(self, ns: str) -> Any:
        declared = self.declared_graph(ns)
        if not (ns and self.loaded and ns in self.saver.newest()):
            return declared
        checkpoint = self.saver.at(ns, self.saver.newest()[ns]).checkpoint
        recorded = checkpoint["channel_versions"].keys()
        # One node may call several graphs, of which LangGraph knows the first at best.
        if declared is not None and (
            recorded <= declared.channels.keys() or self._is_whole_node(ns, declared)
        ):
            return declared
        root = builder_of(self.loaded.graph)
        name = self.saver.rows[ns, self.saver.newest()[ns]].read_metadata().get("lc_agent_name")
        for candidates in (self._called_for, lambda _: all_graphs()):
            fitting = {
                id(builder_of(graph)): graph
                for graph in candidates(ns)
                if recorded <= graph.channels.keys()
                and builder_of(graph) is not root
                and not isinstance(graph.checkpointer, RowSaver)
            }.values()
            # Subagents have the same channels, and differ only in name.
            if found := [graph for graph in fitting if agent_name(graph) == name] or list(fitting):
                return found[0] if len(found) == 1 else None
        return None

    def _called_for(self, ns: str) -> list[Any]:
        """Return the graphs that the node which started this namespace refers to."""
        outer = re.sub(r"(^|\|)[^|]*$", "", re.sub(r"\|\d+$", "", ns))
        graph = self._graph_of(outer)
        node = graph.nodes.get(internals.node_path(ns)[-1]) if graph is not None else None
        return called_graphs(node) if node else []

    def _is_whole_node(self, ns: str, graph: Any) -> bool:
        *outer, name = internals.node_path(ns)
        return bool(self.declared_graph("|".join(outer)).nodes[name].bound is graph)

    def _view(self, original: Any, ns: str) -> BoundGraph:
        assert self.loaded
        # Not `copy()` or `compile()`, which lose the store, breakpoints or the allowlist.
        graph = copy.copy(original)
        graph.checkpointer = self.saver
        own_store = self.loaded.graph.store
        graph.store = self.loaded.store if own_store is None else own_store
        config: Json = {
            "configurable": {**self.setup.config, "thread_id": self.saver.thread},
            "metadata": dict(self.setup.metadata),
        }
        if limit := self.setup.recursion_limit:
            config["recursion_limit"] = limit
        if ns:
            parents = self.saver.parents(ns)
            config["configurable"].update(internals.subgraph_settings(self.saver, ns, parents))
        return BoundGraph(graph, config)
