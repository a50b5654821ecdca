"""Deciding on each model call of one run, and noting how it went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from inspector.analysis.calls import ModelCall, ModelChanges, Request
from inspector.analysis.calls.model import request_of, same_model
from inspector.errors import Refusal
from inspector.protocol.calls import Begun, Decision, Ended, ModelListener, Sent
from inspector.protocol.rows import Json
from inspector.replay.calls.replies import RecordedReplies, reply_fields
from inspector.replay.events import Notice, OnEvent
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import Cell
from inspector.values.messages import Message, as_message

NO_REPLY = "NoRecordedReply"


class CutShort(Refusal):
    """The child was killed at a call that must not be sent."""


class Made(NamedTuple):
    begun: Begun
    ended: Ended
    changed: Sequence[str]
    answered_by: ModelCall | None
    """The recorded call whose reply it took."""

    @property
    def sent(self) -> Sent:
        return self.ended.sent or self.begun.sent

    @property
    def reply(self) -> Message | None:
        return as_message(Cell(*self.ended.reply).value) if self.ended.reply else None

    def as_call(self, task: RecordedTask) -> ModelCall:
        """For a task that ran alone, whose place it takes."""
        begun, ended, reply = self.begun, self.ended, self.reply
        return ModelCall(
            task.checkpoint,
            task.step,
            task.task.id,
            begun.caller.path if begun.caller else task.path,
            "captured",
            request_of(self.sent),
            reply=reply.fields if reply else None,
            error=ended.error,
            seconds=ended.seconds,
            agent=begun.agent,
            purpose=begun.purpose,
            changed=self.changed,
            replayed=self.answered_by is not None,
        )


def system_prompt(sent: Sent) -> Request:
    """A request of those messages alone. The others are not decoded."""
    prompt = []
    for blob in sent.messages:
        if not Request(None, [message := Cell(*blob).value], (), {}).system_count:
            break
        prompt.append(message)
    return Request(sent.model, prompt, (), {})


@dataclass
class Steering(ModelListener):
    on_event: OnEvent
    on_call: Callable[[Made], None]
    changes: Sequence[ModelChanges] = ()
    """Later ones win."""
    recording: RecordedReplies | None = None
    recorded_replies: bool = False
    """Whether the recording answers, and nothing is sent."""
    _open: dict[int, Made] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._changes = list(self.changes)
        self._used: set[int] = set()
        self._prompts: dict[str, str] = {}
        self._seen: set[tuple[object, ...]] = set()

    def begun(self, call: Begun) -> Decision:
        system, parameters, reply = self._changes_to(call)
        given = ("system", system), ("parameters", parameters or None), ("reply", reply)
        changed = [name for name, value in given if value is not None]
        recorded = self.recording.take(call) if self.recorded_replies and self.recording else None
        if reply is not None:
            recorded = None
        elif recorded:
            reply = reply_fields(recorded)
        elif self.recorded_replies:
            return Decision(stop=_no_reply(call))
        elif not parameters.keys() & {"model", "model_name"}:
            self._warn_of_another_model(call)
        self._open[call.number] = Made(
            call, Ended(call.number, None, None, None, 0), changed, recorded
        )
        return Decision(system, parameters, reply)

    def _changes_to(self, call: Begun) -> tuple[str | None, Json, Json | None]:
        system, parameters, reply = None, Json(), None
        node = "/".join(call.caller.path) if call.caller else None
        for index, changes in reversed(list(enumerate(self._changes))):
            is_named = changes.node in (node, call.caller and call.caller.path[-1])
            if changes.node is not None and not (is_named and changes.agent in (None, call.agent)):
                continue
            parameters = {**changes.parameters, **parameters}
            if changes.parameters:
                self._used.add(index)
            if call.purpose:
                continue
            if changes.system is not None and system is None and self._takes_prompt(index, call):
                system = changes.system
            if changes.replies and reply is None:
                first, *rest = changes.replies
                reply = {"content": first} if isinstance(first, str) else first
                self._changes[index] = replace(changes, replies=rest)
        return system, parameters, reply

    def _takes_prompt(self, index: int, call: Begun) -> bool:
        """A prompt is one node's and one agent's. Within a task, it is that of the first call."""
        caller = call.caller
        owner = repr((caller and caller.path, call.agent))
        if (
            self.changes[index].node is None
            and self._prompts.setdefault(str(index), owner) != owner
        ):
            self._say_once(f"{_name(call)} keeps its own system prompt.")
            return False
        self._used.add(index)
        own = system_prompt(call.sent).system
        return caller is None or self._prompts.setdefault(caller.task, own) == own

    def _warn_of_another_model(self, call: Begun) -> None:
        asked, path = call.sent.model, call.caller.path if call.caller else None
        if not (asked and path and self.recording) or call.purpose or (path, asked) in self._seen:
            return
        self._seen.add((path, asked))
        try:
            recorded = self.recording.models_of(path)
        except Refusal as refusal:
            self._say_once(refusal.cause)
            return
        if recorded and not any(same_model(asked, each) for each in recorded):
            self._say_once(another_model(_name(call), asked, ", ".join(sorted(recorded))))

    def _say_once(self, text: str) -> None:
        if (text,) not in self._seen:
            self._seen.add((text,))
            self.on_event(Notice(text))

    def ended(self, call: Ended) -> None:
        if made := self._open.pop(call.number, None):
            self.on_call(made._replace(ended=call))

    def cornered(self, reason: str) -> None:
        raise CutShort(reason)

    def finish(self, *, whole: bool) -> None:
        """`whole` says that the run had its chance to use every change."""
        for number in list(self._open):
            self.ended(Ended(number, None, None, "It was stopped before the reply came.", 0))
        for index, changes in enumerate(self._changes if whole else ()):
            unused = (
                replace(changes, system=None, parameters={}) if index in self._used else changes
            )
            if unused:
                whose = f" by {changes.node}" if changes.node else ""
                self._say_once(
                    f"No call{whose} of a chat model took your change: {unused.summary}."
                )


def another_model(node: str, asked: str, recorded: str) -> str:
    return f"The model differs: {node} now calls {asked}, and the recording has {recorded}."


def _name(call: Begun) -> str:
    return "/".join(call.caller.path) if call.caller else "A thread that a node started"


def _no_reply(call: Begun) -> str:
    purpose = f" for {call.purpose}" if call.purpose else ""
    return (
        f"{_name(call)} calls {call.sent.model or 'a model'}{purpose}, and no reply to that call"
        " is recorded. Nothing was sent."
    )
