"""Finding every secret of a thread, also one that a run's note lacks and that is only quoted."""

from inspector.history.channels import ERROR
from inspector.history.finding import find_thread
from inspector.history.forks import MARKER
from inspector.history.history import History
from inspector.history.notes import RUN
from inspector.history.secrets import remember_cell, remember_state, remember_write
from inspector.storage import Database
from inspector.storage.database import PAGE_BYTES
from inspector.values import Cell
from inspector.values.traces import Traces

_RECENT_STEPS = 300


def find_history(db: Database, name: str) -> History:
    """Open the thread that a user has named, with its secrets known so that it can be shown."""
    remember_recent(history := History(db, find_thread(db, name)))
    return history


def remember_recent(history: History) -> None:
    """Remember the secrets that a thread's newest steps wrote. Call it before a step is shown.

    It reads one page of writes, so that a long thread opens as soon as a short one.
    """
    keys = [checkpoint.key for checkpoint in reversed(history.checkpoints[-_RECENT_STEPS:])]
    size = 0
    for row in history.db.writes(keys):
        remember_write(row)
        if (size := size + len(row.value)) >= PAGE_BYTES:
            break


def remember_thread(history: History) -> None:
    """Remember every secret of a thread. Call it before all of the thread is copied or written."""
    traces = Traces()
    for _, note in history.notes.traced_runs():
        traces.add(note)
    for checkpoint in history.walk(history.checkpoints, writes=True):
        record, rows = history.record(checkpoint), history.write_rows(checkpoint)
        remember_state(record, nested=True, large=True)
        if isinstance(marker := record.metadata.get(MARKER), dict):
            traces.add(marker.get(RUN, marker))
        if traces:  # What a state holds was written before, unless its step left no writes.
            cells = [Cell(*row.blob) for row in rows] or map(record.cell, record.held)
            for _, data in filter(None, (cell.payload for cell in cells)):
                traces.remember_those_in(bytes(data))
        for row in rows:
            remember_cell(Cell(row.type, row.value), row.channel, by_name=True)
            if row.channel == ERROR:
                history.notes.failure(row.task)
        if not history.children(checkpoint):
            history.notes.failure(checkpoint.id)
