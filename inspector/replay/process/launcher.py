"""Finding the code for a thread, and lending a child that has it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from inspector.errors import Remedy
from inspector.history import Checkpoint, History
from inspector.history.task_ids import is_javascript
from inspector.replay.calls.keys import Placeholders
from inspector.replay.events import Notice
from inspector.replay.job import Job
from inspector.replay.planning import recorded_settings
from inspector.replay.process.given import KeptRun, kept_run
from inspector.replay.process.graphs import CodeInChild, choose_graph
from inspector.replay.process.pool import Pool
from inspector.replay.process.project import (
    NoGraph,
    Project,
    find_project,
    launch_without_a_project,
)
from inspector.replay.process.sealing import Sealing
from inspector.storage import Address


class Launcher:
    """Finds the code that `graph` and `python` name from `folder`, and keeps children for it."""

    def __init__(
        self, graph: str | None = None, python: str | None = None, folder: Path | None = None
    ) -> None:
        self.graph, self.python = graph, python
        self.folder = Path(os.path.abspath(folder or ""))
        self.placeholders = Placeholders()
        self._pool = Pool()
        self._told: set[Notice] = set()
        self._chosen: dict[str | None, str] = {}

    def find(self, subject: History | Address) -> Project:
        """Return the code for a thread, or for a new thread in the database at that address."""
        address = address_of(subject)
        if isinstance(subject, Address):
            return find_project(self.graph, self.python, self.folder, address, {}, KeptRun())
        settings, kept = recorded_settings(subject, subject.head), kept_run(subject, subject.head)
        return find_project(
            self.graph,
            self.python,
            self.folder,
            address,
            settings,
            kept,
            javascript=_is_javascript(subject),
        )

    @contextmanager
    def code(
        self,
        subject: History | Address,
        job: Job,
        *,
        at: Checkpoint | None = None,
        fresh: bool = False,
        optional: bool = False,
        placeholders: frozenset[str] = frozenset(),
        sealing: Sealing | None = None,
    ) -> Iterator[CodeInChild]:
        """Lend a child that has the code. Work that runs tasks must give its `sealing`.

        `placeholders` are variables to set to a key that is none.
        """
        on_event = job.on_event
        history = None if isinstance(subject, Address) else subject
        settings = recorded_settings(history, at or history.head) if history else {}
        try:
            project = self.find(subject)
        except NoGraph:
            if not optional:
                raise
            project = None
            text = "No graph was found, so nothing checked the edit. Name one."
            on_event(Notice(text, (Remedy("graph"),)))
        for notice in project.notices if project else ():
            if notice not in self._told:
                self._told.add(notice)
                on_event(notice)
        launch = (
            project.launch
            if project
            else launch_without_a_project(self.folder, javascript=_is_javascript(subject))
        )
        keys = ((name, "placeholder") for name in sorted(placeholders))
        launch = launch._replace(variables=(*launch.variables, *keys))
        sealing = sealing or Sealing(job, self.folder)
        with self._pool.lease(launch, sealing.use, fresh=fresh) as lease:
            code = CodeInChild(
                lease, sealing, on_event, job.cancel, project, None, settings, subject, at
            )
            yield replace(code, name=self._graph_for(code, history)) if project else code

    def choose(self, subject: History | Address, name: str) -> None:
        """Use this one of the project's graphs for a thread and its forks, or for new threads."""
        self._chosen[_family_of(subject)] = name

    def _graph_for(self, code: CodeInChild, history: History | None) -> str:
        assert code.project and code.subject
        if len(code.project.graphs) == 1:
            return next(iter(code.project.graphs))
        if self._chosen.get(family := _family_of(code.subject)) not in code.project.graphs:
            self._chosen[family] = choose_graph(code, history)
        return self._chosen[family]

    def close(self) -> None:
        self._pool.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _family_of(subject: History | Address) -> str | None:
    """Return what a thread shares with its forks: the id of its first checkpoint."""
    if isinstance(subject, Address):
        return None
    whole = subject if subject.complete else History(subject.opened_in, subject.thread)
    return whole.checkpoints[0].id


def _is_javascript(subject: History | Address) -> bool:
    return isinstance(subject, History) and is_javascript(subject.record(subject.checkpoints[0]))


def address_of(subject: History | Address) -> Address:
    return subject if isinstance(subject, Address) else subject.db.address
