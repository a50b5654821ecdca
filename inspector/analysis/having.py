"""Choosing the threads at whose head an expression is true."""

from collections.abc import Sequence

from inspector.analysis.expressions.expression import STATE, Expression, ExpressionError, NoValue
from inspector.analysis.sweep import history_if_there
from inspector.history import Record
from inspector.history.secrets import remember_state
from inspector.history.wording import counted
from inspector.storage import Database, ThreadKey
from inspector.values import Value


class Having:
    """A test for `Filter.having`. It keeps count of the threads that it could not judge."""

    def __init__(self, source: str) -> None:
        self._expression = Expression(source)
        self._judged = self._failed = 0
        self._absent: ExpressionError | None = None
        self._failure: ExpressionError | None = None

    def __call__(self, db: Database, keys: Sequence[ThreadKey]) -> set[str]:
        """Return the ids of those that pass. A thread that lacks a value does not."""
        rows = db.checkpoints([(key.thread, "", key.head) for key in keys if key.head])
        found = {row.thread: self._holds(db, row.thread, Record(db, row)) for row in rows}
        found |= {key.thread: self._holds(db, key.thread) for key in keys if not key.head}
        return {thread for thread, holds in found.items() if holds}

    def _holds(self, db: Database, thread: str, head: Record | None = None) -> bool:
        try:
            holds = bool(self._value(db, thread, head))
        except NoValue as error:
            self._absent = self._absent or error
        except ExpressionError as error:
            self._failed += 1
            self._failure = self._failure or ExpressionError(f"In {thread}: {error.cause}")
        else:
            self._judged += 1
            return holds
        return False

    def _value(self, db: Database, thread: str, head: Record | None) -> Value:
        names = self._expression.names
        if head and STATE not in names and names <= head.held.keys():
            remember_state(head, nested=True)
            cells = {name: head.cell(name) for name in names}
            if not any(cell.is_snapshot() for cell in cells.values()):
                return self._expression.over({name: cell.value for name, cell in cells.items()})
        history = history_if_there(db, thread)
        return history and self._expression.evaluate(history, history.head)

    def check(self) -> str | None:
        """Raise if it had a value in no thread, as after a typo. Return what was passed over."""
        if not self._judged and (error := self._failure or self._absent):
            cause = f"{self._expression.source} has no value at the head of any thread."
            raise ExpressionError(cause, f"{error.cause} {error.way_out}".strip())
        if self._failure:
            return f"It failed in {counted(self._failed, 'thread')}. {self._failure.cause}"
        return None
