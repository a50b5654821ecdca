"""From an Agent Server's states to the rows that a saver would hold.

The ids are real. Versions, and the channels that start nodes, are made up from each state's tasks.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import msgpack
from xxhash import xxh32_intdigest

from inspector.history.channels import ERROR, INTERRUPT, NO_WRITES, SENDS, START
from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.history.task_ids import PULL, PUSH
from inspector.protocol.channels import GOTO, ROOT
from inspector.protocol.losses import FROM_JSON, UNNAMED
from inspector.sources import objects
from inspector.sources.mirror import HeldRows
from inspector.sources.runs import Runs, error_write
from inspector.sources.server.answers import Listed, ServerState, ServerTask
from inspector.storage import BlobRow, CheckpointRow, WriteRow
from inspector.values.model import lost
from inspector.values.objects import MESSAGE_TYPES

_CLASSES = {kind: name for name, kind in MESSAGE_TYPES.items()} | {
    f"{name}Chunk": f"{name}Chunk" for name in MESSAGE_TYPES
}


class _Made(NamedTuple):
    """What a checkpoint hands on to its children."""

    tasks: Sequence[ServerTask] = ()
    values: Mapping[str, bytes] = {}
    versions: Mapping[str, str] = {}
    seen: Mapping[str, Mapping[str, str]] = {}


class ServerRows:
    """Makes checkpoint rows of the states that an Agent Server gives.

    `runs` are those that made the states, by id. `first` is the thread's first checkpoint.
    """

    def __init__(
        self,
        listed: Listed,
        states: Iterable[ServerState],
        runs: Mapping[str, Mapping[str, Any]],
        first: str | None,
    ) -> None:
        self._listed, self._thread, self._first = listed, listed.thread_id, first
        self._inputs = {id: (run.get("kwargs") or {}).get("input") for id, run in runs.items()}
        self._runs = Runs(runs.values(), [msgspec.structs.asdict(listed)])
        self._states = sorted(states, key=lambda state: state.id)
        self._head = next((s.id for s in reversed(self._states) if not s.ns), None)
        self._unfinished = {t.id for s in self._states for t in s.tasks if t.result is None}
        self._children: dict[str | None, list[ServerState]] = defaultdict(list)
        for state in self._states:
            self._children[state.parent].append(state)
        self._made: dict[str | None, _Made] = {}
        self._shared: dict[bytes, bytes] = {}

    def rows(self) -> HeldRows:
        checkpoints = [(self._checkpoint(state), state.parent) for state in self._states]
        return HeldRows(checkpoints, [w for state in self._states for w in self._writes(state)])

    def _step_after(self, state: ServerState) -> ServerState | None:
        return next((s for s in self._children[state.id] if s.noted("source") == "loop"), None)

    def _tasks(self, state: ServerState) -> Sequence[ServerTask]:
        """Return the tasks that start from a state.

        The server leaves out a node after a join, and those of an undeclared subgraph.
        """
        if state.tasks:
            return state.tasks
        if self._children[state.id]:
            goes_on = self._step_after(state) is not None
        elif state.ns:
            goes_on = state.ns.rpartition(":")[2] in self._unfinished and not self._was_left(state)
        else:
            goes_on = state.id == self._head and self._listed.goes_on_from(state.id)
        return [ServerTask(state.id, UNNAMED)] if goes_on else []

    def _was_left(self, end: ServerState) -> bool:
        """Whether its caller went on to run another subgraph."""
        return any(state.ns == f"{end.ns}|1" for state in self._states)

    def _checkpoint(self, state: ServerState) -> CheckpointRow:
        before, tasks = self._made.get(state.parent, _Made()), self._tasks(state)
        values = {
            name: self._shared.setdefault(data := _pack(value, state.id), data)
            for name, value in _channels(msgspec.json.decode(state.values)).items()
        }
        values |= {name: _pack(v, state.id) for name, v in self._triggers(state, tasks).items()}
        ran = before.tasks if state.noted("source") == "loop" else ()
        written = {name for task in ran for name in _channels(task.result)}
        written |= {name for name in values if name.startswith((GOTO, "__"))}
        written |= {n for n in {*values, *before.values} if values.get(n) != before.values.get(n)}
        step = state.noted("step")
        number = step + 2 if type(step) is int else 1
        version = f"{number:032}.0.{xxh32_intdigest(state.id.encode())}"
        versions = {**before.versions, **dict.fromkeys(sorted(written), version)}
        seen = dict(before.seen)
        for task in ran:
            trigger = GOTO + task.name if GOTO + task.name in before.values else START
            is_pulled = task.send is None and trigger in before.versions
            old = seen.get(task.name, {})
            seen[task.name] = {trigger: before.versions[trigger]} if is_pulled else old
        self._made[state.id] = _Made(tasks, values, versions, seen)
        envelope = {
            "v": 4,
            "id": state.id,
            "ts": state.created_at or "",
            "channel_values": {name: None for name in values if name.startswith(GOTO)},
            "channel_versions": versions,
            "versions_seen": seen,
            "updated_channels": None,
        }
        blobs = [
            BlobRow(name, versions[name], "msgpack", len(data), data)
            for name, data in values.items()
            if not name.startswith(GOTO)
        ]
        encoded = msgspec.json.encode(envelope), msgspec.json.encode(self._metadata(state))
        return CheckpointRow(self._thread, state.ns, state.id, "json", *encoded, blobs)

    def _triggers(self, state: ServerState, tasks: Sequence[ServerTask]) -> dict[str, Any]:
        """Return the channels that would start these tasks."""
        if len(tasks) == 1 and (tasks[0].name == START or state.noted("source") == "input"):
            run = None if state.ns else self._inputs.get(state.noted("run_id"))
            given = tasks[0].result if tasks[0].name == START and tasks[0].result else run
            missing = lost("the server does not give this input", state.id)
            return {START: missing if given is None else given}
        triggers: dict[str, Any] = {GOTO + t.name: None for t in tasks if t.send is None}
        if sent := [task for task in tasks if task.send is not None]:
            reason = "the server does not give a Send's argument"
            triggers[SENDS] = [objects.send(t.name, lost(reason, t.id)) for t in sent]
        return triggers

    def _metadata(self, state: ServerState) -> dict[str, Any]:
        marker: dict[str, Any] = {"v": MARKER_VERSION, FROM_JSON: True}
        marker |= self._runs.marker(state.noted("run_id")).get(MARKER, {})
        if state.id == self._first and (origin := self._listed.origin):
            marker["origin"] = origin._asdict()
        # The values are whole, so no DeltaChannel is to be rebuilt.
        metadata = {k: v for k, v in (state.metadata or {}).items() if "delta_snapshot" not in k}
        return {**metadata, MARKER: marker}

    def _writes(self, state: ServerState) -> Iterator[WriteRow]:
        key, tasks = (self._thread, state.ns, state.id), self._made[state.id].tasks
        after = self._step_after(state)
        for task in tasks:
            writes = list(enumerate(self._results(state, task, after)))
            stops = [(-1, (ERROR, _error(task.error)))] if task.error else []
            if asked := [objects.question(q) for q in task.interrupts or () if isinstance(q, dict)]:
                stops.append((-3, (INTERRUPT, asked)))
            # In the order of their storing, as far as the thread's status tells it.
            has_failed = self._listed.status == "error" and not after
            writes = [*writes, *reversed(stops)] if has_failed else [*stops, *writes]
            path = f"~{PULL}, {task.name}" if task.send is None else f"~{PUSH}, {task.send:010}"
            for idx, (channel, value) in writes:
                yield WriteRow(*key, task.id, path, idx, channel, "msgpack", _pack(value, task.id))
        error = self._runs.error(self._thread)
        if error and state.id == self._head and not any(task.error for task in tasks):
            yield error_write(key, error)

    def _results(
        self, state: ServerState, task: ServerTask, after: ServerState | None
    ) -> list[tuple[str, Any]]:
        own, then = self._made[state.id], self._made[after.id] if after else _Made()
        if task.name == UNNAMED and after:
            reason = "the server does not give this step's tasks"
            writes: list[tuple[str, Any]] = [
                (name, lost(reason, f"{state.id} {name}"))
                for name, data in then.values.items()
                if data != own.values.get(name) and not name.startswith((GOTO, "__"))
            ]
        elif task.result is None:
            return []
        else:
            writes = [(n, v) for n, each in _channels(task.result).items() for v in _each(each)]
        if after and len(own.tasks) == 1:  # Among several, who chose what is next is not known.
            routes = self._triggers(after, then.tasks)
            writes += [(SENDS, send) for send in routes.pop(SENDS, ())] + list(routes.items())
        return writes or [(NO_WRITES, None)]


def _error(error: Any) -> Any:
    """Return a task's error as a value.

    The JavaScript server gives the name and the message of an error as JSON, in a text.
    """
    if isinstance(error, str) and error.startswith("{"):
        with suppress(ValueError):
            return msgspec.json.decode(error)
    return error


def _channels(values: Any) -> dict[str, Any]:
    return values if isinstance(values, dict) else {} if values is None else {ROOT: values}


def _each(result: Any) -> list[Any]:
    """Return a task's writes to one channel, of which there may be several."""
    several = isinstance(result, dict) and result.keys() == {"$writes"}
    return list(result["$writes"]) if several else [result]


def _pack(value: Any, origin: str) -> bytes:
    try:
        return msgpack.encode(_with_messages(value))
    except (OverflowError, RecursionError):
        return msgpack.encode(lost("it is too large a number, or nested too deeply", origin))


def _with_messages(value: Any) -> Any:
    """Return a value with its messages as objects.

    Of all classes, only a message's can be told from its JSON.
    """
    if isinstance(value, list):
        return [_with_messages(item) for item in value]
    if not isinstance(value, dict):
        return value
    is_message = "content" in value and "additional_kwargs" in value
    if is_message and (name := _CLASSES.get(str(value.get("type")))):
        return objects.message(name, value)
    return {key: _with_messages(item) for key, item in value.items()}
