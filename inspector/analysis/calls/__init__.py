"""What a thread's models were sent and what they replied, as far as it is known without code."""

from inspector.analysis.calls.changes import ModelChanges, noted_changes
from inspector.analysis.calls.context import ContextPart, context_parts, request_changes
from inspector.analysis.calls.listing import calls_from, calls_of, previous_call
from inspector.analysis.calls.model import ModelCall, ModelRequest, call_document, request_document

__all__ = [
    "ContextPart",
    "ModelCall",
    "ModelChanges",
    "ModelRequest",
    "call_document",
    "calls_from",
    "calls_of",
    "context_parts",
    "noted_changes",
    "previous_call",
    "request_changes",
    "request_document",
]
