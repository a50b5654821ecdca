"""A call of a model: what it was sent, who made it, and what is to be done about it.

The child asks twice. As a call begins, a `Decision` may change it. Once its request is known, a
`Ruling` lets that out, answers it or stops it. Only the parent reads a provider's body.
"""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from .rows import Blob, Json

TaskPosition = tuple[tuple[str, int | None], ...]
"""The node and the Send of a task, after those of the tasks that enclose it."""

CallKind = Literal["chat", "token count", "embedding"]

ENDPOINTS: Sequence[tuple[CallKind, str, str]] = (
    ("token count", r"/messages/count_tokens|/responses/input_tokens", "model"),
    ("token count", r":countTokens", "contents|generateContentRequest"),
    ("token count", r"/model/.+/count-tokens", "input"),
    ("token count", r"/count-tokens:rawPredict", "messages"),
    ("embedding", r"/deployments/[^/]+/embeddings", "input"),
    ("embedding", r"/embed(dings)?", "model input|prompt|texts"),
    ("embedding", r":(embedContent|batchEmbedContents)", "content|requests"),
    ("embedding", r"/models/[^/]*embedding[^/]*:predict", "instances"),
    ("embedding", r"/model/.*embed.*/invoke", "inputText|inputImage|texts"),
    ("chat", r"/chat/completions", "messages"),
    ("chat", r"/(messages|api/chat)", "model messages"),
    ("chat", r"/responses(/compact)?", "model input|instructions|previous_response_id"),
    ("chat", r"/(completions|api/generate)", "model prompt"),
    ("chat", r":(generateContent|streamGenerateContent)", "contents"),
    ("chat", r":(rawPredict|streamRawPredict)", "messages"),
    ("chat", r"/model/.+/converse(-stream)?", "messages|promptVariables"),
    ("chat", r"/model/.+/invoke(-with-response-stream)?", "messages|prompt|inputText"),
)
"""A model's request is a POST whose path ends so, and whose body has these keys. `|` is "or"."""

IN_PROCESS = "(in process)"
"""The path of a held call that has no request to be seen. Its body is made in OpenAI's form."""


class HttpRequest(NamedTuple):
    """A request as it leaves, without its host, query and headers, which may hold keys."""

    path: str
    body: Json

    @property
    def kind(self) -> CallKind | None:
        """What it asks of a model, or None where it is no request that `ENDPOINTS` knows."""
        for kind, ending, keys in ENDPOINTS:
            if re.search(f"({ending})/?$", self.path) and all(
                self.body.keys() & set(choice.split("|")) for choice in keys.split()
            ):
                return kind
        return None


class HttpResponse(NamedTuple):
    status: int
    content_type: str
    data: bytes
    """Its whole body, also of a stream, and not compressed."""
    retry_after: float | None = None
    """The seconds for which the provider asks to be left alone."""


class CopySent(NamedTuple):
    """What came of a copy of a held request: a response of any status, or else an error."""

    response: HttpResponse | None = None
    error: str | None = None


class Sent(NamedTuple):
    """A request as LangChain has it, before a provider's client makes a body of it."""

    model: str | None
    messages: Sequence[Blob]
    tools: Sequence[Json]
    """Each has `name`, `description` and `parameters`."""
    parameters: Json


def forces_a_tool(parameters: Json) -> bool:
    """Return whether the model must call a tool, in LangChain's words or any provider's."""
    config = parameters.get("toolConfig")
    config = config if isinstance(config, dict) else {}
    choice = parameters.get("tool_choice") or config.get("toolChoice")
    choice = choice or config.get("functionCallingConfig")
    if isinstance(choice, dict):
        choice = choice.get("type") or choice.get("mode") or next(iter(choice), None)
    return bool(choice) and str(choice).lower() not in ("auto", "none", "validated")


class Caller(NamedTuple):
    """A task, and the checkpoint that it started from."""

    checkpoint: str
    task: str
    path: tuple[str, ...]
    position: TaskPosition


class Begun(NamedTuple):
    number: int
    caller: Caller | None
    """None where it cannot be told which of several tasks made it."""
    agent: str | None
    """The name that its agent was given. Subagents share one path."""
    purpose: str | None
    """Middleware's own end, such as `summarization`; or a `CallKind` other than `chat`."""
    sent: Sent | None
    """None where the code uses a provider's own client."""
    lane: int | None = None
    """Which of its task's parallel jobs made it, in the order in which they were asked for."""


class Decision(NamedTuple):
    system: str | None = None
    parameters: Json | None = None
    sends: bool = True
    """If not, the child learns the request without sending it, and asks for a ruling at once."""
    uncached: bool = False
    """Whether the model must be asked even where a cache has a reply."""


class Outgoing(NamedTuple):
    """The request of a call that has begun, with the decided changes."""

    number: int
    sent: Sent | None
    """Where the decision changed it."""
    http: HttpRequest | None
    """None where there is none to be had, as of a model that runs in the process."""
    has_parameters: bool = True
    """Whether the worker has set the decided parameters. If not, the parent sets them in `http`."""
    copies: Sequence[CopySent] | None = None
    """Of a held call: what came of the last ruling's copies. The first time, it has `http`."""


class Ruling(NamedTuple):
    """The parent's decision on a model call that is about to leave.

    At most one of `reply`, `response`, `stop` and `refusal` is given. Then nothing is sent.
    """

    request: HttpRequest | None = None
    """To send in place of the one that the client made."""
    reply: Json | None = None
    """The fields of a message that stands in for a LangChain model's."""
    choices: Json | None = None
    """With `reply`: what `Ended.choices` had."""
    response: HttpResponse | None = None
    """To hand to the client as the provider's."""
    stop: str | None = None
    """Why the task must end here, for want of a recorded reply."""
    refusal: str | None = None
    """Why it must end here, since the user's change cannot be made."""
    hold: bool = False
    """Keep the task at its request, and ask again and again, until a ruling says `stop`."""
    copies: Sequence[Json] = ()
    """For a held call: the bodies to send side by side, each as the request would be sent."""


class Ended(NamedTuple):
    number: int
    sent: Sent | None = None
    """Where a decision changed it."""
    reply: Blob | None = None
    """The message that a LangChain model gave."""
    error: str | None = None
    seconds: float = 0
    http: HttpRequest | None = None
    """What left, unless a ruling was asked for it."""
    response: HttpResponse | None = None
    """What came back, where no message was made of it."""
    choices: Json | None = None
    """Where LangChain gave several: the `others` after the first, and the `llm_output`."""


class ModelListener:
    """The parent's side of the calls of one request. This one lets them all go out unseen."""

    def begun(self, call: Begun) -> Decision:
        return Decision()

    def ready(self, call: Outgoing) -> Ruling:
        return Ruling()

    def ended(self, call: Ended) -> None:
        pass

    def stop_would_be_caught(self, reason: str) -> None:
        """Report that the user's code would catch a stop. The child then waits to be killed."""
