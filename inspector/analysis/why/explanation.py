"""What came of asking why. These classes are also its JSON, and the form in which it is kept."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from inspector.analysis.why.request import Kind
from inspector.analysis.why.searching import Relation

Conclusion = Literal["unproved", "found", "anyway", "rare", "not_found", "budget"]


class TaskPlace(Struct, frozen=True):
    """A task, by the checkpoint that it started from."""

    checkpoint: str
    step: int | None
    ns: str
    node: str


class WrongTask(TaskPlace, frozen=True):
    """The task that went wrong, and how the user pointed at it."""

    says: str | None = None
    calls: str | None = None
    wrong: str | None = None
    did: str = ""


class Fragment(Struct, frozen=True):
    """A sentence or a value, at the first checkpoint that holds it.

    One that is in no state, such as a system prompt's, has the checkpoint of the call that was
    sent it, and a path under `__request__`.
    """

    checkpoint: str
    step: int | None
    ns: str
    node: str | None
    """The node that wrote it, or else the one that sent it. None for an input."""
    kind: Kind
    path: str
    span: tuple[int, int] | None
    """Where it is in the text at `path`. None where it is the whole value."""
    text: str
    written_by: str
    """`user`, `model`, `summary`, `code`, or the name of a tool or a node."""
    tool: str | None = None
    """The tool whose result, description or arguments have it."""
    field: str | None = None
    """Where it is in the JSON that the text holds."""
    value: str | None = None
    """Where two runs differ in a value, what that is in the bad run."""
    good: str | None = None
    """What that value is in the good run."""


class ProvedPart(Fragment, frozen=True, rename={"present": "with", "absent": "without"}):
    """A fragment that was shown to matter. Each count is of wrong trials, and of all trials."""

    present: tuple[int, int] = (0, 0)
    absent: tuple[int, int] = (0, 0)
    replies: tuple[str, ...] = ()
    """Some of the wrong replies with it."""
    instead: str = ""
    """The commonest reply without it."""
    changed_to: str | None = None
    """What it said in those trials, where it was given another number and not cut."""
    relation: Relation = "alone"
    sent_to: TaskPlace | None = None
    """The task on which it was tested."""
    leads_to: "ProvedPart | None" = None
    """What caused the model that wrote it to do so."""
    also: "tuple[ProvedPart, ...]" = ()
    """The further causes of that."""
    followed: Conclusion | None = None
    """How the search in that model's call ended, if there was one."""

    @property
    def earlier(self) -> "list[ProvedPart]":
        return [self.leads_to, *self.also] if self.leads_to else []


class Spent(Struct):
    calls: int = 0
    """The requests that were sent this time."""
    tokens: int = 0
    cost: float | None = None
    reused: int = 0
    """The trials that were kept from an earlier search. They count towards the budget."""
    failed: int = 0
    """Of the calls or runs, those that were refused or failed."""
    runs: int = 0
    """The runs in memory, of a search without a model."""

    @property
    def trials(self) -> int:
        return self.calls + self.reused + self.runs

    def so_far(self) -> "Spent":
        """Return a copy that the search no longer changes."""
        return msgspec.structs.replace(self)


class Forecast(Struct, frozen=True):
    """The most that a proof can take. The tokens and dollars are estimates."""

    calls: int
    tokens: int | None = None
    cost: float | None = None
    model: str | None = None

    def scaled(self, calls: int) -> "Forecast":
        """Return the same for another budget."""
        tokens = self.tokens and self.tokens * calls // self.calls
        return Forecast(calls, tokens, self.cost and self.cost * calls / self.calls, self.model)


class Explanation(Struct, frozen=True):
    target: WrongTask
    verdict: Conclusion
    spent: Spent
    budget: int
    suspects: tuple[Fragment, ...] = ()
    needed: tuple[ProvedPart, ...] = ()
    causes: tuple[ProvedPart, ...] = ()
    whole: tuple[int, int] = (0, 0)
    """The trials with nothing cut."""
    bare: tuple[int, int] = (0, 0)
    """The trials with all cut but the question and what is needed."""
    good: str | None = None
    """The thread whose values were tried, in a search without a model."""
    forecast: Forecast | None = None
    """None where a proof would ask no model."""
    unfinished: bool = False
    """Whether the budget ended the search, which may have proved something by then."""
    notes: tuple[str, ...] = ()

    def all_causes(self) -> Iterator[ProvedPart]:
        """Yield the causes of every link."""
        waiting = list(self.causes)
        for cause in waiting:
            yield cause
            waiting += cause.earlier


def explanation_document(explanation: Explanation) -> dict[str, Any]:
    document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(explanation))
    return document
