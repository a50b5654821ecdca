"""Deciding on each model call of one run, and noting how it went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from inspector.analysis.calls import ModelCall, ModelChanges, ModelRequest
from inspector.analysis.calls.bodies import (
    has_parameter,
    model_of,
    read_request,
    with_parameter,
    with_system,
)
from inspector.analysis.calls.model import same_model, system_prompt
from inspector.errors import Refusal
from inspector.protocol.calls import (
    Begun,
    Decision,
    Ended,
    HttpRequest,
    ModelListener,
    Outgoing,
    Ruling,
)
from inspector.protocol.rows import Json
from inspector.replay.calls.made import Made
from inspector.replay.calls.replies import RecordedReplies, answer_with
from inspector.replay.events import Notice, OnEvent
from inspector.values import one_line, preview

NO_REPLY = "NoRecordedReply"
_MODEL = ("model", "model_name")


class CutShort(Refusal):
    """The child was killed at a call that must not be sent."""


@dataclass
class _OpenCall:
    made: Made
    system: str | None = None
    parameters: Json = field(default_factory=dict)
    reply: Json | None = None


@dataclass
class Steering(ModelListener):
    on_event: OnEvent
    on_call: Callable[[Made], None]
    changes: Sequence[ModelChanges] = ()
    """Later ones win."""
    recording: RecordedReplies | None = None
    recorded_replies: bool = False
    """Whether the recording answers, and nothing is sent."""
    uncached: bool = False
    """Whether a model is asked even where a cache has its reply."""
    _open: dict[int, _OpenCall] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._changes = list(self.changes)
        self._used: set[int] = set()
        self._prompts: dict[str, str] = {}
        self._seen: set[tuple[object, ...]] = set()
        self.unanswered: list[Made] = []
        """The calls at which a task was stopped, for want of a recorded reply."""

    def begun(self, call: Begun) -> Decision:
        opened = self._open[call.number] = _OpenCall(Made(call, Ended(call.number)))
        if call.sent:
            self._choose_changes(opened, system_prompt(call.sent).system)
        sends = opened.reply is None and not self.recorded_replies
        return Decision(opened.system, opened.parameters, sends, self.uncached)

    def ready(self, call: Outgoing) -> Ruling:
        opened = self._open[call.number]
        if not opened.made.begun.sent and call.http and call.http.kind == "chat" and self.changes:
            self._choose_changes(opened, read_request(call.http).system)
        try:
            http = (
                _with_changes(call.http, opened, has_parameters=call.has_parameters)
                if call.http
                else None
            )
        except Refusal as refusal:
            del self._open[call.number]
            return Ruling(refusal=f"{refusal.cause} Nothing was sent.")
        made = opened.made = replace(opened.made, ended=Ended(call.number, call.sent, http=http))
        if opened.reply is not None:
            return Ruling(reply=opened.reply)
        if not self.recorded_replies:
            return Ruling(request=None if http == call.http else http)
        if not (recorded := self.recording and self.recording.take(made)):
            del self._open[call.number]
            self.unanswered.append(made)
            return Ruling(
                stop=_no_reply(made, self.recording.left_for(made) if self.recording else ())
            )
        opened.made = made.taking(recorded)
        self._say_how_matched(opened.made, recorded)
        return answer_with(recorded, made)

    def _say_how_matched(self, made: Made, recorded: ModelCall) -> None:
        if recorded.request is None:
            self._say_once(
                f"No request of {made.node} was captured, so its replies are handed out in the"
                " recorded order, whatever it asks today."
            )
        elif made.request_changes:
            self._say_once(
                f"{made.node} asks something other than it did, and gets the recorded reply by its"
                " place. No model has seen today's request."
            )

    def _choose_changes(self, opened: _OpenCall, own_prompt: str) -> None:
        call = opened.made.begun
        node = "/".join(call.caller.path) if call.caller else None
        for index, changes in reversed(list(enumerate(self._changes))):
            is_named = changes.node in (node, call.caller and call.caller.path[-1])
            if changes.node is not None and not (is_named and changes.agent in (None, call.agent)):
                continue
            opened.parameters = {**changes.parameters, **opened.parameters}
            if changes.parameters:
                self._used.add(index)
            if call.purpose:
                continue
            is_open = changes.system is not None and opened.system is None
            if is_open and self._takes_prompt(index, opened.made, own_prompt):
                opened.system = changes.system
            if changes.replies and opened.reply is None:
                first, *rest = changes.replies
                opened.reply = {"content": first} if isinstance(first, str) else first
                self._changes[index] = replace(changes, replies=rest)
        given = {"system": opened.system, "parameters": opened.parameters or None}
        changed = (name for name, it in {**given, "reply": opened.reply}.items() if it is not None)
        opened.made = replace(opened.made, changed=tuple(changed))

    def _takes_prompt(self, index: int, made: Made, own: str) -> bool:
        """Whether a changed system prompt is meant for this call.

        A prompt is one node's and one agent's. Within a task, it is that of the first call.
        """
        caller = made.begun.caller
        owner = repr((caller and caller.path, made.begun.agent))
        if (
            self.changes[index].node is None
            and self._prompts.setdefault(str(index), owner) != owner
        ):
            self._say_once(f"{made.node} keeps its own system prompt.")
            return False
        self._used.add(index)
        return caller is None or self._prompts.setdefault(caller.task, own) == own

    def _warn_of_another_model(self, made: Made) -> None:
        begun, http = made.begun, made.ended.http
        asked = model_of(http) if http else begun.sent.model if begun.sent else None
        path = begun.caller.path if begun.caller else None
        if not (asked and path and self.recording) or begun.purpose or (path, asked) in self._seen:
            return
        self._seen.add((path, asked))
        if not ModelRequest(asked, (), (), {}, http).names_its_model:
            return
        try:
            recorded = self.recording.models_of(path)
        except Refusal as refusal:
            self._say_once(refusal.cause)
            return
        if recorded and not any(same_model(asked, each) for each in recorded):
            self._say_once(another_model(made.node, asked, ", ".join(sorted(recorded))))

    def _say_once(self, text: str) -> None:
        if (text,) not in self._seen:
            self._seen.add((text,))
            self.on_event(Notice(text))

    def ended(self, call: Ended) -> None:
        if opened := self._open.pop(call.number, None):
            made = replace(opened.made, ended=call._replace(http=opened.made.ended.http))
            was_sent = opened.reply is None and not self.recorded_replies
            if was_sent and not opened.parameters.keys() & set(_MODEL):
                self._warn_of_another_model(made)
            self.on_call(made)

    def stop_would_be_caught(self, reason: str) -> None:
        raise CutShort(reason)

    def finish(self, *, whole: bool) -> None:
        """End the calls that are still open, and report the changes that were not used.

        `whole` says that the run had its chance to use every change.
        """
        for opened in list(self._open.values()):
            self.ended(opened.made.ended._replace(error="It was stopped before the reply came."))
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


def no_longer_made(call: ModelCall) -> str:
    """Return the sentence for a recorded call that today's code did not make."""
    asked = [*call.request.texts(-1), ""][0] if call.request else ""
    return (
        f"{call.node} no longer makes a call that it made from step {call.step}:"
        f' "{one_line(asked, 60)}".'
    )


def _with_changes(http: HttpRequest, opened: _OpenCall, *, has_parameters: bool) -> HttpRequest:
    """Return the request with the user's changes, as far as LangChain has not made them.

    Raises `Refusal` for one that would not reach the provider.
    """
    node, in_langchain = opened.made.node, opened.made.begun.sent is not None
    if opened.reply is not None and not in_langchain:
        raise Refusal(
            f"{node} calls a provider's own client, and a reply by hand can stand in only for a"
            " LangChain model's."
        )
    if opened.system is not None and read_request(http).system.strip() != opened.system.strip():
        if changed := with_system(http, opened.system):
            http = changed
        elif not in_langchain or opened.system not in read_request(http).text:
            raise Refusal(f"The request of {node} has no place for a system prompt.")
    for name, value in opened.parameters.items():
        if name in _MODEL and model_of(http) == value:
            continue
        if name in _MODEL or value is None or not (in_langchain and has_parameters):
            http = with_parameter(http, name, value)
        elif not has_parameter(read_request(http), name, value):
            raise Refusal(
                f"{node} would not send {name}={preview(value, 40)}: LangChain's client for"
                f" {model_of(http)} leaves it out."
            )
    return http


def _no_reply(made: Made, left: Sequence[ModelCall]) -> str:
    purpose = f" for {made.begun.purpose}" if made.begun.purpose else ""
    reason = "no reply to that call is recorded"
    if len(left) > 1 and all(call.request for call in left):
        reason = (
            f"its request has changed, so that any of {len(left)} recorded replies could be meant"
        )
    model = made.request.model or "a model"
    return f"{made.node} calls {model}{purpose}, and {reason}. Nothing was sent."
