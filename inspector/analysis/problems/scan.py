"""Runs every check over a thread, or over all of them."""

from collections.abc import Iterator

from inspector.analysis.problems.bloat import LARGE, bloated_channels
from inspector.analysis.problems.conflicts import unapplied_step
from inspector.analysis.problems.damage import Damage
from inspector.analysis.problems.doubling import Doubling
from inspector.analysis.problems.loops import endless_loop
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stops import failures, open_ends, past_failures, questions
from inspector.analysis.problems.tool_calls import broken_conversations
from inspector.analysis.problems.triage import is_plainly_sound
from inspector.analysis.sweep import (
    Cancelled,
    Progress,
    every_thread,
    history_if_there,
    never,
    stored_rows,
)
from inspector.history import History
from inspector.history.channels import ERROR
from inspector.storage import Database


def database_problems(
    db: Database, cancelled: Cancelled = never
) -> Iterator[tuple[list[Problem], Progress]]:
    """The problems of each thread in turn, newest first. A sound thread gives an empty list."""
    for thread, view, progress in every_thread(db):
        history = None if is_plainly_sound(view, thread) else history_if_there(view, thread)
        found = list(thread_problems(history, cancelled)) if history else []
        if cancelled():
            return
        yield found, progress


def thread_problems(history: History, cancelled: Cancelled = never) -> Iterator[Problem]:
    """First why the run stands where it does, which is quick; then what its past shows."""
    ends = list(open_ends(history, history.head))
    if ends[0].tasks:
        yield from failures(history, ends[0])
        for end in ends:
            yield from unapplied_step(history, end)
            yield from endless_loop(history, end)
        yield from questions(history, ends[0])
    yield from broken_conversations(history, [end.checkpoint for end in ends])

    damage, doubling = Damage(history), Doubling(history)
    with_errors, size = [], 0
    latest = None
    for rows in stored_rows(history):
        if cancelled():
            return
        checkpoint, record, writes = rows
        damage.visit(rows)
        doubling.visit(rows, latest)
        latest = rows
        size += record.size
        for write in writes:
            size += len(write.value)
            if write.channel == ERROR and checkpoint.owner == history.thread:
                with_errors.append(checkpoint)
    yield from damage.problems()
    yield from doubling.problems()
    if size >= LARGE:
        yield from bloated_channels(history, cancelled)
    yield from past_failures(history, dict.fromkeys(with_errors))
