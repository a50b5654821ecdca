"""What an interrupt asks: a value of the app's own, or that tool calls be approved."""

from typing import Any

from inspector.values.decode import opened
from inspector.values.messages import ToolCall
from inspector.values.model import Value
from inspector.values.text import call_line, one_line, preview
from inspector.values.to_json import to_json


def calls_to_approve(question: Value) -> list[dict[str, Any]]:
    """Return the calls, as JSON, of a question from LangChain's human-in-the-loop middleware."""
    if not isinstance(value := opened(question), dict):
        return []
    if opened(value.get("type")) == "tool_approval":
        calls = [to_json(value)]
    else:
        calls = to_json(value.get("actionRequests") or value.get("action_requests"))
    are_calls = isinstance(calls, list) and all(
        isinstance(call, dict) and call.keys() >= {"name", "args"} for call in calls
    )
    return calls if are_calls else []


def question_line(question: Value, width: int) -> str:
    """Return a question as one printable line, such as `Allow refund(order=4812)?`."""
    if not (calls := calls_to_approve(question)):
        return preview(question, width)
    lines = (call_line(ToolCall(str(call["name"]), call["args"], None), width) for call in calls)
    return one_line(f"Allow {', '.join(lines)}?", width)
