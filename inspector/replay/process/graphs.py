"""What the loaded code says of a graph, and which of a project's graphs made a thread."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from inspector.cancel import Cancel
from inspector.errors import Remedy
from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.protocol.abilities import ALL_ABILITIES, Ability
from inspector.protocol.code import (
    DeclaredShape,
    Given,
    Purpose,
    PythonSetup,
    Server,
    Setup,
    Source,
)
from inspector.protocol.questions import Listener
from inspector.protocol.reports import Report, stopped_by
from inspector.protocol.requests import (
    Choose,
    Describe,
    EditRequest,
    ReadState,
    Request,
    RunRequest,
)
from inspector.protocol.rows import Json
from inspector.replay.events import Notice, OnEvent
from inspector.replay.job import RunOptions
from inspector.replay.process.checks import Checks
from inspector.replay.process.child import Child, ChildActs
from inspector.replay.process.given import KeptRun, completed, kept_run, run_note, unrecorded_config
from inspector.replay.process.memory import DatabaseMemory
from inspector.replay.process.pool import Lease
from inspector.replay.process.project import NoGraph, Project, is_place
from inspector.replay.process.sealing import ActNotAllowed, Sealing
from inspector.storage import Address
from inspector.values import MISSING, Value
from inspector.values.decode import aes_mode
from inspector.values.messages import messages_in
from inspector.values.secrets import mask_config, masked_error

R = TypeVar("R")
_LEAST_LIKENESS = 0.5
_STEPS_FOR_TOOLS = 200
_PURPOSES: dict[type, Purpose] = {
    Choose: "describe",
    Describe: "describe",
    ReadState: "read",
    EditRequest: "edit",
    RunRequest: "run",
}


class GraphInfo(NamedTuple):
    label: str
    python: str
    langgraph: str
    """The version in that interpreter."""
    shape: DeclaredShape
    input_schema: Json | None
    context_schema: Json | None
    files: Sequence[Path]
    """The project's files that were read. Reload when one changes."""
    takes: frozenset[Ability] = ALL_ABILITIES
    """What its worker can do."""
    last_lines: Mapping[Source, int] = {}


class ExactState(NamedTuple):
    values: dict[str, Value]
    next: list[str]


class EventRelay(Listener):
    """Passes on what the child tells."""

    def __init__(self, on_event: OnEvent) -> None:
        self.on_event = on_event

    def tell(self, report: Report) -> None:
        self.on_event(report)


@dataclass(frozen=True)
class CodeInChild:
    """A child and the graph that it is to use, for one call. With no project, it can only edit."""

    lease: Lease
    sealing: Sealing
    on_event: OnEvent
    cancel: Cancel
    project: Project | None = None
    name: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The config that the recording kept."""
    subject: History | Address | None = None
    """Its database's long-term memory is read for a graph that has no store."""
    at: Checkpoint | None = None
    """Where the call starts, if not at the subject's head."""
    settings_from: tuple[History, Checkpoint] | None = None
    """Where the context was recorded, if not there."""

    @property
    def child(self) -> Child:
        return self.lease.child

    @property
    def takes(self) -> frozenset[Ability]:
        """What the child is able to do."""
        return self.child.hello(self.cancel).takes

    @property
    def who(self) -> str:
        """The subject of a sentence about what the child cannot do."""
        return f"For a {self.child.hello(self.cancel).language} graph, the inspector"

    @cached_property
    def _kept(self) -> KeptRun:
        history = self.subject
        if not isinstance(history, History):
            return KeptRun()
        kept = kept_run(*self.settings_from or (history, self.at or history.head))
        if kept.unreadable:
            self.on_event(Notice(f"{kept.unreadable} So a recorded context is not restored."))
        return kept

    def setup(self, options: RunOptions) -> Setup:
        graph = self.project.graphs[self.name] if self.project and self.name else None
        named = self.name and graph and not is_place(self.name)
        return Setup(
            graph=graph,
            root=str(self.project.root) if self.project else None,
            config={**self._kept.config, **self.settings, **options.config},
            metadata={
                **({"graph_id": self.name} if named else {}),
                **{key: value for key, value in self.settings.items() if key not in options.config},
            },
            context=None if options.context is MISSING else Given(options.context),
            recursion_limit=options.recursion_limit or self._kept.recursion_limit,
            tokens=options.tokens,
            python=PythonSetup(
                options.awaited, self.project.server if self.project else Server(), aes_mode()
            ),
            thread=self.subject.thread if isinstance(self.subject, History) else None,
            kept_context=self._kept.context,
        )

    def run_note(self, options: RunOptions) -> Json | None:
        """Return what a stored run has to keep, so that later ones get the same."""
        given = run_note(self.setup(options), self._kept)
        if given is None and self.settings_from:
            return {name: each for name, each in self._kept._asdict().items() if each} or None
        return given

    def call(self, request: Request[R], listener: Listener | None = None) -> R:
        listener = listener or EventRelay(self.on_event)
        if self.subject is not None:
            listener.memory = DatabaseMemory(self.subject)
        if isinstance(self.subject, History) and not isinstance(request, Choose | Describe):
            listener.checks = Checks(request, self.subject, self.on_event)
        listener.tools = self.sealing
        purpose = _PURPOSES.get(type(request), "verify")
        setup = request.setup._replace(purpose=purpose, permit=self.sealing.permit)
        if purpose in ("run", "verify"):
            setup = completed(setup, self._kept)
            if lacking := unrecorded_config(setup, self._kept):
                self.on_event(Notice(lacking))
        # So that the run's output and errors do not show what it is given.
        mask_config([setup.config, setup.kept_context, setup.context and setup.context.value])
        while True:
            try:
                result = self.child.call(replace(request, setup=setup), listener, self.cancel)
            except ChildActs as held:
                if self.lease.use == "sealed" and not held.acting.loading:
                    loading = Describe(setup._replace(purpose="describe"))
                    self.lease.pool.expect_stops(self.child.launch, loading)
                if not held.left_over:
                    self.sealing.child_ended(held.acting)
                    raise ActNotAllowed(held.acting) from None
                self.lease.renew()
            else:
                if failure := getattr(result, "failure", None):
                    masked_error(" ".join([failure.message, *failure.causes]))
                    if failure.effect:  # A worker need not put it into words.
                        worded = stopped_by(failure.effect, failure.node)
                        return cast(R, cast(Any, result)._replace(failure=worded))
                return result


class SeveralGraphs(NoGraph):
    """The user must say which graph is meant. `names` are those to choose from."""

    def __init__(self, cause: str, names: Sequence[str]) -> None:
        super().__init__(cause, f"Name one of {', '.join(names)}.", Remedy("graph"))
        self.names = names


def choose_graph(code: CodeInChild, history: History | None) -> str:
    """Return the name of the project's graph that has the thread's nodes, channels and tools."""
    assert code.project
    graphs = code.project.graphs
    if history is None:
        raise SeveralGraphs("The project has several graphs.", list(graphs))
    record = history.record(history.head)
    recorded = [*record.nodes(), *(channel for channel in record.versions if channel != START)]
    recorded = [name for name in recorded if name != START]
    likeness = code.call(Choose(code.setup(RunOptions()), graphs, recorded))
    best = max(likeness.values(), default=0)
    names = [name for name, score in likeness.items() if score == best > _LEAST_LIKENESS]
    if len(names) > 1 and (called := _tools_called(history)):
        known = {name: len(called & _tools_of(replace(code, name=name))) for name in names}
        names = [name for name in names if known[name] == max(known.values())]
    if len(names) != 1:
        cause = f"{'Several' if names else 'None'} of the project's graphs fit {history.thread!r}."
        raise SeveralGraphs(cause, names or list(graphs))
    if best < 1:
        code.on_event(Notice(f"No graph fits the thread exactly. The closest is used: {names[0]}."))
    return names[0]


def _tools_called(history: History) -> set[str]:
    """Return the tools that the thread's nodes asked for, also in messages that are gone since."""
    line = history.walk(history.branch()[-_STEPS_FOR_TOOLS:], writes=True)
    writes = (write for at in line for task in history.tasks(at) for write in task.writes)
    values = [
        *history.values(history.head).values(),
        *(w.cell.value for w in writes if not w.internal),
    ]
    return {
        call.name for value in values for each in messages_in(value) for call in each.tool_calls
    }


def _tools_of(code: CodeInChild) -> set[str]:
    shapes, tools = [code.call(Describe(code.setup(RunOptions()))).shape], set[str]()
    for shape in shapes:  # Grows as it goes.
        for node in shape.nodes.values():
            tools.update(node.tools)
            shapes += filter(None, [node.subgraph])
    return tools
