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
    def place(self) -> tuple[str, str]:
        """The thread and the checkpoint's id, which stay the same when the thread is read again."""
        return self.thread, self.checkpoint.id

    @property
    def at_head(self) -> bool:
        return self.checkpoint.id == self.history.head.id

    def to(self, checkpoint: Checkpoint) -> "Position":
        return Position(self.history, checkpoint)

    def within(self, history: History) -> "Position":
        """Return the same place in a newer reading of the thread, or its head if that is gone."""
        return Position(history, history.by_id.get(self.checkpoint.id, history.head))


def whole(history: History) -> History:
    return history if history.complete else History(history.opened_in, history.thread)


def prepared(history: History) -> History:
    """Build a history's indexes, so that stepping through it needs no query, and return it."""
    history.children(history.head)
    history.calls(history.head)
    return history


def rerun_point(position: Position) -> Checkpoint | None:
    """Return the checkpoint to run again, or None at the run's front, where finished tasks stay."""
    history, checkpoint = position
    frames = history.stack(checkpoint)
    calls = [history.call_of(frame) for frame in frames[1:]]
    at_front = all(
        call and call.checkpoints[-1] == f for call, f in zip(calls, frames[1:], strict=True)
    )
    return None if frames[0] == history.head and at_front else checkpoint


def front_of(history: History) -> Checkpoint:
    """Return where a thread stands: its head, or inside the one subgraph that is under way."""
    front = history.head
    while (
        len(calls := [c for c in history.calls(front) if history.step(c.checkpoints[-1]).next]) == 1
    ):
        front = calls[0].checkpoints[-1]
    return front
