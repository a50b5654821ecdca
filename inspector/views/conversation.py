"""A list of messages as a conversation: in full with each result under its call, or in brief."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from inspector.history.wording import counted
from inspector.values import (
    Path,
    Value,
    call_line,
    format_path,
    message_line,
    one_line,
    opened,
    preview,
)
from inspector.values.conversation import (
    ChatSummary,
    answer_in,
    conversations_in,
    message_at,
    passages,
    summary_in,
)
from inspector.values.messages import Message, as_message
from inspector.views.rows import BLANK, GIST, Row, Span, more, note

ROLES = {"human": "accent", "ai": "good", "tool": "node", "system": "keyword"}
"""The role in which each speaker's name is painted."""

_PASSAGE_ROLES = {"reasoning": "dim", "call": "key", "failure": "bad", "note": "dim"}
_OF_AN_AGENT = {"todos", "files", "jump_to", "structured_response"}
_NEWEST = 30
_NEWEST_IN_BRIEF = 12
_MOST_LINES = 12
_LINES_OF_A_RESULT = 3
_LONGEST_CALL = 2000


class _Placed(NamedTuple):
    path: Path
    message: Message


def conversation_rows(values: Mapping[str, Value]) -> Iterator[Row]:
    """Yield each conversation in a state. All but the newest messages are folded."""
    lists = conversations_in(values)
    for number, (path, items) in enumerate(lists.items()):
        if number:
            yield BLANK
        if len(lists) > 1:
            yield Row([(format_path(path), "bold key")], path=path, value=items)
        summary = summary_in(values, path[0]) if len(path) == 1 else None
        yield from _newest(path, items, summary, len(items), _NEWEST)


def is_chat(values: Mapping[str, Value]) -> bool:
    """Return whether a state is best read as its conversation, and not as its other values."""
    if not (lists := conversations_in(values)):
        return False
    path, items = next(iter(lists.items()))
    others = (name for name in values if name != path[0] and not name.startswith("_"))
    if answer_in(values) or all(name in _OF_AN_AGENT for name in others):
        return True
    return sum(message_at(items, at).role == "human" for at in range(len(items))[-_NEWEST:]) > 1


def _newest(
    channel: Path, items: list[Value], summary: ChatSummary | None, stop: int, count: int
) -> Iterator[Row]:
    start = max(stop - count, 0)
    while start and (first := as_message(items[start])) and first.answers:
        start -= 1
    if start:
        earlier = partial(_newest, channel, items, summary, start, 4 * count)
        yield more(counted(start, "earlier message"), (channel, "earlier", count), earlier)
        yield BLANK
    if summary and (summary.position > stop or summary.position <= start > 0):
        summary = None  # It stands among other messages than these.
    yield from message_rows(channel, items, range(start, stop), summary)


def message_rows(
    channel: Path, items: list[Value], among: range, summary: ChatSummary | None = None
) -> Iterator[Row]:
    """Yield some of a channel's messages, with a blank row between them.

    A message's first row names its speaker, and has the `Message` as its item.
    """
    placed = [_Placed((*channel, at), message_at(items, at)) for at in among]
    # Models reuse call ids, so a result belongs to the nearest call before it.
    callers: dict[str | None, Path] = {}
    results: dict[tuple[Path, str | None], _Placed] = {}
    for entry in placed:
        if entry.message.answers and entry.message.answers in callers:
            results[callers.pop(entry.message.answers), entry.message.answers] = entry
        callers.update((call.id, entry.path) for call in entry.message.tool_calls)
    under_a_call = {entry.path for entry in results.values()}
    spoken = [entry for entry in placed if entry.path not in under_a_call]
    for entry in spoken:
        if entry is not placed[0]:
            yield BLANK
        if summary and entry.path[-1] >= summary.position:
            yield from (*_summary(summary), BLANK)
            summary = None
        yield from _message(entry, results, entry is spoken[-1] and among.stop == len(items))
    if summary:
        yield from (BLANK, *_summary(summary))


def _message(
    entry: _Placed, results: Mapping[tuple[Path, str | None], _Placed], is_latest: bool
) -> Iterator[Row]:
    path, message = entry
    yield _speaker(path, message)
    if thought := message.reasoning:
        lead, key = [("∴ ", "dim")], (*path, "reasoning")
        yield note(thought, lead=lead, depth=1, most_lines=2, key=key, path=path, value=thought)
    yield from _content(entry, is_result=False)
    for number, call in enumerate(message.tool_calls):
        where = (*path, "tool_calls", number, "args")
        yield Row(
            [(call.name, "node"), (call_line(call._replace(name=""), _LONGEST_CALL), "")],
            lead=[("→ ", "node")],
            depth=1,
            wraps=True,
            most_lines=4,
            key=where,
            path=where,
            value=opened(call.args),
        )
        if result := results.get((path, call.id)):
            yield from _content(result, is_result=True)
        else:
            lack = ("← no result yet", "dim") if is_latest else ("← no result", "warn")
            yield Row([lack], depth=1)
    for call in message.invalid_calls:
        yield note(call_line(call, GIST), "bad", lead=[("→ ", "bad")], depth=1, value=call.error)
    if message.ending:
        reason = f" ({message.finish_reason})" if message.ending != "refused" else ""
        yield Row([(f"⚠ the reply was {message.ending}{reason}", "warn")], depth=1)


def _speaker(path: Path, message: Message) -> Row:
    spans: list[Span] = [(message.role, f"bold {ROLES.get(message.role, '')}")]
    spans += [(f" {name}", "dim") for name in (message.name, message.model) if name]
    if message.answers:
        spans.append((f" answers {message.answers}, which no message calls", "warn"))
    read, written, cached, _ = message.usage
    from_cache = f" ({cached:,} cached)" if cached else ""
    usage = f"{read:,} in{from_cache}, {written:,} out  " if read or written else ""
    right = [(f"{usage}[{path[-1]}]", "dim")]
    return Row(spans, right, key=path, path=path, value=message.fields, item=message)


def _content(entry: _Placed, *, is_result: bool) -> Iterator[Row]:
    path, message = (*entry.path, "content"), entry.message
    if (text := message.text) or is_result:
        yield Row(
            [("✗ " * message.failed + text, "bad" if message.failed else "dim" * is_result)],
            lead=[("← ", "node")] * is_result,
            depth=1,
            wraps=True,
            most_lines=_LINES_OF_A_RESULT if is_result else _MOST_LINES,
            key=path,
            path=path,
            value=text,
        )
    if (artifact := message.artifact) is not None:
        spans = [("artifact ", "key"), (preview(artifact, GIST), "dim")]
        yield Row(spans, depth=2, path=(*entry.path, "artifact"), value=artifact)


def _summary(summary: ChatSummary) -> Iterator[Row]:
    yield _summary_note(summary)
    if summary.replaced is not None:
        text = summary.message.text
        yield note(text, lead=[("   ", "")], most_lines=3, key="summary", value=text)


def _summary_note(summary: ChatSummary) -> Row:
    return note(summary.note, "warn", lead=[("── ", "warn")])


def brief_rows(items: list[Value], summary: ChatSummary | None, rest: str) -> Iterator[Row]:
    """Yield a line each for the first message and the newest. `rest` says where the others are."""
    digits = len(str(len(items) - 1))
    start = len(items) - _NEWEST_IN_BRIEF if len(items) > _NEWEST_IN_BRIEF + 2 else 1
    for at in (0, *range(start, len(items))):
        if at == start > 1:
            yield note(f"… {start - 1:,} more ({rest})")
            if summary and 1 < summary.position <= start:
                yield _summary_note(summary)
        row = brief_row(message_at(items, at))
        yield row._replace(lead=[(f"{at:>{digits}} ", "dim"), *row.lead])
        if summary and at + 1 == summary.position:
            yield _summary_note(summary)


def brief_row(message: Message) -> Row:
    """Return a message on one line, after its speaker."""
    name = f"{one_line(message.name, 30)}: " if message.name and message.role == "tool" else ""
    is_bad = message.failed or message.ending or message.invalid_calls
    lead = [(f"{message.role:6} ", ROLES.get(message.role, "")), (name, "dim")]
    return Row([(message_line(message, GIST), "bad" if is_bad else "")], lead=lead)


def passage_rows(message: Message, most_lines: int | None = None) -> Iterator[Row]:
    """Yield all that one message holds: its reasoning, its text, its calls and how it ended."""
    for kind, text in passages(message):
        is_thought = kind == "reasoning"
        yield note(
            f"[reasoning] {text}" if is_thought else text,
            _PASSAGE_ROLES.get(kind, ""),
            most_lines=most_lines and (2 if is_thought else most_lines),
            value=message.fields,
        )


def answer_rows(values: Mapping[str, Value]) -> Iterator[Row]:
    """Yield the reply that ends the conversation, whole, if one does."""
    if answer := answer_in(values):
        yield Row([("answer", "dim"), (f" [{answer.ending}]" if answer.ending else "", "bad")])
        yield note(answer.text.strip(), "", depth=1, value=answer.text)
