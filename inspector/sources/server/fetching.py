"""Getting a thread's states, page by page, and finding its subgraphs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from inspector.history.channels import START
from inspector.history.tree import task_namespace
from inspector.sources.server.answers import Listed, ServerState, ServerTask
from inspector.sources.server.client import Client, ServerSaid, side_by_side

# Every state is whole, so pages begin small.
_FIRST_PAGE = 10
_LARGEST_PAGE = 200
_RUNS_PAGE = 100
# No request lists namespaces. A node that had no subgraph this often is taken to have none.
_PROBES = 5


def read_thread(client: Client, thread: str) -> Listed | None:
    try:
        return client.read(f"/threads/{thread}", Listed)
    except ServerSaid as said:
        if said.status == 404:
            return None
        raise


def read_runs(client: Client, thread: str) -> Iterator[dict[str, Any]]:
    for offset in count(0, _RUNS_PAGE):
        path = f"/threads/{thread}/runs?limit={_RUNS_PAGE}&offset={offset}"
        yield from (page := client.read(path, list[dict[str, Any]]))
        if len(page) < _RUNS_PAGE:
            return


def read_states(
    client: Client,
    thread: str,
    ns: str = "",
    size: int = _FIRST_PAGE,
    before: str | None = None,
    **body: Any,
) -> Iterator[ServerState]:
    """Newest first. A page is asked for only when the one before is used up."""
    if ns:
        body["checkpoint"] = {"checkpoint_ns": ns}
    seen: set[str] = set()
    while True:
        page = _read_page(client, thread, {**body, "limit": size}, before)
        new = [state for state in page if state.id and state.id not in seen]
        yield from new
        if len(page) < size or not new:
            return
        seen.update(state.id for state in new)
        before = new[-1].id
        size = min(max(size * 4, _FIRST_PAGE), _LARGEST_PAGE)


def _read_page(
    client: Client, thread: str, body: dict[str, Any], before: str | None
) -> list[ServerState]:
    path = f"/threads/{thread}/history"
    if before is None:
        return client.read(path, list[ServerState], body)
    try:
        config = {"configurable": {"checkpoint_id": before}}
        return client.read(path, list[ServerState], {**body, "before": config})
    except ServerSaid as said:
        if said.status != 400:
            raise
    # The JavaScript server takes only an id.
    return client.read(path, list[ServerState], {**body, "before": before})


class Subgraphs:
    """Finds the states inside tasks. One that a node builds as it runs is declared nowhere."""

    def __init__(self, client: Client, thread: str) -> None:
        self._client, self._thread = client, thread
        self._probed: Counter[str] = Counter()
        self._callers: set[str] = set()
        self._remembering: set[str] = set()

    def under(self, states: Sequence[ServerState]) -> list[ServerState]:
        found: dict[tuple[str, str], ServerState] = {}
        self._remembering.clear()
        waiting = _tasks(states)
        while chosen := {ns: task for ns, task in waiting.items() if self._is_worth_asking(task)}:
            waiting = {ns: task for ns, task in waiting.items() if ns not in chosen}
            inner = [s for each in side_by_side(self._calls, chosen.items()) for s in each]
            waiting |= _tasks([s for s in inner if (s.ns, s.id) not in found])
            found |= {(s.ns, s.id): s for s in inner}
        return list(found.values())

    def _is_worth_asking(self, task: ServerTask) -> bool:
        self._probed[task.name] += 1
        is_likely = task.checkpoint or task.result is None or _ran_tools(task)
        return bool(is_likely) or task.name in self._callers or self._probed[task.name] <= _PROBES

    def _calls(self, place: tuple[str, ServerTask]) -> list[ServerState]:
        ns, task = place
        found: list[ServerState] = []
        # A subgraph that keeps its state has one namespace, and gives all of it for each call.
        if (shared := ns.removesuffix(f":{task.id}")) in self._remembering:
            return found
        for number in count():
            asked = f"{ns}|{number}" if number else ns
            try:
                states = list(read_states(self._client, self._thread, asked))
            except ServerSaid:
                if task.checkpoint and not number:
                    raise
                break
            if not states:
                break
            self._callers.add(task.name)
            found += states
            if states[0].ns != asked:
                self._remembering.add(shared)
                break
        return found


def _tasks(states: Sequence[ServerState]) -> dict[str, ServerTask]:
    """Return the tasks of these states, by the namespace that a subgraph of each would have."""
    return {
        task_namespace(state.ns, task.name, task.id): task
        for state in states
        for task in state.tasks
        if task.name != START
    }


def _ran_tools(task: ServerTask) -> bool:
    """Whether a task returned tool results. Now and then such a tool is a subagent."""
    said = task.result.get("messages") if isinstance(task.result, dict) else None
    return any(
        isinstance(each, dict) and "tool_call_id" in each
        for each in (said if isinstance(said, list) else [said])
    )
