"""Which of a recording's replies belongs to a call that is made today.

It is the reply to the same request of the same node. Failing that, today's task is paired with a
recorded one, and takes a reply of that task if only one can be meant.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from inspector.analysis.calls import ModelCall, ModelRequest, calls_from
from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.calls.listing import checkpoints_of
from inspector.history import Checkpoint, History, graph_path
from inspector.history.channels import SENDS
from inspector.protocol.calls import Caller, HttpRequest, Ruling, TaskPosition, forces_a_tool
from inspector.protocol.rows import Json
from inspector.replay.calls.made import Made
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import opened, to_json
from inspector.values.generated import no_ids
from inspector.values.sameness import essence
from inspector.values.secrets import WITHHELD

_NEARBY_CHECKPOINTS = 30
_MODELS_ID = re.compile(r"(lc_run--|run--?|chatcmpl-|msg_|resp_)[\w-]{20}")
_TIME_OF_DAY = re.compile(r"\d\d:\d\d[:.\d]*")
_SCHEMA_PARAMETERS = {"response_format", "output_format", "format", "textFormat"}
_SCHEMA_PARAMETERS |= {"response_json_schema", "response_schema"}
_SCHEMA_PARAMETERS |= {"responseJsonSchema", "responseSchema"}


@dataclass(eq=False)
class _RecordedReply:
    call: ModelCall
    is_spare: bool
    """It is an error, or from an earlier attempt of its task, so it is for that request alone."""
    taken: bool = False
    by_order: bool = False

    @cached_property
    def words(self) -> set[str]:
        return set(self.call.request.text.split()) if self.call.request else set()


@dataclass(eq=False)
class _Visit:
    """A recorded task that called a model."""

    task: RecordedTask
    position: TaskPosition
    replies: list[_RecordedReply]
    paired: bool = False

    def replies_for(self, made: Made) -> list[_RecordedReply]:
        """Parallel jobs may all ask the same, and each is to get the reply that it got then."""
        return sorted(self.replies, key=lambda r: (r.is_spare, r.call.lane != made.begun.lane))


class RecordedReplies:
    """Hands out each reply of a recording once. Nothing is read until that is needed."""

    def __init__(
        self, history: Callable[[], History], start: Checkpoint, task: RecordedTask | None = None
    ) -> None:
        """The recording is the branch through `start`, as far as `history` has that."""
        self._read, self._from, self._task = history, start, task
        self._pairs: dict[tuple[str, TaskPosition], _Visit | None] = {}
        self._passed = Counter[TaskPosition]()
        self._read_run: Callable[[], History] | None = None

    @classmethod
    def of_task(cls, task: RecordedTask) -> "RecordedReplies":
        return cls(lambda: task.history, task.checkpoint, task)

    @cached_property
    def _history(self) -> History:
        return self._read()

    @cached_property
    def _start(self) -> Checkpoint:
        return self._history.by_id.get(self._from.id, self._history.head)

    def follow(self, run: Callable[[], History]) -> None:
        """Leave out as many tasks as a run has behind it, and read its Sends as it goes on."""
        self._read_run, history = run, run()
        tasks = _tasks_with_calls(history, checkpoints_of(history))
        self._passed.update(_position(task) for task, _ in tasks if task.task.finished)

    @cached_property
    def _visits(self) -> dict[tuple[str, ...], list[_Visit]]:
        """By node, oldest first."""
        history, top = self._history, self._task
        line = checkpoints_of(history, self._start if top else None, self._tip())
        above = _position(top) if top else ()
        visits = defaultdict(list)
        for task, calls in _tasks_with_calls(history, line):
            position = _position(task)
            if self._passed[position]:
                self._passed[position] -= 1
            elif position[: len(above)] == above:
                visits[task.path].append(_Visit(task, position[len(above) :], _replies(calls)))
        return visits

    def _tip(self) -> Checkpoint:
        history = self._history
        tip = history.stack(self._start)[0]
        if self._task or tip in history.branch():
            return history.head
        while children := history.children(tip):
            tip = children[-1]
        return tip

    def take(self, made: Made) -> ModelCall | None:
        """Return the recorded call whose reply this one gets, or None if there is none."""
        if (caller := made.begun.caller) is None:
            return None
        key, visits = (caller.task, caller.position), self._visits[caller.path]
        own = self._pairs.get(key)
        # The same request may have been made twice, with two replies: the nearest goes first.
        for visit in sorted(visits, key=lambda v: (v is not own, v.position != caller.position)):
            for reply in visit.replies_for(made):
                if not reply.taken and _is_same_request(reply.call, made):
                    if key not in self._pairs and not visit.paired:
                        self._pairs[key], visit.paired = visit, True
                    reply.taken = True
                    return reply.call
        if key not in self._pairs:
            own = self._pairs[key] = self._next_visit(caller)
        if meant := _only_one_meant(own, made) if own else None:
            meant.taken = meant.by_order = True
        return meant.call if meant else None

    def _next_visit(self, caller: Caller) -> _Visit | None:
        waiting = [visit for visit in self._visits[caller.path] if not visit.paired]
        position = self._as_recorded(caller, waiting[0].task) if waiting else None
        if visit := next((each for each in waiting if each.position == position), None):
            visit.paired = True
        return visit

    def _as_recorded(self, caller: Caller, like: RecordedTask) -> TaskPosition | None:
        """Return a task's position with the index that each Send had then. None if it is new."""
        if not self._read_run or all(index is None for _, index in caller.position):
            return caller.position
        run, position = self._read_run(), list(caller.position)
        own = run.by_id.get(caller.checkpoint)
        # A subgraph's first step may start before its row is stored.
        frames = run.stack(own) if own else [run.head]
        recorded = self._history.stack(like.checkpoint)
        for depth, (now, then) in enumerate(zip(frames, recorded, strict=False)):
            if depth < len(position) and (index := position[depth][1]) is not None:
                index = _paired_send(_sends(run, now), _sends(self._history, then), index)
                if index is None:
                    return None
                position[depth] = position[depth][0], index
        return tuple(position)

    def left_for(self, made: Made) -> list[ModelCall]:
        """Return the recorded calls of a call's task that nothing has taken."""
        caller = made.begun.caller
        visit = self._pairs.get((caller.task, caller.position)) if caller else None
        return [reply.call for reply in visit.replies if _is_left(reply)] if visit else []

    def unasked(self, *, stored_too: bool = False) -> list[ModelCall]:
        """Return the captured chat calls that were not made again, in the turns that were run.

        `stored_too` adds those of which only a reply is known, if a model surely gave it.
        """
        history, visits = self._history, [v for each in self._visits.values() for v in each]
        run = [self._start, *(visit.task.checkpoint for visit in visits if visit.paired)]
        last = max(map(history.turn_number, run))
        return [
            reply.call
            for visit in visits
            for reply in visit.replies
            if _is_left(reply) and reply.call.is_chat
            if reply.call.source == "captured" or (stored_too and _has_a_models_id(reply.call))
            if self._start.id <= visit.task.checkpoint.id
            if history.turn_number(visit.task.checkpoint) <= last
        ]

    def models_of(self, path: tuple[str, ...]) -> set[str]:
        """Return the models that a node asked, or that replied to it, around the start."""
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


def _has_a_models_id(call: ModelCall) -> bool:
    """Code that writes a reply by hand may give it a count of tokens, but hardly such an id."""
    return bool(call.message and _MODELS_ID.match(call.message.id or ""))


def _is_left(reply: _RecordedReply) -> bool:
    return not (reply.taken or reply.is_spare)


def _tasks_with_calls(
    history: History, line: Sequence[Checkpoint]
) -> Iterator[tuple[RecordedTask, list[ModelCall]]]:
    """Yield each task with those of its calls that have a reply or a provider's error."""
    with CapturedCalls(history) as captured:
        for checkpoint in history.walk(line, writes=True):
            by_task = defaultdict(list)
            for call in calls_from(history, checkpoint, captured):
                if call.message or call.response:
                    by_task[call.task].append(call)
            for task in history.tasks(checkpoint) if by_task else ():
                if calls := by_task.get(task.id):
                    yield RecordedTask(history, checkpoint, task), calls


def _replies(calls: list[ModelCall]) -> list[_RecordedReply]:
    """Return the last attempt's first. An error is left out where the same was asked again."""
    last = calls[-1].run
    kept = [
        call
        for at, call in enumerate(calls)
        if not call.error or not any(later.request == call.request for later in calls[at + 1 :])
    ]
    kept.sort(key=lambda call: call.run != last)
    return [_RecordedReply(call, call.run != last or bool(call.error)) for call in kept]


def _position(task: RecordedTask) -> TaskPosition:
    caller = task.caller()
    return (*(_position(caller) if caller else ()), (task.task.name, task.send_index))


def _sends(history: History, checkpoint: Checkpoint) -> list[str]:
    sends = opened(cell.value) if (cell := history.cell(checkpoint, SENDS)) else []
    listed = sends if isinstance(sends, list) else []
    return [json.dumps(to_json(essence(send, no_ids)), sort_keys=True) for send in listed]


def _paired_send(now: list[str], then: list[str], index: int) -> int | None:
    """Return the recorded Send with the same argument, or else the one whose place this took."""
    if index >= len(now):
        return index
    same = [at for at, send in enumerate(then) if send == now[index]]
    if (earlier := now[:index].count(now[index])) < len(same):
        return same[earlier]
    return index if len(now) == len(then) and then[index] not in now else None


def _is_same_request(recorded: ModelCall, made: Made) -> bool:
    request = recorded.request
    if not (request and _can_deliver(recorded, made)):
        return False
    # Comparing the ends first spares nearly all the work in a long conversation.
    own = made.request if request.http else made.in_langchain or made.request
    if list(request.texts(-1))[-1:] != list(own.texts(-1))[-1:]:
        return False
    return not made.changes_from(request)


def _can_deliver(recorded: ModelCall, made: Made) -> bool:
    """Whether a recorded reply has the form that this call needs.

    A LangChain model takes a message. Any other client needs a response of the same form.
    """
    if recorded.purpose != made.begun.purpose:
        return False
    if made.begun.sent and recorded.message:
        return True
    http, response = made.ended.http, recorded.response
    then = recorded.request.http if recorded.request else None
    if not (http and response and then):
        return False
    return bool(recorded.error) or _way(http) == _way(then)


def _way(http: HttpRequest) -> tuple[str, bool]:
    """Return the endpoint, without the model in its path, and whether a stream is asked for."""
    return re.split("[/:]", http.path)[-1], bool(http.body.get("stream"))


def _only_one_meant(visit: _Visit, made: Made) -> _RecordedReply | None:
    """Return the reply of a recorded task that a changed or unknown request must stand for."""
    possible = [
        reply
        for reply in visit.replies_for(made)
        if not reply.is_spare and (reply.by_order or not reply.taken)
        if _can_deliver(reply.call, made)
    ]
    if not any(reply.call.request for reply in possible):
        return next((r for r in possible if not r.taken and _fits(r.call, made.request)), None)
    return next((reply for reply in _nearest(possible, made.request) if not reply.taken), None)


def _nearest(replies: list[_RecordedReply], request: ModelRequest) -> list[_RecordedReply]:
    """Return those whose request is clearly the most like this one, by the words that part them."""
    asked = set(request.text.split())
    each = [reply.words for reply in replies]
    parting = set[str]().union(*each) - set.intersection(*each)
    # A time or an id is new in each run, so its absence says nothing.
    parting = {word for word in parting if word in asked or not any(map(str.isdigit, word))}
    distances = [len((words ^ asked) & parting) for words in each]
    least = min(distances)
    near = [r for r, distance in zip(replies, distances, strict=True) if distance <= 2 * least]
    # Several may stand for it only if they asked the same, but for the time of day.
    talks = {_TIME_OF_DAY.sub("", r.call.request.text) for r in near if r.call.request}
    return near if len(talks) == 1 else []


def _fits(stored: ModelCall, request: ModelRequest) -> bool:
    """Whether a stored reply can be the answer to a request.

    A task may make calls whose replies it does not store, before the one whose reply it does.
    """
    assert stored.message
    called, forced = stored.message.tool_calls, forces_a_tool(request.parameters)
    structured = forced or _has_schema(request.parameters)
    offered = {tool["name"] for tool in request.tools}
    if called and structured and not offered & {each.name for each in called}:
        return False
    if called or stored.message.invalid_calls:
        return True
    return not forced and (not structured or _is_json(stored.message.text))


def _has_schema(parameters: Json) -> bool:
    for name, value in parameters.items():
        if name in _SCHEMA_PARAMETERS and value and value != {"type": "text"}:
            return True
        if isinstance(value, dict) and name != "audio" and _has_schema(value):
            return True
    return False


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def answer_with(recorded: ModelCall, made: Made) -> Ruling:
    """Return the ruling that gives a call this recorded reply."""
    if WITHHELD in json.dumps(to_json(recorded.reply)):
        return Ruling(stop=f"A secret was left out of this copy of {made.node}'s recorded reply.")
    if not (made.begun.sent and (message := recorded.message)):
        return Ruling(response=recorded.response)
    fields: Json = to_json(message.fields)
    kept = ("content", "id", "name", "invalid_tool_calls", "response_metadata", "usage_metadata")
    known = {name: fields[name] for name in kept if fields.get(name) is not None}
    # The child parses structured output anew.
    beside = {k: v for k, v in (fields.get("additional_kwargs") or {}).items() if k != "parsed"}
    calls = [{"name": c.name, "args": to_json(c.args), "id": c.id} for c in message.tool_calls]
    reply = {**known, "tool_calls": calls, "additional_kwargs": beside}
    return Ruling(reply=reply, choices=recorded.choices)
