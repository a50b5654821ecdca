"""What a fork and a run give back, and the JSON of each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from inspector.history import Interrupt, Origin
from inspector.history.documents import interrupt_documents
from inspector.protocol.questions import Answered
from inspector.protocol.seal import Effect
from inspector.replay.events import Failure, Reused
from inspector.storage import Address
from inspector.values import Value, to_json


class Fork(NamedTuple):
    thread: str
    destination: Address
    origin: Origin
    next: Sequence[str]


class Outcome(NamedTuple):
    """How a run ended. `destination` has its thread, even if that is only in memory."""

    thread: str
    destination: Address
    origin: Origin | None
    """Where this call forked from, if it did."""
    status: str
    """`done`, `interrupted`, `error`, `pending`, or `stopped` by the seal."""
    ran: list[str]
    """The root graph's nodes that this call finished."""
    next: Sequence[str]
    values: dict[str, Value]
    interrupts: Sequence[Interrupt]
    failure: Failure | None
    reused: list[Reused]
    stopped: bool
    """Whether a limit, the pause hook or a `Cancel` ended it."""
    tokens: tuple[int, int] = (0, 0)
    """Those that models read and wrote for it, as far as they were seen."""
    steps: int = 0
    """Of the root graph."""
    answered: Sequence[Answered] = ()
    """The tool calls that would have acted, and took their recorded results."""

    @property
    def effect(self) -> Effect | None:
        """The act that the seal stopped it before."""
        return self.failure.effect if self.failure else None


def fork_document(fork: Fork) -> dict[str, Any]:
    return {
        "thread": fork.thread,
        "forked_from": fork.origin._asdict(),
        "next": fork.next,
        "database": fork.destination.label,
    }


def outcome_document(outcome: Outcome) -> dict[str, Any]:
    return {
        "thread": outcome.thread,
        "status": outcome.status,
        "ran": outcome.ran,
        "next": outcome.next,
        "values": to_json(outcome.values),
        "error": outcome.failure.summary if outcome.failure else None,
        "interrupts": interrupt_documents(outcome.interrupts),
        "forked_from": outcome.origin._asdict() if outcome.origin else None,
        "database": outcome.destination.label,
        "reused": [each._asdict() for each in outcome.reused],
        **seal_document(outcome.effect, outcome.answered),
    }


def seal_document(effect: Effect | None, answered: Sequence[Answered]) -> dict[str, Any]:
    def fields(effect: Effect) -> dict[str, Any]:
        return {key: getattr(effect, key) for key in ("kind", "target", "file", "line")}

    return {
        "effect": fields(effect) if effect else None,
        "recorded_tools": [
            {"node": each.node, "tool": call.name, "id": call.id, "effect": fields(each.effect)}
            for each in answered
            for call in each.calls
        ],
    }
