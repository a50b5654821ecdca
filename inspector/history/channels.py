"""The names that LangGraph keeps for itself."""

from functools import lru_cache

START = "__start__"
END = "__end__"
SENDS = "__pregel_tasks"
ERROR = "__error__"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
RETURN = "__return__"
HANDLED = "__error_source_node__"
JOIN = "join:"
HANDLER = "__error_handler__"
"""Before a node's name, it names that node's error handler."""
DEFAULT_HANDLER = "__default_error_handler__"

CONTROL_WRITES = frozenset({ERROR, INTERRUPT, RESUME, HANDLED})
"""A task with only these has not finished."""

NOT_NODES = frozenset({"__input__", INTERRUPT, "__snapshot_bumps__"})
"""Keys of `versions_seen` that name no node."""

_EDGE_PREFIXES = ("branch:", "start:", JOIN)
_INTERNAL = CONTROL_WRITES | {START, SENDS, "__previous__", "__no_writes__", "__scheduled__"}


@lru_cache(maxsize=4096)
def is_internal(channel: str) -> bool:
    """By its name alone. Before format 3 a node's name is a channel too: see `Record`."""
    return channel in _INTERNAL or channel.startswith(_EDGE_PREFIXES)


@lru_cache(maxsize=4096)
def edge_target(channel: str) -> str | None:
    """The node that a channel starts, where its name says so."""
    if channel.startswith(_EDGE_PREFIXES) and not channel.endswith("::then"):
        return channel.rpartition(":")[2]
    return None
