"""How rows say what their source has lost. Forks and exports take these marks along."""

UNKNOWN = "unknown:"
"""With the reason after it, the type of a value that its source cannot give."""

LOST = 99
"""A msgpack extension in place of any part of a value: the reason, and where it comes from."""

FROM_JSON = "from_json"
"""True under `inspector` in the metadata of a checkpoint made from an Agent Server's answer."""

UNNAMED = "(unknown)"
"""Stands for nodes that are next, where the source does not name them."""
