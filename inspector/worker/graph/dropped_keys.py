"""Saying when a node returns a key that its graph has no channel for. LangGraph drops it."""

from collections.abc import Callable
from typing import Any

from ...protocol.channels import ROOT, START
from ...protocol.refusal import suggest
from ..internals import building
from ..run.capture import running_node
from .ownership import is_users
from .parts import called_graphs
from .places import node_code


class DroppedKeys:
    """Reports the keys that nodes return in vain, once each in a request."""

    current: "DroppedKeys | None" = None

    def __init__(self, notice: Callable[[str], None]) -> None:
        self._notice = notice
        self._judged: set[tuple[str, Any]] = set()
        self._built_by: dict[str, set[str]] = {}

    def note_graph(self, graph: Any) -> None:
        """Note a graph that is built as a node runs, which that node's code does not lead to."""
        if running := running_node.get():
            self._built_by.setdefault(running, set()).update(graph.channels)

    def judge(self, graph: Any, name: str, output: Any) -> None:
        running = running_node.get()
        for key in building.updated_keys(output) if running else ():
            if running and key not in graph.channels and (running, key) not in self._judged:
                self._judged.add((running, key))
                if not self._is_expected(graph.nodes[name], running, key):
                    hint = suggest(key, graph.builder.channels)
                    self._notice(
                        f"{running} returned {key!r}, which is not in the state's schema, so"
                        f" LangGraph drops it. {hint}"
                    )

    def _is_expected(self, node: Any, running: str, key: Any) -> bool:
        """Return whether the key is a subgraph's own, or comes from a library's node."""
        inner = called_graphs(node)
        if str(key).startswith("__") or key in self._built_by.get(running, ()):
            return True
        if any(key in graph.channels for graph in inner):
            return True
        code = node_code(node)
        is_hook = running.endswith(("_agent", "_model")) and "." in running
        return is_hook and not (code and is_users(code.co_filename))


def watch_nodes() -> None:
    def watcher(graph: Any, name: str) -> Callable[[Any], None]:
        if DroppedKeys.current:
            DroppedKeys.current.note_graph(graph)

        def see(output: Any) -> None:
            if DroppedKeys.current and name != START and ROOT not in graph.channels:
                DroppedKeys.current.judge(graph, name, output)

        return see

    building.watch_outputs(watcher)
