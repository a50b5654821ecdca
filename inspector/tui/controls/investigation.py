"""Finding things out: filtering threads, blame, search, compare, costs and the console."""

from collections.abc import Iterator, Mapping
from functools import partial

from inspector.cancel import Cancel
from inspector.debugger.position import Position, whole
from inspector.debugger.stepping import branch_through
from inspector.debugger.thread_list import FoundThreads, ThreadFilter
from inspector.errors import Refusal
from inspector.history import History
from inspector.storage import Database
from inspector.tui.controls.control import Control
from inspector.tui.controls.prompting import Prompting
from inspector.tui.dialogs import Field, Form, prompt
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import SelectedPart
from inspector.values import Path, format_path, parse_path
from inspector.views.rows import Row, note
from inspector.views.state import memory_rows

_STATUSES = ("error", "interrupted", "pending", "done")
_PROGRESS_EVERY = 200
_MOST_CAUSES = 300


class Investigation(Control):
    _searched = ""

    def filter_threads(self) -> None:
        wanted = self.state.thread_filter

        def accept(form: Mapping[str, str]) -> None:
            if (status := form["status"].lower() or None) not in (None, *_STATUSES):
                raise Refusal(f"{status!r} is no status.", f"Write one of {', '.join(_STATUSES)}.")
            typed = form["text"], status, form["where"], form["since"], form["having"]
            self.list_only(ThreadFilter(*typed, wanted.found))

        fields = [
            Field("text", "Text in the title, id, error or metadata", wanted.text),
            Field("status", "Status", wanted.status or "", "error, interrupted, pending or done"),
            Field("where", "Metadata", wanted.where, "user_id=42, env=prod"),
            Field("having", "True of the newest state", wanted.having, "len(messages) > 40"),
            Field("since", "Active since", wanted.since, "2h, 3d, today or 2026-05-01"),
        ]
        self.screen.ask(Form("Filter threads", fields, accept, verb="Filter"))

    def list_only(self, wanted: ThreadFilter) -> None:
        self.session.catalogue.set_filter(wanted)
        self.panes.show(self.panes.threads, focus=True)

    def blame(self) -> None:
        if path := self.screen.selection.path:
            self._blame(path)
        else:
            intro = (
                "Type the value's path, such as order.total. Or select it in a tab, and press B."
            )
            self.screen.ask(
                prompt("Who set this value?", intro, lambda text: self._blame(parse_path(text)))
            )

    def _blame(self, path: Path) -> None:
        position = self.state.here

        def find(stop: Cancel) -> Iterator[Row]:
            from inspector.analysis.diff.blame import blame
            from inspector.views.change import blame_rows

            history = whole(position.history)
            for entry in blame(history, path, position.checkpoint, stop):
                yield from blame_rows(history, entry)

        heading = [("Who set ", "bold"), (format_path(path), "key"), ("  Enter goes there", "dim")]
        self.panes.results.fill(heading, find, "No step changed it.")

    def search_or_filter(self) -> None:
        if self.panes.threads.has_focus:
            self.filter_threads()
        else:
            self._search(everywhere=False)

    def search_all(self) -> None:
        self._search(everywhere=True)

    def _search(self, *, everywhere: bool) -> None:
        history = self.state.here.history
        scope = "all threads" if everywhere else "this thread"

        def accept(text: str) -> None:
            if not text:
                raise Refusal("Type some text to look for.")
            self._searched = text
            heading = [(f"“{text}”", "bold"), (f" in {scope}, where it first appears", "dim")]
            nothing = "Not found." + " Press S to search all threads." * (not everywhere)
            find = partial(_search_rows, history, text, everywhere)
            self.panes.results.fill(heading, find, nothing)

        intro = f"Type some text to find in {scope}. Capitals make no difference."
        self.screen.ask(prompt("Search", intro, accept, self._searched))

    def all_problems(self) -> None:
        find, heading = partial(_cause_rows, self.state.db), [("Problems of all threads", "bold")]
        self.panes.results.fill(heading, find, "No problem was found.")

    def costs(self) -> None:
        history = self.state.here.history

        def find(stop: Cancel) -> Iterator[list[Row]]:
            from inspector.analysis.costs import thread_costs
            from inspector.views.costs import cost_rows

            yield list(cost_rows(thread_costs(whole(history), stop)))

        self.panes.results.fill([("Costs of this thread", "bold")], find, "")

    def all_costs(self) -> None:
        db = self.state.db

        def find(stop: Cancel) -> Iterator[list[Row] | str]:
            from inspector.analysis.costs import database_costs
            from inspector.views.costs import cost_rows

            for costs, (done, total) in database_costs(db, stop):
                yield from (list(cost_rows(costs)), f"{done:,} of {total:,} threads")

        self.panes.results.fill([("Costs of all threads", "bold")], find, "There is no thread yet.")

    def memory(self) -> None:
        db, heading = self.state.db, [("Long-term memory", "bold")]
        nothing = "This database holds no items of a LangGraph store."
        self.panes.results.fill(heading, lambda _: memory_rows(db), nothing)

    def console(self) -> None:
        self.panes.output.open_console()

    def mark(self) -> None:
        self.session.cursor.toggle_base()
        if self.state.base:
            self.screen.say("Marked. Changes now shows what differs from this step, in any thread.")
        self.panes.show(self.panes.changes)

    def compare(self) -> None:
        if isinstance(part := self.screen.selection.item, SelectedPart):
            Prompting(self.session, self.screen).compare(part)
            return
        here, base = self.state.here, self.state.base
        if base is None and here.history.origin is None:
            raise Refusal(
                "This thread is not a fork.", "Mark another run with m, then press = here."
            )
        heading = [("The two runs compared", "bold")]
        self.panes.results.fill(heading, partial(_comparison_rows, here, base), "")

    def read_console(self, line: str) -> None:
        console = self.panes.output
        if self.state.is_debugging:
            console.add([("(Pdb) ", "accent"), (line, "")])
            self.session.checks.command(line)
        elif line.strip() and self.state.position:
            console.add([("› ", "accent"), (line, "key")])
            self.jobs.start(
                Lane.CONSOLE,
                lambda: self.session.evaluate(line),
                console.add_value,
                lambda error: console.add([(f"  {error}", "bad")], "  "),
                overtake=False,
            )


def _search_rows(
    history: History, text: str, everywhere: bool, stop: Cancel
) -> Iterator[Row | list[Row] | str]:
    from inspector.analysis.search import Hit, Unsearched, last_sent, search_database, search_thread
    from inspector.views.search import count_row, hit_row, last_sent_row, unsearched_row

    rows, threads = [], list[str]()
    for found in (
        search_database(history.opened_in, text, stop)
        if everywhere
        else search_thread(whole(history), text, stop)
    ):
        if isinstance(found, Hit):
            if everywhere and not threads:
                yield note("Counting…")  # The count takes this row, so the others stay in place.
            threads.append(found.thread)
            rows.append(hit_row(found, with_thread=everywhere))
            yield rows[-1]
        elif isinstance(found, Unsearched):
            rows.append(unsearched_row(found))
            yield rows[-1]
        elif found.done % _PROGRESS_EVERY == 0:
            yield f"{found.done:,} of {found.total:,} threads"
    if threads and not everywhere and (sent := last_sent(whole(history), text)):
        yield last_sent_row(history.thread, sent)
    if everywhere and threads and not stop.is_set():
        yield [count_row(len(threads), FoundThreads(text, frozenset(threads))), *rows]


def _cause_rows(db: Database, stop: Cancel) -> Iterator[list[Row] | str]:
    """Yield all threads' problems by cause, the commonest first, and anew as the scan goes on."""
    from inspector.analysis.problems import Groups, database_problems
    from inspector.views.problem import cause_rows

    def so_far() -> list[Row]:
        found = groups.commonest_first()
        rest = [note(f"`inspector problems --group` lists all {len(found):,}.")]
        return [*cause_rows(found[:_MOST_CAUSES]), *rest * (len(found) > _MOST_CAUSES)]

    groups, due = Groups(), _PROGRESS_EVERY
    for problems, (done, total) in database_problems(db, stop):
        groups.add(problems)
        if done % _PROGRESS_EVERY == 0:
            yield f"{done:,} of {total:,} threads"
        if done == due:
            due += max(_PROGRESS_EVERY, done // 4)
            yield so_far()
    yield so_far()


def _comparison_rows(here: Position, base: Position | None, _: Cancel) -> Iterator[Row]:
    """Compare with the marked run, or else a fork with its origin."""
    from inspector.analysis.compare import ComparedRun
    from inspector.views.comparison import comparison_rows

    def run_through(position: Position) -> ComparedRun:
        history = whole(position.history)
        return ComparedRun(
            history, branch_through(history, history.stack(position.checkpoint)[0])[-1]
        )

    if base is None:
        origin = here.history.origin
        assert origin
        other = History(here.history.opened_in, origin.thread)
        base = Position(other, other.by_id.get(origin.checkpoint, other.head))
    return comparison_rows(run_through(base), run_through(here))
