"""The questions of LangChain's human-in-the-loop middleware: one decision for each tool call."""

import json
from typing import Any, NamedTuple

from inspector.errors import Refusal
from inspector.history import Interrupt
from inspector.values import Value, to_json

_DECISIONS = ("approve", "edit", "reject", "respond")


class Approval(NamedTuple):
    calls: list[dict[str, Any]]
    """Each with `name` and `args`."""
    allowed: list[str]
    """The decisions that every one of the calls allows."""
    per_call: bool = False
    """Whether each call asks by itself, and so takes a bare decision."""

    def decide(self, kind: str, detail: Any = None) -> dict[str, Any]:
        """`detail` is each call's new arguments for `edit`, and otherwise a message."""
        if kind == "edit":
            named = zip(self.calls, detail, strict=True)
            parts = [{"edited_action": {"name": c["name"], "args": args}} for c, args in named]
        else:
            parts = [{"message": detail} if detail else {} for _ in self.calls]
        decisions = [{"type": kind, **part} for part in parts]
        return decisions[0] if self.per_call else {"decisions": decisions}


def as_approval(question: Value, schema: Value = None) -> Approval | None:
    """`schema` is that of the answer, where a single call's question keeps what it allows."""
    value = to_json(question)
    if not isinstance(value, dict):
        return None
    if value.get("type") == "tool_approval" and value.keys() >= {"name", "args"}:
        return Approval([value], _allowed_by(to_json(schema)), per_call=True)
    calls = value.get("action_requests")
    if not (calls and isinstance(calls, list)):
        return None
    if not all(isinstance(call, dict) and call.keys() >= {"name", "args"} for call in calls):
        return None
    reviews = [review for review in value.get("review_configs") or () if isinstance(review, dict)]
    allowed = [k for k in _DECISIONS if all(k in r.get("allowed_decisions", [k]) for r in reviews)]
    return Approval(calls, allowed)


def _allowed_by(schema: Any) -> list[str]:
    """The schema is that of the one decision, or of a choice among several by their `type`."""
    if not isinstance(schema, dict):
        return list(_DECISIONS)
    kinds = schema.get("discriminator", {}).get("mapping") or [
        schema.get("properties", {}).get("type", {}).get("const")
    ]
    return [kind for kind in _DECISIONS if kind in kinds] or list(_DECISIONS)


def spelled_out(question: Interrupt, answer: Any) -> Any:
    """`approve` or `reject` as the middleware wants it. Any other question's answer as it is."""
    approval = as_approval(question.value, question.schema)
    if approval is None or isinstance(answer, dict):
        return answer
    words = [kind for kind in approval.allowed if kind in ("approve", "reject")]
    if answer in words:
        return approval.decide(answer)
    kind = next((k for k in approval.allowed if k not in words), "reject")
    example = approval.decide(kind, [{}] * len(approval.calls) if kind == "edit" else "…")
    raise Refusal(
        f"This question wants a decision on each tool call: {', '.join(approval.allowed)}.",
        f"Answer {''.join(f'{word}, ' for word in words)}or JSON such as"
        f" {json.dumps(example, ensure_ascii=False)}.",
    )
