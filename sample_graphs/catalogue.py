"""The threads that the demo records, as plain data. Importing this does not import LangGraph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

LANGGRAPH_JSON = Path(__file__).with_name("langgraph.json")
SEED_VARIABLE = "INSPECTOR_SAMPLE_SEED"
"""While it is set, the samples' models have the same luck at every call."""
SEED = "1"
SLOW_CHECKOUT = "c23d7e1a-5b09-4f6c-9a41-83d2f0b6e7c5"
OUTAGE_REPORT = "6a0d94c8-2e71-4b3f-8d56-c1f7a92e0b43"


@dataclass(frozen=True)
class Branch:
    """After the run, go back to `step`, update the state with `values` and run on from there."""

    step: int
    values: dict[str, Any]


@dataclass(frozen=True)
class Sample:
    thread: str
    graph: str
    """Its name in langgraph.json."""
    input: dict[str, Any]
    status: Literal["done", "interrupted", "error", "pending"] = "done"
    answers: Mapping[str, Any] = field(default_factory=dict)
    """By each interrupt's `value["question"]`. A question that is not here stays open."""
    later_turns: tuple[dict[str, Any], ...] = ()
    branch: Branch | None = None
    raises: str | None = None
    """The class name of the exception that ends the run."""
    recursion_limit: int = 25
    needs: str = "langgraph"
    """A module without which the sample is left out."""


def says(text: str, turn: int = 1) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text, "id": f"user-{turn}"}]}


# Oldest first: the screen opens on the last.
SAMPLES = (
    Sample("slug-1", "schemas", {"title": "Time Travel for Graphs"}),
    Sample("invoice-88", "invoice", {"customer": "Corner Bookshop"}),
    Sample("trip-5", "trip", {"cities": ["Seoul", "Busan"]}),
    Sample("journal-9", "journal", {"days": 5}, needs="langgraph.channels.delta"),
    Sample("crawl-10", "hoarding", {"wanted": 8}),
    Sample("packing-2", "doubling", {"bag": ["passport"]}),
    Sample("parcel-6", "toolless", says("Where is PX-1?"), later_turns=(says("Hello?", 2),)),
    Sample(
        "parcel-7",
        "stuck",
        says("Where is PX-1?"),
        status="pending",
        raises="GraphRecursionError",
        recursion_limit=9,
    ),
    Sample("shipping-1", "parallel", {"kilos": 1.4}),
    Sample("shipping-2", "parallel", {"kilos": 1.4}, branch=Branch(1, {"billed_kilos": 12})),
    Sample("shipping-3", "conflict", {"kilos": 1.4}, status="error", raises="InvalidUpdateError"),
    Sample("survey-4", "fan_out", {"raw": "Great and fast; Late again; Great but broken"}),
    Sample("release-1", "nested", {"version": "1.0"}, answers={"Send all traffic to it?": True}),
    Sample("release-2", "nested", {"version": "2.0"}, status="interrupted"),
    Sample(
        "contract-1",
        "sign_off",
        {"supplier": "Paper Mill"},
        answers={f"Does {who} agree?": True for who in ("legal", "finance", "security")},
    ),
    Sample(
        "contract-2",
        "sign_off",
        {"supplier": "Ink Works"},
        status="interrupted",
        answers={"Does legal agree?": True},
    ),
    Sample("handbook-8", "rag", {"query": "when do I get my money back"}),
    Sample("weather-1", "agent", says("What is the weather in Busan?")),
    Sample("weather-2", "supervisor", says("What should I pack for Oslo?")),
    Sample(
        "chat-3",
        "chat",
        says("서울 여행은 언제가 좋아요?"),
        later_turns=(says("What should I eat?", 2), says("And from the airport?", 3)),
    ),
    Sample(
        "notice-6",
        "review",
        {"topic": "stocktaking"},
        answers={"Publish draft 1?": "edit", "Publish draft 2?": "approve"},
    ),
    Sample("notice-7", "review", {"topic": "a power cut"}, status="interrupted"),
    Sample("return-1207", "returns", says("How long do I have to return order A-1207?")),
    Sample(OUTAGE_REPORT, "oncall", says("Write up this morning's payments outage")),
    Sample(SLOW_CHECKOUT, "oncall", says("Why is checkout slow?")),
    Sample(
        "refund-4812",
        "refund",
        says("Please refund order 4812. I paid with the SPRING coupon."),
        status="error",
        raises="ValueError",
    ),
)

# Long-term memory: (namespace, key, value).
MEMORIES: tuple[tuple[tuple[str, ...], str, dict[str, Any]], ...] = (
    (("customers", "c-17"), "profile", {"language": "ko", "city": "서울", "orders": [4812]}),
    (("customers", "c-17"), "preferences", {"contact": "email", "courier": "sea"}),
    (("customers", "c-42"), "profile", {"language": "en", "city": "Oslo", "orders": []}),
    (("policies",), "refunds", {"days": 14, "needs_approval_above": 500}),
)
