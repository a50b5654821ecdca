"""The questions of LangChain's human-in-the-loop middleware: one decision for each tool call."""

from typing import Any, NamedTuple

from inspector.errors import Refusal
from inspector.values import Value, to_json

_DECISIONS = ("approve", "edit", "reject", "respond")


class Approval(NamedTuple):
    calls: list[dict[str, Any]]
    """Each with `name` and `args`."""
    allowed: list[str]
    """The decisions that every one of the calls allows."""

    def decide(self, kind: str, detail: Any = None) -> dict[str, Any]:
        """`detail` is each call's new arguments for `edit`, and otherwise a message."""
        if kind == "edit":
            named = zip(self.calls, detail, strict=True)
            parts = [{"edited_action": {"name": c["name"], "args": args}} for c, args in named]
        else:
            parts = [{"message": detail} if detail else {} for _ in self.calls]
        return {"decisions": [{"type": kind, **part} for part in parts]}


def as_approval(question: Value) -> Approval | None:
    value = to_json(question)
    calls = value.get("action_requests") if isinstance(value, dict) else None
    if not (calls and isinstance(calls, list)):
        return None
    if not all(isinstance(call, dict) and call.keys() >= {"name", "args"} for call in calls):
        return None
    reviews = [review for review in value.get("review_configs") or () if isinstance(review, dict)]
    allowed = [k for k in _DECISIONS if all(k in r.get("allowed_decisions", [k]) for r in reviews)]
    return Approval(calls, allowed)


def spelled_out(question: Value, answer: Any) -> Any:
    """`approve` or `reject` as the middleware wants it. Any other question's answer as it is."""
    approval = as_approval(question)
    if approval is None or isinstance(answer, dict):
        return answer
    words = [kind for kind in approval.allowed if kind in ("approve", "reject")]
    if answer in words:
        return approval.decide(answer)
    raise Refusal(
        f"This question wants a decision on each tool call: {', '.join(approval.allowed)}.",
        f"Answer {''.join(f'{word}, ' for word in words)}or JSON such as"
        ' {"decisions": [{"type": "edit", "edited_action": {"name": "…", "args": {}}}]}.',
    )
