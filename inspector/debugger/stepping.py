"""Moving through a recording. A step gives every place that it can lead to."""

from typing import Literal

from inspector.history import Call, Checkpoint, History

Move = Literal["over", "back", "into", "out"]


def step(history: History, at: Checkpoint, move: Move) -> list[Checkpoint]:
    moves = {"over": step_over, "back": step_back, "into": step_into, "out": step_out}
    return moves[move](history, at)


def step_over(history: History, at: Checkpoint) -> list[Checkpoint]:
    """Return the next checkpoint of each branch. From a subgraph's end, those of its caller."""
    for frame in reversed(history.stack(at)):
        if following := _followers(history, frame):
            return following
    return []


def step_back(history: History, at: Checkpoint) -> list[Checkpoint]:
    earlier = previous(history, at) or history.caller(at)
    return [earlier] if earlier else []


def step_into(history: History, at: Checkpoint) -> list[Checkpoint]:
    """Return the start of each subgraph that runs next, and then of each that has just run."""
    parent = previous(history, at)
    behind = history.calls(parent) if parent else []
    return [entry(history, call) for call in (*history.calls(at), *behind)]


def step_out(history: History, at: Checkpoint) -> list[Checkpoint]:
    """Return the caller's step after the subgraph; or the caller itself, if the subgraph never
    ended.
    """
    caller = history.caller(at)
    return (_followers(history, caller) or [caller]) if caller else []


def previous(history: History, at: Checkpoint) -> Checkpoint | None:
    """Return the parent within one call: a subgraph with its own memory chains its calls."""
    parent = history.parent(at)
    return parent if parent and history.call_of(parent) is history.call_of(at) else None


def entry(history: History, call: Call) -> Checkpoint:
    """Return the checkpoint at which a subgraph's input has become its state."""
    first = call.checkpoints[0]
    return next(iter(_followers(history, first)), first)


def execution_order(history: History, through: Checkpoint) -> list[Checkpoint]:
    """Return the branch that passes a checkpoint, with each subgraph run after the step that starts
    it.
    """
    frames = history.stack(through)
    order: list[Checkpoint] = []
    entered = set()
    waiting = branch_through(history, frames[0])[::-1]
    while waiting:
        order.append(checkpoint := waiting.pop())
        for call in reversed(history.calls(checkpoint)):
            if id(call) not in entered:
                entered.add(id(call))
                inside = next((f for f in frames if history.call_of(f) is call), None)
                waiting += reversed(branch_through(history, inside or call.checkpoints[-1]))
    return order


def branch_through(history: History, at: Checkpoint) -> list[Checkpoint]:
    """Return a checkpoint, its ancestors in its call, and the way to its newest descendant."""
    newest, waiting = at, [at]
    while waiting:
        for child in _followers(history, waiting.pop()):
            waiting.append(child)
            newest = max(newest, child)
    line = [newest]
    while parent := previous(history, line[-1]):
        line.append(parent)
    return line[::-1]


def leads_to_head(history: History, at: Checkpoint) -> bool:
    return branch_through(history, at)[-1] == history.head


def _followers(history: History, at: Checkpoint) -> list[Checkpoint]:
    call = history.call_of(at)
    return [child for child in history.children(at) if history.call_of(child) is call]
