"""A call of a model, and its JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from inspector.history import Checkpoint
from inspector.protocol.calls import HttpRequest, HttpResponse, Sent
from inspector.protocol.rows import Json
from inspector.values import Cell, Value, to_json
from inspector.values.messages import Message, Usage, as_message

CallSource = Literal["captured", "rebuilt", "stored"]
NO_CHAT = ("token count", "embedding")
"""The purposes of requests that ask for no reply in words."""

# What providers put around a model's name: a route to it, a date or an alias.
_AROUND_NAME = re.compile(
    r"^.*/|^(\w+\.)+(?=[a-z])|(-(\d{4}-\d\d-\d\d|\d{8}|\d{3,4}|latest|v\d+:\d+)|@\w+|:latest)+$"
)


class ModelRequest(NamedTuple):
    model: str | None
    messages: Sequence[Value]
    """As they were sent, the system prompt first."""
    tools: Sequence[Json]
    """Each has `name`, `description` and `parameters`."""
    parameters: Json
    http: HttpRequest | None = None
    """What the rest was read from. None where it is LangChain's view, since no body is known."""

    @property
    def names_its_model(self) -> bool:
        """False where `model` is the user's own name for one, such as an Azure deployment."""
        is_deployed = self.http and "/deployments/" in self.http.path
        return bool(self.model) and not is_deployed and not str(self.model).startswith("arn:")

    @property
    def text(self) -> str:
        """All that the model can read in it: the messages with their tool calls, and the tools."""
        tools = (json.dumps(tool, ensure_ascii=False) for tool in self.tools)
        return "\n".join([*self.texts(), *tools])

    def texts(self, start: int = 0) -> Iterator[str]:
        """Yield the words and the tool calls of each message, alike for every provider."""
        for message in filter(None, map(as_message, self.messages[start:])):
            if text := message.text:
                yield text
            for call in message.tool_calls:
                arguments = json.dumps(to_json(call.args), ensure_ascii=False, sort_keys=True)
                yield f"{call.name} {arguments}"

    def as_words(self) -> "ModelRequest":
        """Return what can be compared between a body and LangChain's view: the words and tools."""
        system = [{"role": "system", "content": self.system}]
        tools = [{"name": tool["name"]} for tool in self.tools]
        return ModelRequest(None, [*system, *self.texts(self.system_count)], tools, {})

    @property
    def system_count(self) -> int:
        """How many of the first messages are the system prompt."""
        others = (i for i, each in enumerate(self.messages) if not _is_system(as_message(each)))
        return next(others, len(self.messages))

    @property
    def system(self) -> str:
        prompt = map(as_message, self.messages[: self.system_count])
        return "\n\n".join(message.text for message in prompt if message)


def _is_system(message: Message | None) -> bool:
    roles = (message.role, message.fields.get("role")) if message else ()
    return "system" in roles or "developer" in roles


def request_of(sent: Sent) -> ModelRequest:
    """Return LangChain's view of a request, with its messages decoded."""
    messages = [Cell(*blob).value for blob in sent.messages]
    return ModelRequest(sent.model, messages, sent.tools, sent.parameters)


def system_prompt(sent: Sent) -> ModelRequest:
    """Return a request of the system messages alone. The others are not decoded."""
    prompt = takewhile(_is_system, (as_message(Cell(*blob).value) for blob in sent.messages))
    return ModelRequest(sent.model, [message.fields for message in prompt if message], (), {})


class ModelCall(NamedTuple):
    checkpoint: Checkpoint
    """The one that its task started from."""
    step: int | None
    task: str
    path: tuple[str, ...]
    """Its node's name, after those of the nodes that enclose it."""
    source: CallSource
    """`captured` as it was made, `rebuilt` by today's code, or only its reply `stored`."""
    request: ModelRequest | None
    reply: Value = None
    error: str | None = None
    seconds: float | None = None
    agent: str | None = None
    """The name that its agent was given. Subagents share one path."""
    purpose: str | None = None
    """Where middleware made it for its own ends, such as `summarization`."""
    changed: Sequence[str] = ()
    """What the user changed of it: `system`, `parameters`, `reply`."""
    replayed: bool = False
    """Whether its reply was taken from a recording."""
    borrowed: bool = False
    """Whether that reply was given to another request."""
    warnings: Sequence[str] = ()
    run: int = 0
    """Tells apart the attempts of a task that ran again."""
    response: HttpResponse | None = None
    """What a provider's own client received, or the error that a provider sent."""
    choices: Json | None = None
    """The other replies, where a LangChain model was asked for several."""
    lane: int | None = None
    """Which of its task's parallel jobs made it."""

    @property
    def is_chat(self) -> bool:
        return self.purpose not in NO_CHAT

    @property
    def node(self) -> str:
        return "/".join(self.path)

    @property
    def message(self) -> Message | None:
        return as_message(self.reply)

    @property
    def model(self) -> str | None:
        """The one that was asked for, or else the one that replied."""
        request = self.request
        if request and request.names_its_model:
            return request.model
        replied = message.model if (message := self.message) else None
        return replied or (request.model if request else None)

    @property
    def usage(self) -> Usage:
        return message.usage if (message := self.message) else Usage()


def same_model(asked: str, reported: str) -> bool:
    """Whether two names are those of one model.

    A provider reports `gpt-4.1-2025-04-14` where `gpt-4.1` was asked for.
    """
    if reported == (half := reported[: len(reported) // 2]) * 2:  # Two chunks each gave it.
        reported = half
    one, other = (_AROUND_NAME.sub("", name.lower()) for name in (asked, reported))
    return one.removesuffix("-0") == other.removesuffix("-0")


def request_document(request: ModelRequest) -> dict[str, Any]:
    return {
        "model": request.model,
        "messages": to_json(list(request.messages)),
        "tools": request.tools,
        "parameters": request.parameters,
        "http": request.http._asdict() if request.http else None,
    }


def call_document(call: ModelCall) -> dict[str, Any]:
    unknown = dict.fromkeys(ModelRequest._fields)
    return {
        "checkpoint": call.checkpoint.id,
        "step": call.step,
        "ns": call.checkpoint.ns,
        "node": call.path[-1],
        "source": call.source,
        **(request_document(call.request) if call.request else unknown),
        "model": call.model,
        "reply": to_json(call.reply),
        "error": call.error,
        "seconds": call.seconds,
        "agent": call.agent,
        "purpose": call.purpose,
        "changed": call.changed,
        "warnings": call.warnings,
    }
