"""Stored bytes as inert values; paths into them; values as JSON and as text.

A value is None, a bool, a number, text, bytes, a list or a dict, or one of the classes of
`model`. Any item or field may still be `Packed`: call `opened` on it before looking inside.
"""

from inspector.values.cell import Cell, same
from inspector.values.decode import opened
from inspector.values.model import (
    MAX_DEPTH,
    MISSING,
    Items,
    Obj,
    Packed,
    Secret,
    Text,
    Unknown,
    Unreadable,
    Value,
)
from inspector.values.paths import Path, children, format_path, lookup, parse_path
from inspector.values.text import call_line, message_line, one_line, preview, printable
from inspector.values.to_json import to_json

__all__ = [
    "MAX_DEPTH",
    "MISSING",
    "Cell",
    "Items",
    "Obj",
    "Packed",
    "Path",
    "Secret",
    "Text",
    "Unknown",
    "Unreadable",
    "Value",
    "call_line",
    "children",
    "format_path",
    "lookup",
    "message_line",
    "one_line",
    "opened",
    "parse_path",
    "preview",
    "printable",
    "same",
    "to_json",
]
