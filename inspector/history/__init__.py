"""Threads, checkpoints, tasks and writes: the tree, who ran, what is next, and status."""

from inspector.history.channels import is_internal
from inspector.history.filters import Filter
from inspector.history.finding import find_thread, short_ids
from inspector.history.forks import ForkEdit, Origin
from inspector.history.history import History, Step
from inspector.history.record import Record
from inspector.history.refs import resolve
from inspector.history.status import STATUSES, Status
from inspector.history.tasks import NULL_TASK, Interrupt, Task, Write
from inspector.history.threads import Thread, describe_threads, list_threads
from inspector.history.traces import find_history
from inspector.history.tree import Call, Checkpoint, graph_path
from inspector.history.turns import Turn, TurnEnding, TurnQuestion, ending_at, turn_at, turns

__all__ = [
    "NULL_TASK",
    "STATUSES",
    "Call",
    "Checkpoint",
    "Filter",
    "ForkEdit",
    "History",
    "Interrupt",
    "Origin",
    "Record",
    "Status",
    "Step",
    "Task",
    "Thread",
    "Turn",
    "TurnEnding",
    "TurnQuestion",
    "Write",
    "describe_threads",
    "ending_at",
    "find_history",
    "find_thread",
    "graph_path",
    "is_internal",
    "list_threads",
    "resolve",
    "short_ids",
    "turn_at",
    "turns",
]
