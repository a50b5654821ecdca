"""What the Results tab is filled with: blame, search, problems and a step that ran again."""

from collections.abc import Iterable, Iterator
from threading import Event
from typing import TYPE_CHECKING

from inspector.analysis.diff.blame import Blame, blame
from inspector.analysis.problems import Groups, database_problems
from inspector.analysis.search import Hit, Unsearched, search_database, search_thread
from inspector.debugger.position import Position, whole
from inspector.history import History
from inspector.history.wording import counted, names, step_place
from inspector.storage import Database
from inspector.tui.lines import Row
from inspector.tui.panes.diff import change_rows
from inspector.tui.panes.output import failure_rows
from inspector.tui.panes.pane import hint
from inspector.tui.panes.problems import group_rows
from inspector.tui.spans import Span
from inspector.values import MISSING, Path, format_path, preview

if TYPE_CHECKING:
    from inspector.replay import Verdict

_PROGRESS_EVERY = 200
_RESULTS = {"same": ("✓", "good"), "different": ("≠", "warn"), "failed": ("✗", "bad")}


def blame_rows(position: Position, path: Path, stop: Event, width: int) -> Iterator[Row]:
    history = whole(position.history)
    for entry in blame(history, path, position.checkpoint, stop.is_set):
        yield from _blame_rows(history, entry, width)


def search_rows(
    history: History, text: str, everywhere: bool, stop: Event, width: int
) -> Iterator[Row | str]:
    for found in (
        search_database(history.opened_in, text, stop.is_set)
        if everywhere
        else search_thread(whole(history), text, stop.is_set)
    ):
        if isinstance(found, Hit):
            yield _hit_row(found, width, everywhere)
        elif isinstance(found, Unsearched):
            unread = f"{counted(found.checkpoints, 'checkpoint')} of {found.thread}"
            yield Row([(f"{unread} cannot be searched: {found.reason}", "warn")])
        elif found.done % _PROGRESS_EVERY == 0:
            yield f"{found.done:,} of {found.total:,} threads"


def database_problem_rows(db: Database, stop: Event, width: int) -> Iterator[list[Row] | str]:
    """By cause, the commonest first, and anew as the scan goes on."""
    groups, due = Groups(), _PROGRESS_EVERY
    for problems, (done, total) in database_problems(db, stop.is_set):
        groups.add(problems)
        if done % _PROGRESS_EVERY == 0:
            yield f"{done:,} of {total:,} threads"
        if done == due:
            due += max(_PROGRESS_EVERY, done // 4)
            yield list(group_rows(groups.commonest_first(), width))
    yield list(group_rows(groups.commonest_first(), width))


def verdict_rows(verdicts: Iterable["Verdict"], _: Event, width: int) -> Iterator[Row]:
    for verdict in verdicts:
        task, (mark, role) = verdict.task, _RESULTS[verdict.result]
        spans = [(f"{mark} {verdict.result}  ", f"bold {role}"), (" › ".join(task.path), "node")]
        yield Row(spans, position=Position(task.history, task.checkpoint))
        if verdict.failure:
            yield from failure_rows(verdict.failure, width)
        else:
            yield from change_rows(verdict.changes, width)
        if verdict.reason:
            yield from hint(verdict.reason, width)
        if changes := verdict.request_changes:
            yield from hint("Today's request differs from the captured one:", width)
            yield from change_rows(changes, width)


def _blame_rows(history: History, entry: Blame, width: int, depth: int = 0) -> Iterator[Row]:
    position = Position(history, entry.checkpoint)
    spans: list[Span] = [("  " * depth + step_place(entry.checkpoint, entry.step), "dim")]
    spans.append((f"  {names(entry.by)}  ", "node"))
    is_simple = not any(isinstance(value, dict | list) for value in (entry.old, entry.new))
    old, new = preview(entry.old, width), preview(entry.new, width)
    if fits := is_simple and len(old + new) < width // 2:
        spans += [] if entry.old is MISSING else [(old, "bad"), (" → ", "")]
        spans += [(new, "good")]
    yield Row(spans, path=entry.path, value=entry.new, position=position)
    if not fits:
        for row in change_rows(entry.changes, width - 2, position=position):
            row.spans = [("  ", ""), *row.spans]
            row.right = row.right if len(entry.by) > 1 else ()
            yield row
    for inner in entry.inside:
        yield from _blame_rows(history, inner, width, depth + 1)


def _hit_row(hit: Hit, width: int, with_thread: bool) -> Row:
    lead = max(width // 12, 4)
    before = hit.before if len(hit.before) <= lead else "…" + hit.before[-lead:]
    spans = [
        (f"{hit.thread} " * with_thread, ""),
        (f"{step_place(hit.checkpoint, hit.step)}  ", "dim"),
        *[(before, ""), (hit.match, "bold added"), (hit.after, "")],
    ]
    path = format_path(hit.path)
    place = [(path if len(path) <= width // 3 else "…" + path[-(width // 4) :], "key")]
    return Row(spans, place, value=hit.excerpt, item=(hit.thread, hit.checkpoint.id))
