"""The step at which a fork leaves the thread that it was made from."""

from contextlib import suppress

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history import History
from inspector.replay.tasks.recorded import RecordedTask, tasks_from


def departure(start: Position) -> list[tuple[RecordedTask, RecordedTask]]:
    """If a fork begins here: each task as the fork would run it, and as it was recorded.

    The first has the fork's state and the second's writes, so that the two can be compared.
    """
    history, at = start
    due = {task.id for task in history.tasks(at) if task.due}
    recorded: list[RecordedTask] = []
    seen = {history.thread}
    with suppress(Refusal):  # An origin can be deleted, or be in another database.
        while (origin := history.origin) and origin.checkpoint == at.id and not recorded:
            if origin.thread in seen:
                break
            seen.add(origin.thread)
            history = History(history.opened_in, origin.thread)
            recorded = tasks_from(history, history.by_id[at.id]) if at.id in history.by_id else []
    return [(RecordedTask(*start, each.task), each) for each in recorded if each.task.id in due]
