"""What answering has to know about an agent's tool calls."""

from collections.abc import Iterable

from ..scene import Scene
from .call_copies import calls_of, messages_in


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
        last = [value[-1:] for value in channels if isinstance(value, list)]
        calls = [id for message in messages_in(last) for id in calls_of(message)]
        for task in state.tasks:
            sent = isinstance(task.path[1], int)
            if task.id in askers and task.name in tool_nodes and not sent and len(calls) > 1:
                scene.link.notice(
                    f"{task.name} runs {len(calls)} tool calls as one task. If more than one of"
                    " them asks, LangGraph gives this answer to whichever asks first this time."
                )
