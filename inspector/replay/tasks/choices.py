"""What a task that asked a model did, apart from how the model worded it."""

from collections.abc import Iterator
from typing import Any

from inspector.history.channels import ERROR, INTERRUPT
from inspector.replay.tasks.verifying import GOTO, SENT
from inspector.values import call_line, preview, printable, to_json
from inspector.values.generated import no_ids
from inspector.values.messages import ToolCall, as_message, messages_in
from inspector.values.sameness import essence

TOOL_CALLS = "tool_calls"
SAYS = "__says__"
PROSE = "…"
_MOST_WORDS_OF_A_LABEL = 3


def choices_in(writes: dict[str, Any], *, one_word: bool = False) -> dict[str, Any]:
    """Return what a task chose: its tool calls, its route and its other values, with … for prose.

    With `one_word`, a message of one word is a choice too, under `__says__`.
    """

    def without_prose(value: Any) -> Any:
        if message := as_message(value):
            return {"role": message.role}
        if isinstance(value, dict):
            return {key: without_prose(item) for key, item in value.items()}
        if isinstance(value, list):
            return [without_prose(item) for item in value]
        words = len(value.split()) if isinstance(value, str) else 0
        return PROSE if words > _MOST_WORDS_OF_A_LABEL else value

    chosen: dict[str, Any] = {TOOL_CALLS: []}
    for channel, value in to_json(essence(writes, no_ids)).items():
        messages = list(messages_in(value))
        for message in (each for each in messages if each.role == "ai"):
            calls = [*message.tool_calls, *message.invalid_calls]
            chosen[TOOL_CALLS] += [{"name": call.name, "args": call.args} for call in calls]
            if one_word and not calls and len(message.text.split()) == 1:
                chosen.setdefault(SAYS, []).append(message.text.strip())
        if channel == SENT:
            chosen[SENT] = [send["node"] for send in value]
        elif not messages:
            chosen[f"state.{channel}" if channel == TOOL_CALLS else channel] = without_prose(value)
    return chosen


def choices_line(choices: dict[str, Any], width: int = 100) -> str:
    """Return choices as a printable line, such as `query_metrics(service="checkout")`."""

    def parts() -> Iterator[str]:
        for call in choices.get(TOOL_CALLS, ()):
            yield call_line(ToolCall(call["name"], call["args"], None), width)
        yield from (preview(word, width) for word in choices.get(SAYS, ()))
        for channel, value in choices.items():
            if channel in (ERROR, INTERRUPT):
                yield f"{'asks' if channel == INTERRUPT else 'handled'} {preview(value, width)}"
            elif channel not in (TOOL_CALLS, SAYS, GOTO, SENT):
                yield f"{printable(channel)}={preview(value, width)}"

    did = ", ".join(parts()) or "a reply in prose"
    targets = dict.fromkeys([*choices.get(GOTO, ()), *choices.get(SENT, ())])
    # That an agent goes on to its tools, or to its middleware, is no news.
    usual = "tools" if choices.get(TOOL_CALLS) else None
    route = [node for node in targets if node != usual and not node.endswith(".after_model")]
    return f"{did} → {printable(', '.join(route))}" if route else did
