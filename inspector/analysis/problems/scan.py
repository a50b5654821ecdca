"""Runs every check, reading each row of a thread once."""

from collections.abc import Iterator

from inspector.analysis.problems.bloat import bloated_channels
from inspector.analysis.problems.conflicts import write_conflict
from inspector.analysis.problems.damage import Damage
from inspector.analysis.problems.doubling import Doubling
from inspector.analysis.problems.loops import endless_loop
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stops import failures, open_ends, past_failures, questions
from inspector.analysis.problems.tool_calls import broken_conversations
from inspector.analysis.sizes import Sizes
from inspector.analysis.sweep import Cancelled, Progress, every_history, never
from inspector.history import History
from inspector.history.channels import ERROR
from inspector.storage import Database


def database_problems(
    db: Database, cancelled: Cancelled = never
) -> Iterator[tuple[list[Problem], Progress]]:
    """The problems of each thread in turn, newest first. A sound thread gives an empty list."""
    for history, progress in every_history(db):
        found = list(thread_problems(history, cancelled))
        if cancelled():
            return
        yield found, progress


def thread_problems(history: History, cancelled: Cancelled = never) -> Iterator[Problem]:
    """First why the run stands where it does, which is quick; then what its past shows."""
    ends = list(open_ends(history, history.head))
    if ends[0].tasks:
        yield from failures(history, ends[0])
        for end in ends:
            yield from write_conflict(history, end)
            yield from endless_loop(history, end)
        yield from questions(history, ends[0])
    yield from broken_conversations(history, [end.checkpoint for end in ends])

    damage, doubling, sizes = Damage(history), Doubling(history), Sizes()
    with_errors = []
    for checkpoint in history.walk(history.checkpoints, writes=True):
        if cancelled():
            return
        record, writes = history.record(checkpoint), history.write_rows(checkpoint)
        damage.visit(checkpoint, record, writes)
        doubling.visit(checkpoint, record)
        if checkpoint.owner == history.thread:
            sizes.add(checkpoint, record, writes)
            if checkpoint != history.head and any(write.channel == ERROR for write in writes):
                with_errors.append(checkpoint)
    yield from damage.problems()
    yield from doubling.problems()
    yield from bloated_channels(history, sizes)
    yield from past_failures(history, with_errors)
