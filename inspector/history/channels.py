"""The names that LangGraph keeps for itself."""

from functools import lru_cache

from inspector.protocol.channels import CONTROL_WRITES as CONTROL_WRITES
from inspector.protocol.channels import END as END
from inspector.protocol.channels import ERROR as ERROR
from inspector.protocol.channels import HANDLED as HANDLED
from inspector.protocol.channels import INTERRUPT as INTERRUPT
from inspector.protocol.channels import JOIN as JOIN
from inspector.protocol.channels import PREVIOUS as PREVIOUS
from inspector.protocol.channels import RESUME as RESUME
from inspector.protocol.channels import RETURN as RETURN
from inspector.protocol.channels import SENDS as SENDS
from inspector.protocol.channels import START as START

HANDLER = "__error_handler__"
"""Before a node's name, it names that node's error handler."""
DEFAULT_HANDLER = "__default_error_handler__"
NO_WRITES = "__no_writes__"
"""What a task stores when it has returned nothing."""

NOT_NODES = frozenset({"__input__", INTERRUPT, "__snapshot_bumps__"})
"""Keys of `versions_seen` that name no node."""

_EDGE_PREFIXES = ("branch:", "start:", f"{START}:", JOIN)
_INTERNAL = CONTROL_WRITES | {START, SENDS, PREVIOUS, NO_WRITES, "__scheduled__"}


@lru_cache(maxsize=4096)
def is_internal(channel: str) -> bool:
    """Whether a channel is LangGraph's own, by its name alone. `Record.hides` knows more."""
    return channel in _INTERNAL or channel.startswith(_EDGE_PREFIXES)


@lru_cache(maxsize=4096)
def edge_target(channel: str) -> str | None:
    """Return the node that a channel starts, where its name says so."""
    if channel.startswith(_EDGE_PREFIXES) and not channel.endswith("::then"):
        return channel.rpartition(":")[2]
    return None
