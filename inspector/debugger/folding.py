"""Steps that changed nothing, such as most of an agent's middleware, and stepping past them."""

from inspector.analysis.shape import is_hook
from inspector.analysis.story.summary import changed_nothing
from inspector.debugger import stepping
from inspector.debugger.state import State
from inspector.history import Checkpoint, History, graph_path


def is_folded(state: State, history: History, at: Checkpoint) -> bool:
    """Whether a step changed nothing, and is left out.

    Never where a run begins, ends, branches or asks, nor where the user has put a mark.
    """
    parent = stepping.previous(history, at)
    if state.unfolded or parent is None or history.calls(parent):
        return False
    if len(history.children(parent)) != 1 or len(history.children(at)) != 1:
        return False
    step = history.step(at)
    if not changed_nothing(history, at, step):
        return False
    if any(task.interrupts or task.error is not None for task in history.tasks(at)):
        return False
    return not _is_marked(state, history, at, step.next)


def before_idle_hooks(state: State, history: History, at: Checkpoint) -> bool:
    """Whether only idle middleware is next, which an editor steps past.

    Only middleware is passed over: any other node may have lines worth stepping into.
    """
    parent, following = stepping.previous(history, at), history.children(at)
    if parent is None or len(following) != 1 or len(history.children(parent)) != 1:
        return False
    step = history.step(at)
    if not (step.next and all(map(is_hook, step.next)) and changed_nothing(history, following[0])):
        return False
    if any(task.interrupts or task.error is not None for task in history.tasks(at)):
        return False
    return not _is_marked(state, history, at, step.next)


def past_idle_hooks(history: History, at: Checkpoint) -> Checkpoint:
    """Return where a checkpoint's state was made: there, or before idle middleware."""
    while (parent := stepping.previous(history, at)) and (ran := history.step(at).ran):
        if not (all(map(is_hook, ran)) and changed_nothing(history, at)):
            break
        at = parent
    return at


def _is_marked(state: State, history: History, at: Checkpoint, upcoming: list[str]) -> bool:
    within, saved = graph_path(at.ns), state.saved
    return (
        any(point.watches_node(within, node) for point in saved.breakpoints for node in upcoming)
        or any(point.kind == "checkpoint" and point.text == at.id for point in saved.breakpoints)
        or any(bookmark.checkpoint == at.id for bookmark in saved.bookmarks)
        or (history.origin is not None and history.origin.checkpoint == at.id)
        or any(h.origin and h.origin.checkpoint == at.id for h in state.family)
    )


def ways(state: State, move: stepping.Move) -> list[Checkpoint]:
    """Return where a step from the cursor can lead."""
    history, at = state.here
    places = stepping.step(history, at, move)
    if move in ("over", "back"):
        while len(places) == 1 and is_folded(state, history, places[0]):
            places = stepping.step(history, places[0], move)
    while move == "into" and not places:  # The subgraph may be behind the folded steps.
        following = stepping.step_over(history, at)
        if len(following) != 1 or not is_folded(state, history, at := following[0]):
            break
        places = stepping.step_into(history, at)
    return places
