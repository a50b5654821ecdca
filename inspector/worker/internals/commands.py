"""LangGraph's private names about `Command`. tests/replay/test_verify.py pins them."""

from dataclasses import replace
from typing import Any

from langgraph.graph import state


def writes_of_command(command: Any) -> list[tuple[str, Any]]:
    """What a command for the parent graph would write there."""
    own = replace(command, graph=None)
    return [*own._update_as_tuples(), *state._control_branch(own)]
