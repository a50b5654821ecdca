"""What a request may do outside the child's process, and what the seal stopped."""

import os
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

Kind = Literal["network", "file", "process", "database"]

_VERBS = {
    "network": "connects to",
    "file": "changes",
    "process": "runs",
    "database": "uses the database",
}


class Effect(NamedTuple):
    """An act outside the process, which the user's code was about to do."""

    kind: Kind
    target: str
    """A host, a path or a program. Allowing this word lets the act through."""
    file: str | None
    line: int | None
    node: str | None = None

    @property
    def _short_target(self) -> str:
        return self.target.removeprefix(os.path.join(os.getcwd(), ""))

    @property
    def phrase(self) -> str:
        """The act as it follows a subject: "connects to db.example.com, at rag.py:12"."""
        place = f", at {os.path.basename(self.file)}:{self.line}" if self.file else ""
        return f"{_VERBS[self.kind]} {self._short_target}{place}"

    @property
    def sentence(self) -> str:
        return f"{self.node or 'Your code'} {self.phrase}."

    @property
    def offer(self) -> str:
        return f"If you allow {self._short_target}, any step may use it, until this session ends."


class Allowed(NamedTuple):
    """What the user lets through the seal, in a form that a worker only has to look a target up in.

    A guard cannot ask the parent: it must answer at once, on any thread.
    """

    everything: bool = False
    names: Sequence[str] = ()
    """Of hosts and programs, in lower case."""
    endings: Sequence[str] = ()
    """Of the hosts in a domain, each with its dot."""
    paths: Sequence[str] = ()
    """With no link in them. Each covers what lies below it."""


class Permit(NamedTuple):
    """The default permits nothing."""

    acts: bool = False
    """Whether it is a real run, which is not sealed."""
    stores: bool = False
    """Whether writes reach the graph's real store, and other threads of its checkpointer."""
    allowed: Allowed = Allowed()
    recorded_tools: bool = False
    """Whether a tool call that is stopped gets its recorded result."""
    answered: Mapping[str, Effect] = {}
    """The tool calls that ended an earlier child, by key. They get that result without running."""


class AskedCall(NamedTuple):
    """A tool call, as the model made it."""

    id: str
    name: str
    args: str
    """As JSON, with sorted keys."""
