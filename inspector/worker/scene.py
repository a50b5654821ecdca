"""One request's graph, rows and settings, ready for LangGraph to work on."""

import copy
from dataclasses import dataclass
from typing import Any

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from . import internals
from .graph import classes, inert
from .graph.loading import Loaded
from .graph.structure import all_graphs, subgraphs
from .link import Json, Link
from .saver import RowSaver, from_wire, to_wire


@dataclass
class View:
    """A graph or subgraph that uses our rows, and the config that addresses them."""

    graph: Any
    config: Any

    def at(self, checkpoint_id: str) -> Any:
        settings = {**self.config["configurable"], "checkpoint_id": checkpoint_id}
        return {**self.config, "configurable": settings}


class Scene:
    def __init__(self, link: Link, loaded: Loaded | None, request: Json) -> None:
        self.link = link
        self.loaded = loaded
        self.request = request
        self.context: Any = None
        serde = classes.choose_serializer(loaded, request["encrypted"])
        self.saver = RowSaver(serde, request["thread"])
        self.saver.add(request["checkpoints"], request["writes"])
        self._views: dict[str, View | None] = {}
        if loaded:
            self.saver.serde = internals.serializer_for(loaded.graph, self.saver)
            self.admit([*request["checkpoints"], *request["writes"]])
            self._warn_of_outdated_config(loaded.graph)
        if self.saver.rows:
            internals.make_ids_after(max(self.saver.newest().values()))

    def _warn_of_outdated_config(self, graph: Any) -> None:
        bound = (graph.config or {}).get("configurable", {})
        for key, recorded in self.request["metadata"].items():
            if bound.get(key, recorded) != recorded:
                self.link.notice(
                    f"The config {key} is as recorded, and not as the graph binds it. See --config."
                )

    def rename(self, thread: str) -> None:
        self.saver.thread = thread
        for view in filter(None, self._views.values()):
            view.config["configurable"]["thread_id"] = thread

    def admit(self, rows: list[Json]) -> None:
        """Prepare for loading these rows, or refuse them."""
        assert self.loaded
        classes.adopt_classes(map(from_wire, rows), self.saver.serde, self.loaded)

    def check_classes(self) -> None:
        """Refuse where the state that a run starts from would lose an object's class."""
        replaced = [e["path"][0] for e in self.request.get("edits", ()) if len(e["path"]) == 1]
        for place in self.saver.newest().items():
            edited = replaced if list(place) == self.request.get("at") else []
            classes.check_round_trip(from_wire(self.saver.rows[place]), self.saver.serde, edited)
            for write in self.saver.writes_at(place):
                classes.check_round_trip(from_wire(write), self.saver.serde)

    def export(self, value: Any) -> Json:
        """A value for the parent to show. It is not stored, so it is not encrypted."""
        serde = JsonPlusSerializer(pickle_fallback=True) if self.loaded else inert.InertSerializer()
        return to_wire(serde.dumps_typed(value))

    @property
    def root(self) -> View:
        view = self.view("")
        assert view
        return view

    def view(self, ns: str) -> View | None:
        """None without a graph, and for a subgraph that is only built while its node runs."""
        if ns not in self._views:
            graph = self._graph_of(ns)
            self._views[ns] = None if graph is None else self._view(graph, ns)
        return self._views[ns]

    def declared_graph(self, ns: str) -> Any:
        """The subgraph of a namespace, where LangGraph knows that a node holds one."""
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
        fitting = {
            id(getattr(graph, "builder", graph.nodes)): graph
            for graph in all_graphs()
            if recorded <= graph.channels.keys()
            and getattr(graph, "builder", graph) is not getattr(self.loaded.graph, "builder", None)
            and not isinstance(graph.checkpointer, RowSaver)
        }
        return fitting.popitem()[1] if len(fitting) == 1 else None

    def _is_whole_node(self, ns: str, graph: Any) -> bool:
        *outer, name = internals.node_path(ns)
        return bool(self.declared_graph("|".join(outer)).nodes[name].bound is graph)

    def _view(self, original: Any, ns: str) -> View:
        assert self.loaded
        # Not `copy()` or `compile()`, which lose the store, breakpoints or the allowlist.
        graph = copy.copy(original)
        graph.checkpointer, graph.cache = self.saver, None
        config: Json = {
            "configurable": {**self.request["config"], "thread_id": self.saver.thread},
            "metadata": dict(self.request["metadata"]),
        }
        if limit := self.request.get("recursion_limit"):
            config["recursion_limit"] = limit
        if ns:
            graph.store = self.loaded.graph.store
            parents = self.saver.rows[ns, self.saver.newest()[ns]]["metadata"].get("parents", {})
            config["configurable"].update(internals.subgraph_settings(self.saver, ns, parents))
        return View(graph, config)
