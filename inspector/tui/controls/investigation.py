"""Blame, search and compare, each of which fills the Results tab."""

from collections.abc import Iterator
from threading import Event
from typing import TYPE_CHECKING

from inspector.analysis import compare
from inspector.analysis.diff.blame import Blame, blame
from inspector.analysis.problems import database_problems
from inspector.analysis.search import Hit, Unsearched, search_database, search_thread
from inspector.debugger.position import Position
from inspector.debugger.stepping import branch_through
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.wording import counted, names, step_place, what_happened
from inspector.tui.dialogs import prompt
from inspector.tui.lines import Row
from inspector.tui.panes.diff import change_rows
from inspector.tui.panes.pane import hint
from inspector.tui.panes.problems import problem_rows
from inspector.tui.spans import Span, fit
from inspector.values import MISSING, Path, format_path, parse_path, preview

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_PROGRESS_EVERY = 200


class Investigation:
    def __init__(self, app: "Inspector") -> None:
        self._app = app
        self._results = app.panes.results
        self._searched = ""

    def blame(self) -> None:
        if path := self._app.selection.path:
            self._blame(path)
        else:
            intro = "The value to trace, such as order.total. In State or Diff, B takes the row."
            self._app.push_screen(
                prompt("Blame", intro, lambda text: self._blame(parse_path(text)))
            )

    def _blame(self, path: Path) -> None:
        position = self._app.here

        def find(stop: Event, width: int) -> Iterator[Row]:
            history = _whole(position.history)
            for entry in blame(history, path, position.checkpoint, stop.is_set):
                yield from _blame_rows(history, entry, width)

        heading = [("Blame ", "bold"), (format_path(path), "key"), ("  Enter jumps there", "dim")]
        self._results.fill(heading, find, "No step changed it.")

    def search(self, *, everywhere: bool = False) -> None:
        position = self._app.here
        scope = "all threads" if everywhere else position.thread

        def accept(text: str) -> None:
            if not text:
                raise Refusal("Type some text to look for.")
            self._searched = text

            def find(stop: Event, width: int) -> Iterator[Row | str]:
                history = position.history
                for found in (
                    search_database(history.db, text, stop.is_set)
                    if everywhere
                    else search_thread(_whole(history), text, stop.is_set)
                ):
                    if isinstance(found, Hit):
                        yield _hit_row(found, width, everywhere)
                    elif isinstance(found, Unsearched):
                        unread = f"{counted(found.checkpoints, 'checkpoint')} of {found.thread}"
                        yield Row([(f"{unread} cannot be searched: {found.reason}", "warn")])
                    elif found.done % _PROGRESS_EVERY == 0:
                        yield f"{found.done:,} of {found.total:,} threads"

            heading = [(f"“{text}”", "bold"), (f" in {scope}, where it first appears", "dim")]
            self._results.fill(
                heading, find, "Not found." + " S searches all threads." * (not everywhere)
            )

        intro = f"Text to find in {scope}, in any case."
        self._app.push_screen(prompt("Search", intro, accept, self._searched))

    def search_all(self) -> None:
        self.search(everywhere=True)

    def all_problems(self) -> None:
        db = self._app.db

        def find(stop: Event, width: int) -> Iterator[Row | str]:
            for problems, (done, total) in database_problems(db, stop.is_set):
                yield from problem_rows(problems, width, threads=True)
                if done % _PROGRESS_EVERY == 0:
                    yield f"{done:,} of {total:,} threads"

        self._results.fill([("Problems of all threads", "bold")], find, "Nothing looks wrong.")

    def mark(self) -> None:
        app = self._app
        app.base = None if app.base else app.here
        if app.base:
            app.say("Marked. Diff now compares with it, in any thread.")
        app.panes.timeline.refresh()
        app.panes.show(app.panes.diff)

    def compare(self) -> None:
        here, base = self._app.here, self._app.base
        origin = here.history.origin
        if base is None and origin is None:
            raise Refusal("This thread is no fork.", "Mark a step of the other run with m first.")

        def find(_: Event, width: int) -> Iterator[Row]:
            if base:
                left = _run_through(base)
            elif origin:
                other = History(here.history.db, origin.thread)
                left = _run_through(Position(other, other.by_id.get(origin.checkpoint, other.head)))
            return _comparison(left, _run_through(here), width)

        self._results.fill([("Compare", "bold"), ("  z enlarges, Enter jumps", "dim")], find, "")


def _whole(history: History) -> History:
    return history if history.complete else History(history.db, history.thread)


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


def _run_through(position: Position) -> compare.Run:
    history = _whole(position.history)
    return compare.Run(history, branch_through(history, history.stack(position.checkpoint)[0])[-1])


def _comparison(left: compare.Run, right: compare.Run, width: int) -> Iterator[Row]:
    column = min((width - 8) // 3, 36)

    def cell(text: str, role: str) -> list[Span]:
        return [*fit([(text, role)], column - 1), (" ", "")]

    yield Row(
        [("        ", ""), *cell(left.history.thread, "bold"), *cell(right.history.thread, "bold")]
    )
    diverged = False
    shared: list[int] = []
    for row in compare.compare_steps(left, right):
        if not (diverged or row.diverges):
            shared.append(row.step)
            continue
        if shared and not diverged:
            yield Row([(f"        steps {shared[0]} to {shared[-1]} are the same", "dim")])
        diverged = True
        role = "warn" if row.nodes_differ else "node" if row.differs else "dim"
        spans = [
            ("▶" if row.diverges else "≠" if row.differs else " ", "warn"),
            (f"{row.step:5}  ", "dim"),
        ]
        for side in (row.left, row.right):
            spans += cell(what_happened(side.step), role) if side else cell("—", "faint")
        spans += [("diverges: " * row.diverges, "bold warn"), (" ".join(row.channels), "key")]
        run, side = (right, row.right) if row.right else (left, row.left)
        yield Row(spans, position=side and Position(run.history, side.checkpoint))
    if not diverged:
        yield from hint(f"All {counted(len(shared), 'step')} are the same.", width)
    if changes := compare.compare_ends(left, right).changes:
        yield Row([("At their ends", "bold")])
        yield from change_rows(changes, width)
