"""A run's outcome as JSON."""

from typing import Any

from inspector.history.documents import interrupt_documents
from inspector.replay.runs.run import Outcome
from inspector.values import to_json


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
    }
