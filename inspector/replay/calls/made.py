"""A model call that today's code makes."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from inspector.analysis.calls import ModelCall, ModelRequest, request_changes
from inspector.analysis.calls.bodies import read_request
from inspector.analysis.calls.model import NO_CHAT, request_of
from inspector.analysis.calls.responses import read_response
from inspector.analysis.diff.values import Change
from inspector.protocol.calls import Begun, Ended
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import Cell, to_json
from inspector.values.messages import Message, as_message

_MONTH = r"(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?"
DATE_OR_TIME = re.compile(
    r"\b(\d{4}-\d\d-\d\dT?|\d\d?[./]\d\d?[./]\d{4}|(Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"
    rf"|(\d\d? )?{_MONTH}( \d\d?(st|nd|rd|th)?)?,? \d{{4}}|(Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b)"
    r"|\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?"
)


def _is_only_the_time(change: Change) -> bool:
    old, new = (DATE_OR_TIME.sub("", str(to_json(side))) for side in (change.old, change.new))
    return change.kind == "changed" and old == new


@dataclass(frozen=True)
class Made:
    """A call as it was made today, and the recorded call that answered it, if one did."""

    begun: Begun
    ended: Ended
    """As much as is known so far, with the request as it was sent."""
    changed: tuple[str, ...] = ()
    answered_by: ModelCall | None = None
    """The recorded call whose reply it took."""

    def taking(self, recorded: ModelCall | None) -> "Made":
        """Return it as answered by a recorded call. A long request is not read a second time."""
        answered = replace(self, answered_by=recorded)
        if "request" in vars(self):
            vars(answered)["request"] = self.request
        return answered

    @property
    def node(self) -> str:
        return "/".join(self.begun.caller.path) if self.begun.caller else "A thread of a node"

    @property
    def is_chat(self) -> bool:
        return self.begun.purpose not in NO_CHAT

    @cached_property
    def request(self) -> ModelRequest:
        """What left, or would have. Where there is no body, it is LangChain's view."""
        if http := self.ended.http:
            return read_request(http)
        return self.in_langchain or ModelRequest(None, (), (), {})

    @cached_property
    def in_langchain(self) -> ModelRequest | None:
        sent = self.ended.sent or self.begun.sent
        return request_of(sent) if sent else None

    @cached_property
    def reply(self) -> Message | None:
        if reply := self.ended.reply:
            return as_message(Cell(*reply).value)
        return as_message(read_response(self.ended.response)) if self.ended.response else None

    def changes_from(self, recorded: ModelRequest) -> list[Change]:
        """Return how its request differs from a captured one.

        Where only one of the two has a body, only their words can be compared.
        """
        own = self.request if recorded.http else self.in_langchain
        if own and bool(own.http) == bool(recorded.http):
            return request_changes(recorded, own)
        return request_changes(recorded.as_words(), self.request.as_words())

    @cached_property
    def request_changes(self) -> list[Change]:
        """From the captured request whose reply it took, to its own."""
        recorded = self.answered_by.request if self.answered_by else None
        return self.changes_from(recorded) if recorded else []

    @property
    def is_borrowed(self) -> bool:
        """Whether it took a recorded reply that is known to be for another request."""
        if (recorded := self.answered_by) is None:
            return False
        if recorded.request is None:
            return bool(self.changed)
        return recorded.borrowed or "reply" in recorded.changed or bool(self.request_changes)

    @property
    def is_borrowed_beyond_time(self) -> bool:
        """Like `is_borrowed`, but a prompt that only tells another date or time is the same."""
        recorded = self.answered_by
        if not (recorded and recorded.request) or recorded.borrowed or "reply" in recorded.changed:
            return self.is_borrowed
        return not all(map(_is_only_the_time, self.request_changes))

    def as_call(self, task: RecordedTask) -> ModelCall:
        """Return it as a call of a task that ran alone."""
        begun, ended, reply = self.begun, self.ended, self.reply
        return ModelCall(
            task.checkpoint,
            task.step,
            task.task.id,
            begun.caller.path if begun.caller else task.path,
            "captured",
            self.request,
            reply=reply.fields if reply else None,
            error=ended.error,
            seconds=ended.seconds,
            agent=begun.agent,
            purpose=begun.purpose,
            changed=self.changed,
            replayed=self.answered_by is not None,
            borrowed=self.is_borrowed,
        )
