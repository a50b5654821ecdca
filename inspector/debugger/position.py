"""Where the debugger stands."""

from typing import NamedTuple

from inspector.history import Checkpoint, History, graph_path


class Position(NamedTuple):
    history: History
    checkpoint: Checkpoint

    @property
    def thread(self) -> str:
        return self.history.thread

    @property
    def path(self) -> tuple[str, ...]:
        """The nodes that lead from the root graph to this checkpoint's graph."""
        return graph_path(self.checkpoint.ns)

    @property
    def at_head(self) -> bool:
        return self.checkpoint.id == self.history.head.id

    def to(self, checkpoint: Checkpoint) -> "Position":
        return Position(self.history, checkpoint)

    def within(self, history: History) -> "Position":
        """The same place in a newer reading of the thread, or its head if the place is gone."""
        return Position(history, history.by_id.get(self.checkpoint.id, history.head))


def prepared(history: History) -> History:
    """`history` with its indexes built, so that stepping through it needs no query."""
    history.children(history.head)
    history.calls(history.head)
    return history
