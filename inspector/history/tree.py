"""The shape of a thread, from indexes alone: parents, branches and subgraph calls."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from inspector.history.finding import no_such_thread
from inspector.history.forks import Origin, marked_metadata, origin_of, traced
from inspector.history.record import read_metadata
from inspector.storage import Database, Key

SHORT_ID = 7


class Checkpoint(NamedTuple):
    id: str
    ns: str
    parent: str | None
    owner: str
    """The thread that holds the row: for a fork's past, its origin."""

    @property
    def key(self) -> Key:
        return self.owner, self.ns, self.id

    @property
    def short(self) -> str:
        """The end of the id. Its start is the time, which neighbours share."""
        return self.id[-SHORT_ID:]


class Call(NamedTuple):
    """One run of a subgraph, by a task that started from `caller`."""

    ns: str
    caller: str | None
    checkpoints: list[Checkpoint]

    @property
    def node(self) -> str:
        return graph_path(self.ns)[-1]

    @property
    def task(self) -> str:
        """The id of the task that made it.

        Empty for a subgraph that keeps its state between calls.
        """
        return _named_parts(self.ns)[-1].partition(":")[2]


@lru_cache(maxsize=4096)
def graph_path(ns: str) -> tuple[str, ...]:
    """Return the nodes that lead from the root graph to a namespace."""
    return tuple(part.partition(":")[0] for part in _named_parts(ns))


def task_namespace(ns: str, node: str, task: str) -> str:
    """Return the namespace of a task that runs in `ns`, which is also that of its subgraph."""
    return f"{ns}|{node}:{task}".removeprefix("|")


def _named_parts(ns: str) -> list[str]:
    # A bare number counts a node's repeated calls.
    parts = ns.split("|") if ns else []
    return [part for at, part in enumerate(parts) if not (at and part.isdigit())]


class Tree:
    """A thread's checkpoints, with their parents, children and subgraph calls.

    With `newest`, only that many root steps may be loaded, and `complete` says so.

    Without `inherit`, a fork has only its own rows, which are enough to tell their values.
    """

    def __init__(
        self, db: Database, thread: str, newest: int | None = None, *, inherit: bool = True
    ) -> None:
        self.opened_in = db
        """Where its origin and forks are sought. That may be more than `db`, which has its rows."""
        self.db = db = db.holder(thread)
        self.thread = thread
        links = db.links(thread, newest)
        if not links:
            raise no_such_thread(db, thread)
        links.sort(key=lambda link: link[0])
        self.checkpoints = [Checkpoint(id, ns, parent, thread) for id, ns, parent in links]
        """Oldest first, every branch and namespace."""
        self.by_id = {checkpoint.id: checkpoint for checkpoint in self.checkpoints}
        top = min({link[1] for link in links}, key=lambda ns: (ns.count("|"), ns))
        roots = [checkpoint for checkpoint in self.checkpoints if checkpoint.ns == top]
        self.head = roots[-1]
        """The checkpoint that LangGraph continues from."""
        self.complete = newest is None or len(roots) < newest
        noted = origin_of(marked_metadata(db, roots[0].key)) if self.complete else None
        self.origin: Origin | None
        self.origin, self.copied_from = traced(db, thread, noted) if noted else (None, thread)
        if self.origin and inherit:
            self._inherit(newest)
        self._cut = _cycle_breakers(self.by_id)

    def _inherit(self, newest: int | None) -> None:
        """Add the steps that a fork left with its origin, and that one with its own."""
        origin = self.origin
        visited = {self.thread}
        loose = [c for c in self.checkpoints if c.parent and c.parent not in self.by_id]
        while origin and origin.thread not in visited and self.db.links(origin.thread, 1):
            visited.add(origin.thread)
            past = Tree(self.db, origin.thread, newest, inherit=False)
            self.complete, origin = past.complete, past.origin
            # A copy stands for the row that it was made from, whose past it has.
            shared = [self.by_id[id] for id in past.by_id if id in self.by_id]
            reached = [*shared, *(c for c in loose if c.id not in past.by_id)]
            for checkpoint in reached:  # Grows as it goes.
                if not (parent := past.parent(checkpoint)):
                    continue
                calls = [call.checkpoints for call in past.calls(parent)]
                for found in (parent, *(c for run in calls for c in run if c.id < checkpoint.id)):
                    if found.id not in self.by_id:
                        self.by_id[found.id] = found
                        reached.append(found)
            loose = [c for c in reached if c.parent and c.parent not in self.by_id]
        self.checkpoints = sorted(self.by_id.values(), key=lambda checkpoint: checkpoint.id)

    def copied(self) -> set[str]:
        """Return the ids of a fork's own rows that the thread `copied_from` holds too."""
        if self.copied_from == self.thread:
            return set()
        keys = [(self.copied_from, c.ns, c.id) for c in self.checkpoints if c.owner == self.thread]
        return {key[2] for key, _ in self.db.metadata(keys)}

    def parent(self, checkpoint: Checkpoint) -> Checkpoint | None:
        parent = self.by_id.get(checkpoint.parent or "")
        if parent is None or parent.ns != checkpoint.ns or checkpoint.id in self._cut:
            return None
        return parent

    def parent_problem(self, checkpoint: Checkpoint) -> str | None:
        """Return why a checkpoint that names a parent has none."""
        if checkpoint.id in self._cut:
            return "it is its own ancestor"
        if checkpoint.parent and checkpoint.parent not in self.by_id and self.complete:
            return "its parent is not in the database"
        return None

    def children(self, checkpoint: Checkpoint) -> list[Checkpoint]:
        """Return a checkpoint's children, oldest first."""
        return self._children.get(checkpoint.id, [])

    @cached_property
    def _children(self) -> dict[str, list[Checkpoint]]:
        children = defaultdict(list)
        for checkpoint in self.checkpoints:
            if parent := self.parent(checkpoint):
                children[parent.id].append(checkpoint)
        return children

    def branch(self, tip: Checkpoint | None = None) -> list[Checkpoint]:
        """Return `tip`, by default the head, and its ancestors in its namespace, oldest first."""
        line = [tip or self.head]
        while parent := self.parent(line[-1]):
            line.append(parent)
        return line[::-1]

    def calls(self, checkpoint: Checkpoint) -> list[Call]:
        """Return the subgraph runs of the tasks that started from a checkpoint."""
        return self._calls_by_caller.get(checkpoint.id, [])

    def call_of(self, checkpoint: Checkpoint) -> Call | None:
        """Return the subgraph run that a checkpoint belongs to; None in the root graph."""
        return self._call_by_member.get(checkpoint.id) if checkpoint.ns else None

    def caller(self, checkpoint: Checkpoint) -> Checkpoint | None:
        """Return the checkpoint, one level up, whose task ran this one's subgraph."""
        call = self.call_of(checkpoint)
        return self.by_id.get(call.caller or "") if call else None

    def stack(self, checkpoint: Checkpoint) -> list[Checkpoint]:
        """Return the callers from the root graph down, and then the checkpoint itself."""
        frames = [checkpoint]
        while (caller := self.caller(frames[-1])) and caller not in frames:
            frames.append(caller)
        return frames[::-1]

    @cached_property
    def all_calls(self) -> list[Call]:
        spaces = defaultdict(list)
        for checkpoint in self.checkpoints:
            if checkpoint.ns != self.head.ns:
                spaces[checkpoint.ns].append(checkpoint)
        # A namespace with a task id is one call. One without is shared by all the node's calls.
        witnesses = [
            checkpoint.key
            for ns, members in spaces.items()
            for checkpoint in (members[:1] if ":" in _named_parts(ns or ":")[-1] else members)
        ]
        callers = {key[2]: _caller_id(key[1], data) for key, data in self.db.metadata(witnesses)}
        calls: dict[tuple[str, str | None], Call] = {}
        for ns, members in spaces.items():
            caller = None
            for checkpoint in members:
                caller = callers.get(checkpoint.id) or caller
                calls.setdefault((ns, caller), Call(ns, caller, [])).checkpoints.append(checkpoint)
        return list(calls.values())

    @cached_property
    def _calls_by_caller(self) -> dict[str | None, list[Call]]:
        calls = defaultdict(list)
        for call in self.all_calls:
            calls[call.caller].append(call)
        return calls

    @cached_property
    def _call_by_member(self) -> dict[str, Call]:
        return {member.id: call for call in self.all_calls for member in call.checkpoints}


def _caller_id(ns: str, metadata: bytes) -> str | None:
    meta = read_metadata(metadata)
    if not meta or not isinstance(meta.parents, dict):
        return None
    depth = len(graph_path(ns))
    above = [
        (len(space), id)
        for space, id in meta.parents.items()
        if isinstance(id, str) and len(graph_path(space)) < depth
    ]
    return max(above)[1] if above else None


def _cycle_breakers(by_id: dict[str, Checkpoint]) -> set[str]:
    """Return one checkpoint of each cycle of parents. Any cycle has a parent that is not older."""
    suspects: Iterable[Checkpoint] = [c for c in by_id.values() if c.parent and c.parent >= c.id]
    cut, cleared = set(), set[str]()
    for start in suspects:
        trail: set[str] = set()
        at: Checkpoint | None = start
        while at and at.id not in cleared and at.id not in trail:
            trail.add(at.id)
            at = by_id.get(at.parent or "")
        if at and at.id in trail:
            cut.add(at.id)
        cleared |= trail
    return cut
