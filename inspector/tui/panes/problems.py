"""The Problems tab: what went wrong in the open thread."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from threading import Event
from typing import TYPE_CHECKING

from inspector.history import History, short_ids
from inspector.history.wording import age, step_number
from inspector.tui.host import Go
from inspector.tui.lanes import Lane
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View, hint, paragraph

if TYPE_CHECKING:
    from inspector.analysis.problems import Group, Problem

_ROLES = {"error": "bad", "warning": "warn", "info": "accent"}
_MOST_SHOWN = 300


class ProblemsPane(Pane):
    label = "Problems"
    prepares_hidden = True

    def __init__(
        self,
        mark: Callable[[Mapping[str, str]], None],
        looked_through: Callable[[History, bool], None],
    ) -> None:
        """`mark` gets the role of the mark that each checkpoint with a problem should have.

        `looked_through` gets each thread that was scanned to its end, and whether to warn of it.
        """
        super().__init__("problems")
        self._mark, self._looked_through = mark, looked_through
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

        def done() -> None:
            self._found(found, scanning=False)
            self._looked_through(history, any(problem.severity != "info" for problem in found))

        self.host.jobs.stream(Lane.PROBLEMS, work, some, done)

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


def problem_rows(problems: Iterable["Problem"], width: int) -> Iterator[Row]:
    for problem in problems:
        place = problem.thread, problem.checkpoint
        yield from _finding(problem, f"step {step_number(problem.step)}", problem.message, width)
        yield from paragraph([(problem.mend, "dim")], width, "  ", value=problem.mend, item=place)


def group_rows(groups: Sequence["Group"], width: int) -> Iterator[Row]:
    """Each cause, with the threads that met it last. Enter opens one at its problem."""
    for group in groups[:_MOST_SHOWN]:
        yield from _finding(group.newest[0], group.tally, group.message, width)
        names = short_ids([problem.thread for problem in group.newest])
        for problem in group.newest:
            where = f"  step {step_number(problem.step)}  {age(problem.time)}"
            spans = [(f"    {names[problem.thread]}", "key"), (where, "dim")]
            yield Row(spans, value=problem.thread, item=(problem.thread, problem.checkpoint))
    if len(groups) > _MOST_SHOWN:
        yield from hint(f"`inspector problems --group` lists all {len(groups):,}.", width)


def _finding(problem: "Problem", where: str, message: str, width: int) -> list[Row]:
    from inspector.analysis.problems import MARKS

    role, place = _ROLES[problem.severity], (problem.thread, problem.checkpoint)
    spans = [(f"{problem.kind}  ", f"bold {role}"), (f"{where}  ", "dim"), (message, "")]
    first = [(f"{MARKS[problem.severity]} ", role)]
    return paragraph(spans, width, "  ", first, value=message, item=place)
