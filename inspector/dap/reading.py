"""Long answers about a frame: who set a value, and a conversation, request or value in full."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from inspector.analysis.calls import ModelCall
from inspector.analysis.diff.blame import Blame, blame
from inspector.analysis.expressions.expression import Expression
from inspector.cancel import Cancel
from inspector.dap.scopes import change_text
from inspector.dap.values import in_full, state_path
from inspector.dap.wire import Json
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.wording import counted, names, step_place
from inspector.values import Value, format_path, opened, parse_path, printable
from inspector.values.conversation import is_conversation, message_at, passages

_MOST_STEPS = 50
_MOST_CHANGES = 5


def blamed_steps(position: Position, text: str, cancel: Cancel) -> list[Json]:
    """Return the steps that changed a value, newest first, each with a title and its changes."""
    (history, at), path = position, state_path(position, text) or parse_path(text)
    found = list(islice(blame(history, path, at, cancel), _MOST_STEPS + 1))
    if not found:
        raise Refusal(f"{text} has no value on the way to this step.")
    steps = [step for entry in found[:_MOST_STEPS] for step in _blamed(history, entry)]
    if len(found) > _MOST_STEPS:
        earlier = found[-1].checkpoint
        title = f"… and earlier: go to {earlier.short}, and ask again."
        steps.append({"checkpoint": earlier.id, "depth": 0, "title": title, "changes": []})
    return steps


def _blamed(history: History, entry: Blame, depth: int = 0) -> Iterator[Json]:
    at = entry.checkpoint
    changes = [f"{format_path(c.path)}: {change_text(c)}" for c in entry.changes[:_MOST_CHANGES]]
    if (rest := len(entry.changes) - _MOST_CHANGES) > 0:
        changes.append(f"… and {counted(rest, 'more change')}")
    yield {
        "checkpoint": at.id,
        "depth": depth,
        "title": printable(f"{step_place(at, entry.step)} ({at.short})  {names(entry.by)}"),
        "changes": list(map(printable, changes)),
    }
    for inner in entry.inside:
        yield from _blamed(history, inner, depth + 1)


def blame_text(steps: Sequence[Json]) -> str:
    return "\n".join(
        "    " * step["depth"] + line
        for step in steps
        for line in (step["title"], *(f"  {change}" for change in step["changes"]))
    )


def value_text(position: Position, expression: str) -> str:
    """Return a value uncut. Without an expression, it is the state's conversation."""
    if expression:
        value = opened(Expression(expression).evaluate(*position))
    else:
        values = position.history.values(position.checkpoint)
        chats = [
            each for each in (values.get("messages"), *values.values()) if is_conversation(each)
        ]
        if not chats:
            raise Refusal("The state has no conversation at this step.", "Name a value to read.")
        value = chats[0]
    return _joined(_messages(value) if is_conversation(value) else [in_full(value)])


def requests_text(calls: Sequence[ModelCall]) -> str:
    """Return all that these calls sent to their models, and the replies."""
    return _joined(part for call in calls for part in _call(call))


def _call(call: ModelCall) -> Iterator[str]:
    yield f"══ {call.node} → {call.model or 'its model'} ({call.source})"
    yield from call.warnings
    if request := call.request:
        if request.parameters:
            yield f"── parameters\n{in_full(request.parameters)}"
        yield from (f"── the tool {tool['name']}\n{in_full(tool)}" for tool in request.tools)
        yield from _messages(list(request.messages))
    if call.reply is not None:
        yield "══ the reply"
        yield from _messages([call.reply])
    if call.error:
        yield f"══ the call failed\n{call.error}"


def _messages(items: list[Value]) -> Iterator[str]:
    for position in range(len(items)):
        message = message_at(items, position)
        heading = " ".join(filter(None, ["──", message.role, message.name]))
        texts = (passage.text for passage in passages(message, longest_call=sys.maxsize))
        yield "\n".join([heading, *texts])


def _joined(parts: Iterable[str]) -> str:
    return printable("\n\n".join(parts), lines=True)
