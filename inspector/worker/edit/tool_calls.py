"""What editing and answering have to know about an agent's tool calls."""

from collections.abc import Iterable
from typing import Any

from ..protocol.rows import Json
from ..scene import Scene


def calls_by_id(values: Iterable[Any]) -> dict[str, Json]:
    """The tool calls of the messages that these channel values hold."""
    return {
        call["id"]: call
        for value in values
        for message in (value if isinstance(value, list) else ())
        for call in getattr(message, "tool_calls", None) or ()
        if isinstance(call, dict) and call.get("id")
    }


def answered(writes: Iterable[Any]) -> list[str]:
    """The ids of the calls whose results these writes hold."""
    messages = (m for write in writes for m in (write if isinstance(write, list) else [write]))
    return [id for message in messages if (id := getattr(message, "tool_call_id", None))]


def resend(argument: Any, before: dict[str, Json], after: dict[str, Json]) -> list[str]:
    """Bring a Send's copies of edited tool calls up to date, and return the tools' names.

    An agent sends a call, a list of calls, or a map with the call under `tool_call`.
    """
    held = argument.get("tool_call", argument) if isinstance(argument, dict) else argument
    updated = []
    for copy in held if isinstance(held, list) else [held]:
        id = copy.get("id") if isinstance(copy, dict) else None
        if isinstance(id, str) and id in after and _asks(before.get(id, {})) == _asks(copy):
            if _asks(after[id]) != _asks(copy):
                updated.append(after[id]["name"])
            copy.update(name=after[id]["name"], args=after[id]["args"])
    return updated


def _asks(call: Json) -> tuple[Any, Any]:
    return call.get("name"), call.get("args")


def warn_of_shared_questions(scene: Scene, askers: Iterable[str]) -> None:
    """Tools that run in one task take answers in the order in which they happen to ask."""
    for ns, newest in scene.saver.newest().items():
        view = scene.view(ns)
        nodes = view.graph.nodes if view else {}
        tool_nodes = {name for name, node in nodes.items() if hasattr(node.bound, "tools_by_name")}
        if view is None or not tool_nodes:
            continue
        state = view.graph.get_state(view.at(newest))
        channels = state.values.values() if isinstance(state.values, dict) else [state.values]
        calls = calls_by_id(value[-1:] for value in channels if isinstance(value, list))
        for task in state.tasks:
            sent = isinstance(task.path[1], int)
            if task.id in askers and task.name in tool_nodes and not sent and len(calls) > 1:
                scene.link.notice(
                    f"{task.name} runs {len(calls)} tool calls as one task. If more than one of"
                    " them asks, LangGraph gives this answer to whichever asks first this time."
                )
