"""Marking a proved cause in the rows that show its text."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from inspector.debugger.position import Position
from inspector.history import History
from inspector.storage.sql.call_places import call_files
from inspector.values.text import is_distinct
from inspector.views.rows import Row, Span

if TYPE_CHECKING:
    from inspector.analysis.why.explanation import ProvedPart


def _causes(history: History) -> "list[ProvedPart]":
    if not call_files(history.db.address):  # Then opening a database need not import the rest.
        return []
    from inspector.analysis.why.kept import kept_explanations

    found = kept_explanations(history)
    return [*{c.text: c for each in found for c in each.all_causes()}.values()]


def with_marks(rows: Iterable[Row], history: History) -> Iterator[Row]:
    """Yield the rows, with a cause's words picked out, and its proof under each row that has it."""
    if not (causes := _causes(history)):
        yield from rows
        return
    from inspector.analysis.why.symptom import leaves, spellings
    from inspector.views.cause import mark_row, state_path

    def holds(row: Row, cause: "ProvedPart") -> bool:
        if not is_distinct(cause.text) and row.path != state_path(cause):
            return False
        if row.path and not isinstance(row.value, str):  # Its text has a row of its own.
            return False
        forms = spellings(cause.text)
        return any(form in text for _, text in leaves(row.value) for form in forms)

    for row in rows:
        held = [cause for cause in causes if cause.span and holds(row, cause)]
        for cause in held:
            row = row._replace(spans=[s for span in row.spans for s in _picked(span, cause.text)])
        yield row
        yield from (mark_row(history, cause)._replace(depth=row.depth + 1) for cause in held)


def _picked(span: Span, words: str) -> list[Span]:
    before, found, after = span[0].partition(words)
    return [(before, span[1]), (found, "bold bad"), (after, span[1])] if found else [span]


def marks_at(position: Position) -> list[Row]:
    """Return the proof of each cause that came into the state at this step."""
    return marks_by_step(position.history).get(position.checkpoint.id, [])


def marks_by_step(history: History) -> dict[str, list[Row]]:
    marks: dict[str, list[Row]] = {}
    for cause in _causes(history):
        from inspector.views.cause import mark_row, state_path

        if state_path(cause):
            marks.setdefault(cause.checkpoint, []).append(mark_row(history, cause))
    return marks
