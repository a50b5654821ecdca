"""The Results tab: the answer to the latest question, filled in as it is found."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from inspector.cancel import Cancel
from inspector.debugger.state import State
from inspector.debugger.thread_list import FoundThreads
from inspector.tui.host import ListOnly, Perform
from inspector.tui.lanes import Lane
from inspector.tui.lines import LazyRows
from inspector.tui.panes.pane import Pane
from inspector.tui.typesetting import Typesetter
from inspector.views.rows import Row, Spans, note

if TYPE_CHECKING:
    from inspector.debugger.state import TrialTally

_MOST_ROWS = 200_000
_EMPTY = (
    "Answers appear here. Press / to search, B to see who set a value, = to compare two runs,"
    " or : for costs and more."
)

Finder = Callable[[Cancel], Iterable[Row | list[Row] | str]]
"""Given a cancel flag, gives rows of `views`. A list replaces all so far; a text notes progress."""


class _LaidOut(NamedTuple):
    """Lines that stay good while rows are only added."""

    basis: tuple[object, ...] = ()
    rows: int = 0
    lines: list[Row] = []


class ResultsPane(Pane):
    label = "Results"
    follows_cursor = False

    def __init__(self, resized: Callable[[], None]) -> None:
        """Make the pane. `resized` is called when `wanted_lines` changes."""
        super().__init__("results")
        self._resized = resized
        self.wanted_lines = 0
        """How many lines it could fill. While a search is on, this only grows."""
        self._heading: list[Row] = [note(_EMPTY)]
        self._found: list[Row] = []
        self._version = 0
        """Grows whenever the rows are replaced."""
        self._laid_out = _LaidOut()
        self._is_new = False
        """Whether the cursor is yet to be put on the first result."""
        self._topic = "results"
        self._chat: object = None
        self._tally: tuple[TrialTally | None, bool] = None, False
        """The trials as they are shown, and whether they were still running."""

    @property
    def topic(self) -> str:
        return self._topic

    def fill(
        self, heading: Spans, find: Finder, nothing: str, *, focus: bool = True, topic: str = ""
    ) -> None:
        """Show a heading, and under it what `find` gives off the UI thread, or else `nothing`."""
        self._begin(heading, topic or "results", focus)
        self.set_note("looking…  Esc stops")

        def some(found: list[Row | list[Row] | str]) -> None:
            for item in found:
                if isinstance(item, Row):
                    self._found.append(item)
                elif isinstance(item, list):
                    self._replace(item)
            if progress := [text for text in found if isinstance(text, str)]:
                self.set_note(f"{progress[-1]}  Esc stops")
            if len(self._found) > _MOST_ROWS:
                self.stop()
            self.reload()

        def done() -> None:
            some([] if self._found else [note(nothing)])
            self.set_note("")

        def failed(error: Exception) -> None:
            self.set_note("")
            self.host.report(error)

        self.host.jobs.stream(Lane.RESULTS, find, some, done, failed)

    def _begin(self, heading: Spans, topic: str, focus: bool) -> None:
        self.host.jobs.cancel(Lane.RESULTS)
        self._heading, self._topic, self._is_new = [Row(heading)], topic, True
        self.typesetter = Typesetter()
        self._replace([])
        self.set_rows(self._heading, 0)
        self.host.show(self, focus=focus)

    def _replace(self, rows: list[Row]) -> None:
        self._found, self._version = rows[:], self._version + 1

    def on_show(self) -> None:
        self.reload()

    def reload(self) -> None:
        typesetter, width, was = self.typesetter, self.text_width, self._laid_out
        rows, basis = [*self._heading, *self._found], (self._version, width, typesetter.opened)

        def work() -> _LaidOut:
            kept = was if was.basis == basis else _LaidOut()
            return _LaidOut(
                basis, len(rows), [*kept.lines, *typesetter.lines(rows[kept.rows :], width)]
            )

        def show(laid_out: _LaidOut) -> None:
            if typesetter is not self.typesetter:
                return
            self._laid_out, lines, first = laid_out, laid_out.lines, None
            if self._is_new and len(lines) > 1:
                leads = (at for at, r in enumerate(lines) if _leads_somewhere(r))
                first = next(leads, None)
                self._is_new = first is None
                first = first if first and first < self.frame.outer_size.height - 3 else None
            self.set_rows(LazyRows(len(lines), lines.__getitem__), first)
            is_whole = len(lines) > 1 and not self.host.jobs.is_running(Lane.RESULTS)
            if len(lines) > self.wanted_lines or is_whole:
                self.wanted_lines = len(lines)
                self._resized()

        self.host.jobs.start(Lane.TYPESET, work, show, overtake=False)

    def chosen(self, row: Row) -> None:
        if isinstance(row.item, FoundThreads):
            self.host.request(ListOnly(row.item))
        elif isinstance(row.item, Perform):
            self.host.request(row.item)
        else:
            super().chosen(row)

    def highlighted(self, row: Row) -> None:
        self._is_new = False

    def stop(self) -> bool:
        """Stop looking, and return whether anything was under way."""
        if not self.host.jobs.is_running(Lane.RESULTS):
            return False
        self.host.jobs.cancel(Lane.RESULTS)
        self.set_note("stopped before the end")
        return True

    def show_trials(self, heading: Spans) -> None:
        """Show the session's trials, and keep up with them as they finish."""
        self._tally = None, False
        self._begin(heading, "trials", True)

    def show_chat(self, heading: Spans) -> None:
        """Show the session's later turns, and keep up with them as they finish."""
        self._chat = None
        self._begin(heading, "turns", False)
        self.set_note("x stops")

    def follow(self, state: State) -> None:
        if self._topic == "turns" and state.chat is not self._chat:
            from inspector.views.later_turns import chat_rows

            self._chat = state.chat
            self._replace(list(chat_rows(state.chat)))
            self.set_note("" if state.chat.ended else "x stops")
            self.reload()
        if self._topic == "suspects" and (why := state.why):
            from inspector.views.cause import spent_sentence

            spent = why.spent and spent_sentence(why.spent, why.inquiry.budget).removesuffix(".")
            self.set_note(f"{spent}  x stops" if spent else "")
        (shown, was_running), tally = self._tally, state.trials
        if self._topic != "trials" or not tally:
            return
        if tally is shown and (state.is_running or not was_running):
            return
        self._tally = tally, state.is_running
        done, due = sum(len(arm.trials) for arm in tally.arms), tally.repeat * len(tally.arms)
        if state.is_running:
            self.set_note(f"{done:,} of {due:,}  x stops")
        else:
            self.set_note(f"stopped after {done:,} of {due:,}" * (done < due))

        def work() -> list[Row]:
            from inspector.views.trials import tally_rows

            return list(tally_rows(tally))

        def counted(rows: list[Row]) -> None:
            if self._topic == "trials":
                self._replace(rows)
                self.reload()

        self.host.jobs.start(Lane.TRIALS, work, counted, overtake=False)


def _leads_somewhere(row: Row) -> bool:
    return bool(row.position or row.place or (row.item and not isinstance(row.item, FoundThreads)))
