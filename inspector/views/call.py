"""A model call: what the model was sent, what each part takes of its context, and its reply."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Literal, NamedTuple

from inspector.analysis.calls import ContextPart, ModelCall, context_parts, request_document
from inspector.analysis.prices import dollars, price
from inspector.history import History
from inspector.history.wording import counted
from inspector.values import Value, message_line, one_line, preview
from inspector.values.conversation import conversations_in, message_at
from inspector.values.messages import Message, as_message
from inspector.views.conversation import ROLES, passage_rows
from inspector.views.rows import GIST, Fold, Row, Span, Spans, more, note, spaced

PartKind = Literal["call", "system", "parameters", "tools", "message", "reply", "error"]


class CallPart(NamedTuple):
    """The item of each of a call's rows."""

    call: ModelCall
    kind: PartKind


def call_place(call: ModelCall) -> Spans:
    """Return `model  from step 1 (a563985)`."""
    return [(f"{call.node}  from step {call.step}", "bold"), (f" ({call.checkpoint.short})", "")]


def call_heading(call: ModelCall, history: History | None = None) -> Row:
    """Return the model, what the call took, and how its request is known.

    With its thread's `history`, it also has the price, and how much of the conversation was sent,
    and takes two lines.
    """
    usage, cost, share = call.usage, "", history and _share_sent(call, history)
    if history and call.message and not call.replayed:
        cost = dollars(price(call.message, call.model, history.record(call.checkpoint).time))
    source = "" if history and call.source == "stored" else call.source
    edits = "with your edits" if history else f"{' and '.join(call.changed)} by you"
    facts: list[tuple[str | None, str]] = [
        (call.agent, "node"),
        (call.purpose, "dim"),
        (call.model, "bold"),
        (f"{usage.read:,} in, {usage.written:,} out" * bool(usage.read or usage.written), "dim"),
        (f"{usage.cached:,} cached" if history and usage.cached else None, "dim"),
        (cost, "dim"),
        (f"sent {share.sent:,} of {share.held:,} messages" if share else None, "warn"),
        (None if call.seconds is None else f"{call.seconds:.1f} s", "dim"),
    ]
    origin: list[tuple[str | None, str]] = [
        ("rebuilt from today's code" if call.source == "rebuilt" else source, "keyword"),
        ("as LangChain has it" if call.request and not call.request.http else None, "dim"),
        (edits if call.changed else None, "keyword"),
        ("recorded reply" if call.replayed else None, "keyword"),
    ]
    lines = [spaced(*([(t, role)] for t, role in each if t)) for each in (facts, origin)]
    return Row(
        spaced(*lines, gap="\n" if history else "  "),
        wraps=True,
        value=request_document(call.request) if call.request else call.model,
        item=CallPart(call, "call"),
    )


def request_rows(
    call: ModelCall, newest: int = 12, history: History | None = None
) -> Iterator[Row]:
    """Yield a row for each part of the request, if that is known.

    Each leads with its label, has its tokens at the right, and folds its whole text. All but the
    `newest` messages are folded together.
    """
    if not (request := call.request):
        return
    parts = context_parts(call)
    system, tools, messages = (
        [part for part in parts if part.kind == kind] for kind in ("system", "tool", "message")
    )
    settings, item = request.parameters, CallPart(call, "parameters")
    listed = (preview(settings, GIST) if settings else "the default parameters"), "dim"
    whole = _text(item, _json(settings))._replace(repeats=True)
    yield _labelled(item, ("with", "key"), listed, (), settings, whole)
    text, item = request.system, CallPart(call, "system")
    said = (one_line(text, GIST), "") if system else ("no system prompt", "dim")
    yield _labelled(item, ("system", ROLES["system"]), said, system, text, _text(item, text))
    if tools:
        item, values = CallPart(call, "tools"), [tool.value for tool in tools]
        listed = ", ".join(tool["name"] for tool in values), "node"
        each = Fold(partial(_tool_rows, item, tools))
        yield _labelled(item, ("tools", "key"), listed, tools, values, each)
    if history and (share := _share_sent(call, history)) and share.dropped:
        were = "was" if share.dropped == 1 else "were"
        yield Row(
            [(f"··· {counted(share.dropped, 'earlier message')} {were} not sent", "warn")],
            key="unsent",
        )
    first = len(messages) - newest if len(messages) > newest + 1 else 0
    if first:
        earlier = partial(_message_rows, call, messages, range(first))
        row = more(counted(first, "earlier message"), "earlier", earlier)
        yield row._replace(right=_tokens(messages[:first]), item=CallPart(call, "message"))
    yield from _message_rows(call, messages, range(first, len(messages)))


def reply_rows(call: ModelCall) -> Iterator[Row]:
    """Yield the reply and the error, as far as the call has them. The reply's fold starts open."""
    item = CallPart(call, "reply")
    if message := call.message:
        whole = _passages(item, message)._replace(open=True)
        said = message_line(message, GIST), ""
        yield _labelled(item, ("reply", ROLES["ai"]), said, (), call.reply, whole)
    elif call.reply is not None:
        said = preview(call.reply, GIST), ""
        yield _labelled(item, ("reply", ROLES["ai"]), said, (), call.reply, None)
    if call.error:
        row = _labelled(item, ("error", "bad"), (call.error, "bad"), (), call.error, None)
        yield row._replace(wraps=True, key="error")


class _SentShare(NamedTuple):
    sent: int
    held: int
    dropped: int
    """How many from the start of the conversation were left out, where that is all that differs."""


def _share_sent(call: ModelCall, history: History) -> _SentShare | None:
    """Compare a request with the state's conversation, if it has only its later part."""
    if not (request := call.request):
        return None
    values = next(iter(conversations_in(history.values(call.checkpoint)).values()), [])
    # A request that was captured as it went out has no ids to match by.
    sent, held = (
        [(m.role, m.text) for m in map(as_message, messages) if m and m.role != "system"]
        for messages in (request.messages, values)
    )
    if not sent or len(sent) >= len(held) or sent[-1] != held[-1]:
        return None
    kept = next((n for n in (len(sent), len(sent) - 1) if sent[-n:] == held[-n:]), None)
    return _SentShare(len(sent), len(held), len(held) - kept if kept else 0)


def _labelled(
    item: CallPart,
    label: Span,
    said: Span,
    takes: Sequence[ContextPart],
    value: Value,
    fold: Fold | None,
    key: Hashable = None,
) -> Row:
    edited = [("✎ ", "keyword")] * (item.kind in item.call.changed)
    return Row(
        [*edited, said],
        _tokens(takes),
        [(f"{label[0]:7} ", label[1])],
        fold=fold,
        key=(item.kind, key),
        value=value,
        item=item,
    )


def _tokens(parts: Sequence[ContextPart]) -> Spans:
    return [(f"~{sum(part.tokens for part in parts):,}", "dim")] if parts else ()


def _text(item: CallPart, text: str) -> Fold:
    is_short = len(text) <= GIST and "\n" not in text
    return _fold(lambda: [note(text, "", value=text, item=item)], is_short)


def _passages(item: CallPart, message: Message) -> Fold:
    def rows() -> Iterator[Row]:
        return (row._replace(item=item) for row in passage_rows(message))

    text = message.text
    hides = message.reasoning or message.artifact is not None or (text and message.tool_calls)
    return _fold(rows, not hides and len(text) <= GIST and "\n" not in text)


def _fold(rows: Callable[[], Iterable[Row]], repeats: bool) -> Fold:
    return Fold(rows, spans=(), repeats=repeats)


def _tool_rows(item: CallPart, tools: Sequence[ContextPart]) -> Iterator[Row]:
    for part in tools:
        tool, name = part.value, part.value["name"]
        about, takes = tool["description"] or "", json.dumps(tool["parameters"], ensure_ascii=False)
        inside = [note(about, "", value=tool, item=item), note(takes, value=tool, item=item)]
        whole = Fold(inside.copy, spans=[(name, "node")])
        row = _labelled(item, ("tool", "key"), (name, "node"), [part], tool, whole, name)
        yield row._replace(spans=[*row.spans, (f"  {one_line(about, GIST)}", "dim")])


def _message_rows(call: ModelCall, parts: Sequence[ContextPart], among: range) -> Iterator[Row]:
    values, item = [part.value for part in parts], CallPart(call, "message")
    for at in among:
        message = message_at(values, at)
        label, said = (message.role, ROLES.get(message.role, "")), message_line(message, GIST)
        whole = _passages(item, message)
        yield _labelled(item, label, (said, ""), [parts[at]], values[at], whole, at)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, indent=1)
