"""The Problems tab: what went wrong in the open thread."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from threading import Event
from typing import TYPE_CHECKING

from inspector.history import History
from inspector.history.wording import step_number
from inspector.tui.host import Go
from inspector.tui.lanes import Lane
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint, paragraph

if TYPE_CHECKING:
    from inspector.analysis.problems import Problem

_ROLES = {"error": "bad", "warning": "warn", "info": "accent"}
_MOST_SHOWN = 300


class ProblemsPane(Pane):
    label = "Problems"
    prepares_hidden = True

    def __init__(self, mark: Callable[[Mapping[str, str]], None]) -> None:
        """`mark` gets the role of the mark that each checkpoint with a problem should have."""
        super().__init__("problems")
        self._mark = mark
        self._history: History | None = None
        self._problems: list[Problem] = []
        self._scanning = True

    def prepare(self, view: View) -> None:
        """Also while the tab is hidden: its count and the timeline's marks come from here."""
        history = view.position.history
        if history is self._history or not history.complete:
            return
        if not self._history or self._history.thread != history.thread:
            self._found([], scanning=True)
        self._history = history
        found: list[Problem] = []

        def work(stop: Event) -> Iterator["Problem"]:
            from inspector.analysis.problems import thread_problems

            return thread_problems(history, stop.is_set)

        def some(problems: list["Problem"]) -> None:
            found.extend(problems)
            self._found(found, scanning=True)

        self.host.jobs.stream(Lane.PROBLEMS, work, some, lambda: self._found(found, scanning=False))

    def _found(self, problems: list["Problem"], *, scanning: bool) -> None:
        self._problems, self._scanning = problems[:], scanning
        self.badge = str(len(problems) or "")
        self.frame.retitle()
        marked = (problem for problem in problems if problem.kind not in ("error", "waiting"))
        self._mark({problem.checkpoint: _ROLES[problem.severity] for problem in marked})
        if self.display:
            self.host.rebuild()

    def build(self, view: View, width: int) -> list[Row]:
        rows = list(problem_rows(self._problems[:_MOST_SHOWN], width))
        if len(self._problems) > _MOST_SHOWN:
            rows += hint(f"`inspector problems` lists all {len(self._problems):,}.", width)
        if self._scanning:
            return rows + hint("Looking…", width)
        return rows or hint("Nothing looks wrong in this thread.", width)

    def chosen(self, row: Row) -> None:
        if row.item:
            self.host.request(Go(*row.item))


def problem_rows(
    problems: Iterable["Problem"], width: int, *, threads: bool = False
) -> Iterator[Row]:
    from inspector.analysis.problems import MARKS

    for problem in problems:
        role, place = _ROLES[problem.severity], (problem.thread, problem.checkpoint)
        where = f"{problem.thread} " * threads + f"step {step_number(problem.step)}  "
        spans = [(f"{problem.kind}  ", f"bold {role}"), (where, "dim"), (problem.message, "")]
        first = [(f"{MARKS[problem.severity]} ", role)]
        yield from paragraph(spans, width, "  ", first, value=problem.message, item=place)
        if not threads:
            yield from paragraph(
                [(problem.mend, "dim")], width, "  ", value=problem.mend, item=place
            )
