"""A thread, its branches and its forks as the rows of a git-style log."""

from bisect import bisect_left, insort
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from inspector.analysis.shape import is_hook
from inspector.debugger.position import Position, prepared
from inspector.errors import Refusal
from inspector.history import Call, Checkpoint, History, Status
from inspector.history.channels import START
from inspector.values.messages import messages_in

MOST_FORKS = 20
_MOST_ENDINGS = 200
_ALIGNED_LANES = 9
_DRAWN_LANES = 16

NODE = "○"
"""Where a row's own mark goes in its `lanes`."""

_RowKey = tuple[str, str]


class TimelineEntry(NamedTuple):
    history: History
    checkpoint: Checkpoint
    lanes: str
    forked: bool = False
    """Whether this is where a fork leaves its origin."""
    ending: Status | None = None
    """Set on the extra row that says why a branch stops."""


class Timeline:
    """The rows of one graph run: the root graph with its forks, or one call of a subgraph."""

    def __init__(self, family: Sequence[History], call: Call | None = None) -> None:
        self.family = family
        self.call = call
        self._origins = {h.thread: h.origin.thread for h in family if h.origin}
        self.entries: list[TimelineEntry] = []
        self.ends: list[TimelineEntry] = []
        """The last step of each branch."""
        self._rows: dict[_RowKey, int] = {}
        self._lay_out(sorted(self._nodes(), key=lambda node: node.order))
        if (widest := min(max(len(entry.lanes) for entry in self.entries), _ALIGNED_LANES)) > 1:
            self.entries = [e._replace(lanes=e.lanes.ljust(widest)) for e in self.entries]

    def row_of(self, position: Position) -> int | None:
        """Return the row of a checkpoint. A fork's past is drawn once, as its origin's."""
        return next(
            (
                self._rows[key]
                for key in self._keys(position.thread, position.checkpoint.id)
                if key in self._rows
            ),
            None,
        )

    def rows_of(self, places: Iterable[_RowKey]) -> list[int]:
        """Return the rows of those threads and checkpoint ids that have one here."""
        return [self._rows[place] for place in places if place in self._rows]

    def _keys(self, thread: str | None, id: str) -> Iterator[_RowKey]:
        for _ in self.family:
            if thread is not None:
                yield thread, id
                thread = self._origins.get(thread)

    def _nodes(self) -> Iterator["_Node"]:
        by_thread = {history.thread: history for history in self.family}
        for history in self.family:
            members = self.call.checkpoints if self.call else history.checkpoints
            members = [c for c in members if self.call or c.ns == history.head.ns]
            origin = by_thread.get(self._origins.get(history.thread, ""))
            shared = [c for c in members if c.id in origin.by_id] if origin else []
            if origin and shared:
                members = [c for c in members if c.id not in origin.by_id]
                # It has an old id, so it is placed by the first step that the fork ran.
                order = (members[0].id if members else "~", 0)
                yield _Node(order, history, shared[-1], (origin.thread, shared[-1].id), True)
            for checkpoint in members:
                parent = history.parent(checkpoint)
                above = (history.thread, parent.id) if parent else None
                yield _Node((checkpoint.id, 1), history, checkpoint, above, False)

    def _lay_out(self, nodes: Sequence["_Node"]) -> None:
        places = {(n.history.thread, n.checkpoint.id): at for at, n in enumerate(nodes)}
        children: dict[int, list[int]] = {}
        for at, node in enumerate(nodes):
            keys = self._keys(*node.above) if node.above else ()
            above = next((places[key] for key in keys if key in places), at)
            if above < at:
                children.setdefault(above, []).append(at)
        lanes, endings = _Lanes(), 0
        for at, node in enumerate(nodes):
            lane = lanes.of(at)
            # A thread keeps its lane, and its forks turn off it.
            below = children.get(at, [])
            own = next((child for child in below if nodes[child].history is node.history), None)
            ending = None
            if own is None and (endings < _MOST_ENDINGS or node.checkpoint == node.history.head):
                endings += 1
                ending = node.history.status(node.checkpoint)
                ending = None if ending.label == "done" else ending
            opened = [lanes.open(child, lane + 1) for child in below if child != own]
            self._rows[node.history.thread, node.checkpoint.id] = len(self.entries)
            entry = TimelineEntry(
                node.history, node.checkpoint, lanes.drawn(lane, opened), node.forked
            )
            self.entries.append(entry)
            if ending:
                drawn = lanes.drawn(lane, [])
                self.entries.append(
                    TimelineEntry(node.history, node.checkpoint, drawn, ending=ending)
                )
            if own is None:
                self.ends.append(entry)
            lanes.pass_on(lane, own)


class _Node(NamedTuple):
    order: tuple[str, int]
    history: History
    checkpoint: Checkpoint
    above: _RowKey | None
    forked: bool


class _Lanes:
    """The columns of the log, each awaiting a node. No step takes longer for there being many."""

    def __init__(self) -> None:
        self._count = 0
        self._free: list[int] = []
        self._awaited: dict[int, int] = {}

    def of(self, node: int) -> int:
        if node not in self._awaited:
            self.open(node, 0)
        return self._awaited.pop(node)

    def open(self, node: int, start: int) -> int:
        if (at := bisect_left(self._free, start)) < len(self._free):
            self._awaited[node] = self._free.pop(at)
        else:
            self._awaited[node], self._count = self._count, self._count + 1
        return self._awaited[node]

    def pass_on(self, lane: int, node: int | None) -> None:
        if node is not None:
            self._awaited[node] = lane
            return
        insort(self._free, lane)
        while self._free and self._free[-1] == self._count - 1:
            self._count = self._free.pop()

    def drawn(self, own: int, opened: Sequence[int]) -> str:
        if self._count == 1:
            return NODE
        last, free = max(opened, default=own), self._free[:_DRAWN_LANES]
        cells = []
        for lane in range(min(self._count, _DRAWN_LANES)):
            crossed = own < lane < last
            if lane == own:
                mark = NODE
            elif lane in opened:
                mark = "┬" if crossed else "╮"
            elif lane in free:
                mark = "─" if crossed else " "
            else:
                mark = "┼" if crossed else "│"
            cells.append(mark + ("─" if own <= lane < last else " "))
        return "".join([*cells, NODE * (own >= _DRAWN_LANES)]).rstrip()


def family_of(history: History, forks: Mapping[str, Sequence[str]]) -> list[History]:
    """Return a thread, the threads that it was forked from, and the newest forks of each."""
    family = {history.thread: history}
    waiting = [history]
    while waiting:
        member = waiting.pop(0)
        relatives = [member.origin.thread] if member.origin else []
        for thread in (*relatives, *forks.get(member.thread, ())):
            if thread not in family and len(family) <= MOST_FORKS:
                try:
                    family[thread] = prepared(History(history.opened_in, thread))
                except Refusal:  # An origin can be deleted, or be in another database.
                    continue
                waiting.append(family[thread])
    return list(family.values())


def step_tokens(history: History, checkpoint: Checkpoint) -> int:
    """Count the tokens of the messages that a step added, and not those that it hands back."""
    parent, total = history.parent(checkpoint), 0
    for task in history.makers(checkpoint):
        for channel, cell, internal in task.writes if task.name != START else ():
            paid = [m for m in messages_in(None if internal else cell.value) if any(m.tokens)]
            if parent and (len(paid) > 1 or (paid and is_hook(task.name))):
                known = {m.id for m in messages_in(history.value_at(parent, (channel,)))}
                paid = [message for message in paid if message.id not in known]
            total += sum(sum(message.tokens) for message in paid)
    return total
