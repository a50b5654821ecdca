"""Finding things out: filtering threads, blame, search, compare and the console."""

from collections.abc import Mapping
from functools import partial

from inspector.debugger.thread_list import ThreadFilter
from inspector.errors import Refusal
from inspector.tui.controls.control import Control
from inspector.tui.controls.prompting import Prompting
from inspector.tui.dialogs import Field, Form, prompt
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import Part
from inspector.values import Path, format_path, parse_path

_STATUS_FILTERS = (None, "error", "interrupted", "pending", "done")


class Investigation(Control):
    _searched = ""

    def filter_threads(self) -> None:
        wanted = self.state.thread_filter

        def accept(form: Mapping[str, str]) -> None:
            typed = ThreadFilter(form["text"], wanted.status, form["where"], form["since"])
            self.session.catalogue.set_filter(typed)
            self.panes.show(self.panes.threads, focus=True)

        fields = [
            Field("text", "Text in the title, id, error or metadata", wanted.text),
            Field("where", "Metadata", wanted.where, "user_id=42, env=prod"),
            Field("since", "Active since", wanted.since, "2h, 3d, today or 2026-05-01"),
        ]
        self.screen.ask(Form("Filter threads", fields, accept, verb="Filter"))

    def cycle_status(self) -> None:
        wanted = self.state.thread_filter
        following = (_STATUS_FILTERS.index(wanted.status) + 1) % len(_STATUS_FILTERS)
        self.session.catalogue.set_filter(wanted._replace(status=_STATUS_FILTERS[following]))
        self.panes.show(self.panes.threads, focus=True)

    def blame(self) -> None:
        if path := self.screen.selection.path:
            self._blame(path)
        else:
            intro = "The value to trace, such as order.total. In State or Diff, B takes the row."
            self.screen.ask(prompt("Blame", intro, lambda text: self._blame(parse_path(text))))

    def _blame(self, path: Path) -> None:
        from inspector.tui.panes.findings import blame_rows

        heading = [("Blame ", "bold"), (format_path(path), "key"), ("  Enter jumps there", "dim")]
        find = partial(blame_rows, self.state.here, path)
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
        scope = "all threads" if everywhere else history.thread

        def accept(text: str) -> None:
            from inspector.tui.panes.findings import search_rows

            if not text:
                raise Refusal("Type some text to look for.")
            self._searched = text
            heading = [(f"“{text}”", "bold"), (f" in {scope}, where it first appears", "dim")]
            nothing = "Not found." + " S searches all threads." * (not everywhere)
            find = partial(search_rows, history, text, everywhere)
            self.panes.results.fill(heading, find, nothing)

        intro = f"Text to find in {scope}, in any case."
        self.screen.ask(prompt("Search", intro, accept, self._searched))

    def all_problems(self) -> None:
        from inspector.tui.panes.findings import database_problem_rows

        find = partial(database_problem_rows, self.state.db)
        self.panes.results.fill([("Problems of all threads", "bold")], find, "Nothing looks wrong.")

    def mark(self) -> None:
        self.session.cursor.toggle_base()
        if self.state.base:
            self.screen.say("Marked. Diff now compares with it, in any thread.")
        self.panes.show(self.panes.diff)

    def compare(self) -> None:
        from inspector.tui.panes.comparison import comparison_rows

        if isinstance(part := self.screen.selection.item, Part):
            Prompting(self.session, self.screen).compare(part)
            return
        here, base = self.state.here, self.state.base
        if base is None and here.history.origin is None:
            raise Refusal("This thread is no fork.", "Mark a step of the other run with m first.")
        heading = [("Compare", "bold"), ("  z enlarges, Enter jumps", "dim")]
        self.panes.results.fill(heading, partial(comparison_rows, here, base), "")

    def read_console(self, line: str) -> None:
        console = self.panes.console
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
