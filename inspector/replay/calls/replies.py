"""Which of a recording's replies belongs to a call that is made today."""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from inspector.analysis.calls import ModelCall, calls_from
from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.calls.listing import checkpoints_of
from inspector.history import Checkpoint, History, graph_path
from inspector.protocol.calls import Begun, Position, forces_a_tool
from inspector.protocol.rows import Json
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import to_json

_NEARBY_CHECKPOINTS = 30
_SCHEMA_PARAMETERS = ("response_format", "output_format", "response_json_schema", "response_schema")


class RecordedReplies:
    """The nth task of a node that calls a model gets the replies that its nth had, in order.

    Nothing is read until a model is called.
    """

    def __init__(
        self, history: Callable[[], History], start: Checkpoint, task: RecordedTask | None = None
    ) -> None:
        """The recording is the branch through `start`, as far as `history` has that."""
        self._read, self._from, self._task = history, start, task
        self._left: dict[tuple[str, Position], list[ModelCall]] = {}
        self._passed = Counter[Position]()

    @classmethod
    def of_task(cls, task: RecordedTask) -> "RecordedReplies":
        return cls(lambda: task.history, task.checkpoint, task)

    @cached_property
    def _history(self) -> History:
        return self._read()

    @cached_property
    def _start(self) -> Checkpoint:
        return self._history.by_id.get(self._from.id, self._history.head)

    def pass_over(self, run: History) -> None:
        """Leave out as many tasks as a run has behind it."""
        tasks = _tasks_with_calls(run, checkpoints_of(run))
        self._passed.update(_position(task) for task, _ in tasks if task.task.finished)

    @cached_property
    def _queues(self) -> dict[Position, deque[list[ModelCall]]]:
        history, top = self._history, self._task
        line = checkpoints_of(history, self._start if top else None, self._tip())
        above = _position(top) if top else ()
        queues: dict[Position, deque[list[ModelCall]]] = defaultdict(deque)
        for task, calls in _tasks_with_calls(history, line):
            position = _position(task)
            if self._passed[position]:
                self._passed[position] -= 1
            elif position[: len(above)] == above:
                queues[position[len(above) :]].append(calls)
        return queues

    def _tip(self) -> Checkpoint:
        history = self._history
        tip = history.stack(self._start)[0]
        if self._task or tip in history.branch():
            return history.head
        while children := history.children(tip):
            tip = children[-1]
        return tip

    def take(self, call: Begun) -> ModelCall | None:
        left = self.left_for(call)
        for index, recorded in enumerate(left):
            if _may_answer(recorded, call):
                return left.pop(index)
        return None

    def left_for(self, call: Begun) -> list[ModelCall]:
        """The recorded calls of its task that nothing has taken."""
        if call.caller is None:
            return []
        if (key := (call.caller.task, call.caller.position)) not in self._left:
            queue = self._queues[call.caller.position]
            self._left[key] = queue.popleft() if queue else []
        return self._left[key]

    def models_of(self, path: tuple[str, ...]) -> set[str]:
        """Those that replied to a node, around the start."""
        history = self._history
        middle = history.checkpoints.index(self._start)
        near = history.checkpoints[max(middle - _NEARBY_CHECKPOINTS, 0) :]
        line = [self._start] if self._task else near[: 2 * _NEARBY_CHECKPOINTS]
        line = [each for each in line if graph_path(each.ns) == path[:-1]]
        return {
            model
            for task, calls in _tasks_with_calls(history, line)
            for call in calls
            if task.path == path and not call.purpose and (model := call.model)
        }


def _tasks_with_calls(
    history: History, line: Sequence[Checkpoint]
) -> Iterator[tuple[RecordedTask, list[ModelCall]]]:
    """With the calls of their last attempt that had replies."""
    with CapturedCalls(history) as captured:
        for checkpoint in history.walk(line, writes=True):
            by_task = defaultdict(list)
            for call in calls_from(history, checkpoint, captured):
                if call.message:
                    by_task[call.task].append(call)
            for task in history.tasks(checkpoint) if by_task else ():
                if calls := by_task.get(task.id):
                    last = [call for call in calls if call.run == calls[-1].run]
                    yield RecordedTask(history, checkpoint, task), last


def _position(task: RecordedTask) -> Position:
    caller = task.caller()
    return (*(_position(caller) if caller else ()), (task.task.name, task.send_index))


def _may_answer(recorded: ModelCall, call: Begun) -> bool:
    """A task may make calls whose replies it does not store, before the one whose reply it does."""
    if recorded.source == "captured" or call.purpose:
        return recorded.purpose == call.purpose
    assert recorded.message
    parameters, called = call.sent.parameters, recorded.message.tool_calls
    offered = {tool["name"] for tool in call.sent.tools}
    if called and not offered & {each.name for each in called} and _wants_structure(parameters):
        return False
    if called or recorded.message.invalid_calls:
        return True
    return not forces_a_tool(parameters) and (
        not _wants_structure(parameters) or _is_json(recorded.message.text)
    )


def _wants_structure(parameters: Json) -> bool:
    return (
        forces_a_tool(parameters)
        or any(name in parameters for name in _SCHEMA_PARAMETERS)
        or "format" in (parameters.get("output_config") or {})
    )


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def reply_fields(call: ModelCall) -> Json:
    """What the child makes a message of. It parses structured output anew."""
    assert call.message
    fields: Json = to_json(call.message.fields)
    kept = ("content", "id", "name", "invalid_tool_calls", "response_metadata", "usage_metadata")
    beside = {k: v for k, v in (fields.get("additional_kwargs") or {}).items() if k != "parsed"}
    calls = [
        {"name": each.name, "args": to_json(each.args), "id": each.id}
        for each in call.message.tool_calls
    ]
    known = {name: fields[name] for name in kept if fields.get(name) is not None}
    return {**known, "tool_calls": calls, "additional_kwargs": beside}
