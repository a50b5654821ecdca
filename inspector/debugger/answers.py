"""Answers to offer for an interrupt, and starting points for values that have a schema."""

from typing import Any, NamedTuple

from inspector.history import Interrupt
from inspector.values import preview, to_json

_CHOICE_KEYS = ("choices", "options")
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "null": None}
_DEEPEST = 6


class Offer(NamedTuple):
    label: str
    value: Any
    needs_editing: bool = False


def offers(question: Interrupt) -> list[Offer]:
    value, schema = to_json(question.value), to_json(question.schema)
    if isinstance(schema, dict) and (schema.get("enum") or schema.get("type") == "boolean"):
        return [Offer(_label(choice), choice) for choice in schema.get("enum") or (True, False)]
    if not isinstance(value, dict):
        return []
    if isinstance(value.get("action_requests"), list):
        return _tool_decisions(value["action_requests"], value.get("review_configs") or [])
    lists = [value[key] for key in _CHOICE_KEYS if isinstance(value.get(key), list)]
    return [Offer(_label(choice), choice) for choices in lists[:1] for choice in choices]


def _label(choice: Any) -> str:
    return choice if isinstance(choice, str) else preview(choice)


def _tool_decisions(requests: list[Any], reviews: list[Any]) -> list[Offer]:
    """For LangChain's human-in-the-loop middleware, which wants one decision for each call."""
    calls = [request for request in requests if isinstance(request, dict)]
    allowed = [r.get("allowed_decisions") or () for r in reviews if isinstance(r, dict)]
    decisions: dict[str, list[dict[str, Any]]] = {
        "approve": [{} for _ in calls],
        "edit": [{"edited_action": {"name": c.get("name"), "args": c.get("args")}} for c in calls],
        "reject": [{"message": "The user rejected this call."} for _ in calls],
    }
    return [
        Offer(kind, {"decisions": [{"type": kind, **one} for one in each]}, kind != "approve")
        for kind, each in decisions.items()
        if not allowed or any(kind in kinds for kinds in allowed)
    ]


def template(schema: Any, definitions: Any = None, depth: int = 0) -> Any:
    """A value with the shape that a JSON schema asks for."""
    if not isinstance(schema, dict) or depth > _DEEPEST:
        return None
    definitions = definitions or schema.get("$defs") or {}
    if "default" in schema or "const" in schema or schema.get("enum"):
        return schema.get("default", schema.get("const", (schema.get("enum") or [None])[0]))
    if "$ref" in schema:
        return template(definitions.get(schema["$ref"].rpartition("/")[2]), definitions, depth + 1)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return template(options[0], definitions, depth + 1)
    if schema.get("type") == "array":
        return []
    if schema.get("type") == "object" or "properties" in schema:
        return {
            name: [{"role": "user", "content": ""}]
            if name == "messages" and not depth
            else template(field, definitions, depth + 1)
            for name, field in schema.get("properties", {}).items()
        }
    return _BLANKS.get(str(schema.get("type")))
