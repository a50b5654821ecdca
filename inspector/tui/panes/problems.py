"""The Problems tab: what went wrong in the open thread."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING

from inspector.cancel import Cancel
from inspector.history import History
from inspector.tui.lanes import Lane
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.views.rows import Row, note

if TYPE_CHECKING:
    from inspector.analysis.problems import Problem

_MOST_SHOWN = 300


class ProblemsPane(Pane):
    label = "Problems"
    prepares_hidden = True

    def __init__(
        self,
        mark: Callable[[Mapping[str, str]], None],
        looked_through: Callable[[History, bool], None],
    ) -> None:
        """Make the pane. `mark` is given the role of each checkpoint that has a problem.

        `looked_through` gets each thread that was scanned to its end, and whether to warn of it.
        """
        super().__init__("problems")
        self._mark, self._looked_through = mark, looked_through
        self._history: History | None = None
        self._problems: list[Problem] = []
        self._scanning = True

    def prepare(self, view: Snapshot) -> None:
        """Scan the thread, even while hidden: the count and the timeline's marks need it."""
        history = view.position.history
        if history is self._history or not history.complete:
            return
        if not self._history or self._history.thread != history.thread:
            self._found([], scanning=True)
        self._history = history
        found: list[Problem] = []

        def work(stop: Cancel) -> Iterator["Problem"]:
            from inspector.analysis.problems import thread_problems

            return thread_problems(history, stop)

        def some(problems: list["Problem"]) -> None:
            found.extend(problems)
            self._found(found, scanning=True)

        def done() -> None:
            self._found(found, scanning=False)
            self._looked_through(history, any(problem.severity != "info" for problem in found))

        self.host.jobs.stream(Lane.PROBLEMS, work, some, done)

    def _found(self, problems: list["Problem"], *, scanning: bool) -> None:
        from inspector.views.problem import SEVERITY_ROLES

        self._problems, self._scanning = problems[:], scanning
        self.badge = str(len(problems) or "")
        self.frame.retitle()
        marked = (problem for problem in problems if problem.kind not in ("error", "waiting"))
        self._mark({problem.checkpoint: SEVERITY_ROLES[problem.severity] for problem in marked})
        if self.display:
            self.host.rebuild()

    def rows_at(self, view: Snapshot) -> Iterator[Row]:
        from inspector.views.problem import problem_rows

        problems = self._problems
        for problem in problems[:_MOST_SHOWN]:
            yield from problem_rows(problem, with_thread=False)
        if len(problems) > _MOST_SHOWN:
            yield note(f"`inspector problems` lists all {len(problems):,}.")
        if self._scanning:
            yield note("Looking…")
        elif not problems:
            yield note("No problem was found in this thread. Press P to check all threads.")
