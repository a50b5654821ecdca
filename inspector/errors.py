"""Refusals. They are defined beside the child, which cannot import the rest of the inspector."""

from inspector.protocol.refusal import Refusal, Remedy, suggest

__all__ = ["Refusal", "Remedy", "suggest"]
