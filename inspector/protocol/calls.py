"""A call of a chat model: what it was sent, who made it, and what is to be done about it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .rows import Blob, Json

Position = tuple[tuple[str, int | None], ...]
"""The node and the Send of a task, after those of the tasks that enclose it."""

CONNECTION_SETTING = re.compile(
    r"header|secret|passw|credential|authori[sz]ation|cookie|(^|_)(auth|token)$|api[-_]?key"
    r"|(access|private|subscription)[-_]key|^key$|^(base|api)_url$|api_base$|endpoint$|proxy"
    r"|(^|_)client$|^extra_query$|^max_retries$|timeout$",
    re.IGNORECASE,
)
"""The names of settings that say how a model is reached. They are no part of a request."""


class Sent(NamedTuple):
    model: str | None
    messages: Sequence[Blob]
    tools: Sequence[Json]
    """Each has `name`, `description` and `parameters`."""
    parameters: Json


def forces_a_tool(parameters: Json) -> bool:
    choice = parameters.get("tool_choice")
    kind = choice.get("type") if isinstance(choice, dict) else choice
    return kind not in (None, False, "auto", "none")


class Caller(NamedTuple):
    """A task, and the checkpoint that it started from."""

    checkpoint: str
    task: str
    path: tuple[str, ...]
    position: Position


class Begun(NamedTuple):
    number: int
    caller: Caller | None
    """None where it cannot be told which of several tasks made it."""
    agent: str | None
    """The name that its agent was given. Subagents share one path."""
    purpose: str | None
    """Where middleware makes it for its own ends, such as `summarization`."""
    sent: Sent


class Decision(NamedTuple):
    system: str | None = None
    parameters: Json | None = None
    reply: Json | None = None
    """The fields of a message that stands in for the model's. Then nothing is sent."""
    stop: str | None = None
    """Why the task must end here, with nothing sent."""


class Ended(NamedTuple):
    number: int
    sent: Sent | None
    """Where a decision changed it."""
    reply: Blob | None
    error: str | None
    seconds: float


class ModelListener:
    """The parent's side of the calls of one request. This one lets them all go out unseen."""

    def begun(self, call: Begun) -> Decision:
        return Decision()

    def ended(self, call: Ended) -> None:
        pass

    def cornered(self, reason: str) -> None:
        """The user's code would catch the stop, so the child waits to be killed."""
