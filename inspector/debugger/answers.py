"""Answers to offer for an interrupt, and starting points for values that have a schema."""

from collections.abc import Callable
from typing import Any, NamedTuple

from inspector.debugger.position import Position, rerun_point
from inspector.errors import Refusal
from inspector.history import Interrupt
from inspector.replay.runners.answering import Approval, as_approval
from inspector.values import one_line, opened, preview, to_json
from inspector.values.questions import question_line

_CHOICE_KEYS = ("choices", "options")
_BLANKS = {"string": "", "integer": 0, "number": 0, "boolean": False, "null": None}
_DEEPEST = 6


class Offer(NamedTuple):
    label: str
    value: Any
    """The answer; or with `asks`, what the user starts writing from."""
    asks: str = ""
    finish: Callable[[Any], Any] = lambda written: written
    """Makes the answer of what the user wrote."""


def open_questions(position: Position) -> list[Interrupt]:
    """Return the questions that wait at the run's front, or elsewhere all that the step asked."""
    history, checkpoint = position
    if rerun_point(position) is None and (waiting := history.status(checkpoint).interrupts):
        return list(waiting)
    return [question for task in history.tasks(checkpoint) for question in task.interrupts]


def question_text(question: Interrupt, width: int = 1000) -> str:
    """Return a question as one printable line."""
    value = opened(question.value)
    return one_line(value, width) if isinstance(value, str) else question_line(value, width)


def offers(question: Interrupt) -> list[Offer]:
    value, schema = to_json(question.value), to_json(question.schema)
    if isinstance(schema, dict) and (schema.get("enum") or schema.get("type") == "boolean"):
        return [Offer(_label(choice), choice) for choice in schema.get("enum") or (True, False)]
    if not isinstance(value, dict):
        return []
    if approval := as_approval(question.value, question.schema):
        return [_decision(approval, kind) for kind in approval.allowed]
    lists = [value[key] for key in _CHOICE_KEYS if isinstance(value.get(key), list)]
    return [Offer(_label(choice), choice) for choices in lists[:1] for choice in choices]


def _label(choice: Any) -> str:
    return choice if isinstance(choice, str) else preview(choice)


def _decision(approval: Approval, kind: str) -> Offer:
    if kind == "approve":
        return Offer(kind, approval.decide(kind))
    if kind != "edit":
        asks = "Why, for the model." if kind == "reject" else "The result, in place of the tool's."
        return Offer(kind, "", asks, lambda text: approval.decide(kind, text))
    arguments = [call["args"] for call in approval.calls]
    if len(arguments) == 1:
        return Offer(kind, arguments[0], "The arguments.", lambda a: approval.decide(kind, [a]))

    def finish(written: Any) -> Any:
        if not isinstance(written, list) or len(written) != len(arguments):
            raise Refusal(f"Give a list with the arguments of all {len(arguments)} calls.")
        return approval.decide(kind, written)

    return Offer(kind, arguments, "The arguments of each call.", finish)


def template(schema: Any, definitions: Any = None, depth: int = 0) -> Any:
    """Return a value with the shape that a JSON schema asks for."""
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
