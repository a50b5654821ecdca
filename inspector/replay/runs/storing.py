"""Storing a run's rows, for as long as the thread is ours."""

from collections.abc import Sequence

from inspector.history.channels import ERROR, HANDLED, INTERRUPT
from inspector.replay.forks.forking import in_form
from inspector.storage import WriteRow
from inspector.storage.writing import FullRow, WriteKey, Writer, write_key

_ERROR_INDEX = -1


class RunStore:
    """The writer refuses each change once anyone else has touched the thread.

    The app knows nothing of that. So in a thread that is `shared` with it, a task's writes wait
    for their checkpoint or the run's end: a step that loses the race leaves nothing behind.
    """

    def __init__(
        self, writer: Writer, thread: str, earlier: Sequence[WriteRow], *, shared: bool
    ) -> None:
        self._writer, self.thread, self._shared = writer, thread, shared
        self._waiting: list[WriteRow] = []
        self._advanced: set[str] = set()
        marks = () if shared else (w for w in earlier if w.channel in (ERROR, INTERRUPT))
        self._stale = {write_key(write): write for write in marks}

    def add_writes(self, rows: Sequence[WriteRow]) -> None:
        for row in rows:
            self._stale.pop(write_key(row), None)
        self._waiting += rows
        if not self._shared:
            self._store()

    def add_checkpoint(self, row: FullRow) -> None:
        self._store(row)
        self._advanced.add(row.ns)

    def finish(self, *, stopped: bool) -> None:
        self._store()
        # Questions and errors, as repeated above a subgraph that has since got past them.
        passed = [
            key
            for key, write in self._stale.items()
            if stopped and any(write.task in ns for ns in self._advanced)
        ]
        if passed:
            self._writer.change(self.thread, dropped=passed)

    def _store(self, row: FullRow | None = None) -> None:
        due: list[WriteRow] = []
        waiting, self._waiting = self._waiting, []
        for write in waiting:
            is_due = row is None or write.ns.startswith(row.ns)
            (due if is_due else self._waiting).append(write)
        if row or due:
            checkpoints = list(in_form([row] if row else [], self._writer))
            self._writer.change(self.thread, checkpoints, due, self._old_errors(due))

    def _old_errors(self, rows: Sequence[WriteRow]) -> list[WriteKey]:
        """Only the order of rows tells a task's last attempt, and a replaced row keeps its place.

        Beside its old error, a task's new question would not count as open either.
        """
        handled = {row.task for row in rows if row.channel == HANDLED}
        return [
            (row.ns, row.checkpoint, row.task, _ERROR_INDEX)
            for row in rows
            if row.channel == ERROR
            or (row.channel == INTERRUPT and not self._shared and row.task not in handled)
        ]
