"""The names that LangGraph keeps for itself in what it stores."""

START = "__start__"
END = "__end__"
PREVIOUS = "__previous__"
"""What an entrypoint saved for its next call."""
SENDS = "__pregel_tasks"
ERROR = "__error__"
INTERRUPT = "__interrupt__"
RESUME = "__resume__"
RETURN = "__return__"
HANDLED = "__error_source_node__"
ROOT = "__root__"
"""The one channel of a state that has no fields."""
GOTO = "branch:to:"
JOIN = "join:"
NULL_TASK = "00000000-0000-0000-0000-000000000000"
"""Whose writes are those of the graph's caller."""

CONTROL_WRITES = frozenset({ERROR, INTERRUPT, RESUME, HANDLED})
"""A task with only these has not finished."""

UNRECORDED = ("__unrecorded__", "Unrecorded")
"""Ours: the module and class that stand for a part of a value which cannot be serialized."""
