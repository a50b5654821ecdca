"""How rows say what their source has lost. Forks and exports take these marks along."""

LOST = 99
"""A msgpack extension in place of a value: the reason, and a text that tells it from others."""

FROM_JSON = "from_json"
"""True under `inspector` in the metadata of a checkpoint made from an Agent Server's answer."""

UNNAMED = "(unknown)"
"""Stands for nodes that are next, where the source does not name them."""
