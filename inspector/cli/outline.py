"""Values as indented lines. Conversations, files and todo lists read as what they are."""

import json
from collections.abc import Iterator, Mapping

from inspector.cli.output import paint, terminal_width
from inspector.cli.painting import cut_lines, text_lines
from inspector.history.wording import counted
from inspector.values import (
    MAX_DEPTH,
    Obj,
    Unreadable,
    Value,
    children,
    one_line,
    opened,
    preview,
    printable,
    to_json,
)
from inspector.values.conversation import (
    ChatSummary,
    is_conversation,
    message_at,
    summary_in,
)
from inspector.values.files import files_in, todos_in
from inspector.values.messages import Message, as_message
from inspector.values.model import TOO_DEEP
from inspector.values.paths import key_text
from inspector.views.conversation import answer_rows, brief_row, brief_rows
from inspector.views.state import collection_title


def answer_lines(values: Mapping[str, Value]) -> Iterator[str]:
    return text_lines(answer_rows(values))


def values_lines(
    values: Mapping[str, Value], *, full: bool, labels: Mapping[str, str] | None = None
) -> Iterator[str]:
    """Yield a state's channels, under their names or these labels."""
    for name, value in values.items():
        label = (labels or {}).get(name, name)
        if full or not is_conversation(value):
            yield from outline(label, value, full=full)
        else:
            yield from _conversation(label, value, 1, summary_in(values, name))


def outline(name: str, value: Value, depth: int = 1, *, full: bool = True) -> Iterator[str]:
    """Yield a value on one line if it fits, and else with a line for each part.

    Without `full`, a message and a file take one line each. Anything else is always whole.
    """
    value = opened(value) if depth <= MAX_DEPTH else TOO_DEEP
    if not full and (short := _in_short(name, value, depth)):
        yield from short
        return
    label = _label(name, depth)
    room = _room(depth, len(name) + 2)
    line = preview(value, room + 1)
    message = as_message(value)
    hides = message and (message.reasoning or message.artifact is not None)
    if isinstance(value, Unreadable):
        yield f"{label}: {paint(printable(repr(value)), 'red')}"
    elif len(line) <= room and not hides:
        yield f"{label}: {line}"
    elif not isinstance(value, dict | list):
        yield f"{label}: {printable(json.dumps(to_json(value), ensure_ascii=False))}"
    else:
        yield f"{label}: {printable(value.type)}" if isinstance(value, Obj) else f"{label}:"
        for key, item in children(value):
            if not (message and item in (None, {}, [])):
                part = f"[{key}]" if isinstance(value, list) else key_text(key)
                yield from outline(part, item, depth + 1, full=full)


def _label(name: str, depth: int) -> str:
    return "  " * depth + paint(printable(name), "cyan")


def _room(depth: int, taken: int) -> int:
    return max(terminal_width() - 2 * depth - taken, 20)


def _in_short(name: str, value: Value, depth: int) -> list[str]:
    label, indent = _label(name, depth), "  " * (depth + 1)
    if is_conversation(value):
        return list(_conversation(name, value, depth, None))
    if isinstance(value, Obj) and (message := as_message(value)):
        return [_message(name, message, depth)]
    if files := files_in(value):
        sizes = {file.path: file.extent for file in files}
        return [f"{label}: {collection_title(value)}"] + [
            f"{indent}{printable(str(path))}  {paint(sizes.get(path, 'deleted'), dim=True)}"
            for path in value
        ]
    if todos := todos_in(value):
        return [f"{label}: {collection_title(value)}"] + [
            f"{indent}{todo.mark} {one_line(todo.text, _room(depth + 1, 2))}" for todo in todos
        ]
    return []


def _conversation(
    name: str, items: list[Value], depth: int, summary: ChatSummary | None
) -> Iterator[str]:
    if len(items) == 1:
        yield _message(name, message_at(items, 0), depth)
        return
    yield f"{_label(name, depth)}: {counted(len(items), 'message')}"
    yield from cut_lines(brief_rows(items, summary, "show --full has everything"), depth + 1)


def _message(name: str, message: Message, depth: int) -> str:
    (said,) = cut_lines([brief_row(message)], taken=2 * depth + len(name) + 2)
    return f"{_label(name, depth)}: {said}"
