"""Opening a thread, and moving through its recording. Nothing here runs the user's code."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from inspector.cancel import NEVER, Cancel
from inspector.debugger import folding, stepping
from inspector.debugger.position import Position, front_of, prepared
from inspector.debugger.state import Chore, Paused, Recorded, State, StateHolder
from inspector.debugger.timeline import Timeline, family_of
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, graph_path, resolve, turn_at
from inspector.history.traces import remember_recent

if TYPE_CHECKING:
    from inspector.analysis.shape import Node
    from inspector.debugger.breakpoints import Stop

_FIRST_STEPS = 300
_LONGEST_REST = 2.0


class LoadedThread(NamedTuple):
    """A place in a thread that has been read, with the timeline that it belongs to."""

    timeline: Timeline
    position: Position


def arrived(state: State, reading: LoadedThread) -> State:
    """Return the state with its cursor at that place."""
    timeline, position = reading
    stays = state.position and state.position.place == position.place
    mode = state.mode
    if isinstance(mode, Paused) and mode.place[0] != position.thread:
        mode = Recorded()
    node = state.node if stays else None
    return replace(state, timeline=timeline, position=position, node=node, mode=mode)


class Cursor:
    def __init__(self, board: StateHolder) -> None:
        self._board = board
        self._came_from: dict[str, str] = {}
        self._is_partial = False
        self._rest = 0.0

    def open(
        self,
        thread: str,
        ref: str | None = None,
        cancel: Cancel = NEVER,
        *,
        quickly: bool = False,
        unless_open: bool = False,
    ) -> None:
        """Read a thread and go to `ref`. `quickly` leaves its older steps to `fill_in`.

        `unless_open` gives way to a thread that the user has opened in the meantime.
        """
        state = self._board.state
        history = prepared(History(state.db, thread, _FIRST_STEPS if quickly and not ref else None))
        remember_recent(history)
        family = family_of(history, state.forks) if history.complete else [history]
        reading = LoadedThread(Timeline(family), Position(history, resolve(history, ref)))
        with self._board.lock:
            now = self._board.state
            if not (cancel.is_set() or (unless_open and now.position)):
                relearnt = any(now.forks.get(h.thread) != state.forks.get(h.thread) for h in family)
                self._is_partial = relearnt or not history.complete
                self._arrive(reading)

    def fill_in(self) -> None:
        """Read, in the background, what `open` left out."""
        if self._is_partial:
            self._is_partial = False
            self.reread()

    def move(self, thread: str, checkpoint: str | None) -> bool:
        """Go to a step of the timeline, with no query. Says whether the timeline has it."""
        with self._board.lock:
            timeline = self._board.state.timeline
            history = timeline and _member(timeline, thread)
            if not (timeline and history and checkpoint and checkpoint in history.by_id):
                return False
            self._arrive(LoadedThread(timeline, Position(history, history.by_id[checkpoint])))
            return True

    def _arrive(self, reading: LoadedThread) -> None:
        checkpoint = reading.position.checkpoint
        if checkpoint.parent:
            self._came_from[checkpoint.parent] = checkpoint.id
        self._board.update(lambda state: arrived(state, reading))

    def step(self, move: stepping.Move) -> list[Checkpoint]:
        """Return where a step can lead, and go there if that is one place.

        Of several, `move` to one.
        """
        state = self._board.state
        places = folding.ways(state, move)
        with self._board.lock:
            if len(places) == 1 and self._board.state.here.place == state.here.place:
                self.move(state.here.thread, places[0].id)
        return places

    def step_turn(self, *, backwards: bool) -> bool:
        """Go to the end of the next turn, or of the last one. Return whether there is one."""
        history, at = self._board.state.here
        turn = turn_at(history, at)
        if backwards:
            end = history.parent(turn.first)
        elif turn.last != at:
            end = turn.last
        else:
            ways = history.children(at)
            end = turn_at(history, self.likeliest(at, history, ways)).last if ways else None
        return bool(end and self.move(history.thread, end.id))

    def likeliest(self, at: Checkpoint, history: History, ways: Sequence[Checkpoint]) -> Checkpoint:
        """Choose among the branches from `at`: the last one taken, or else the newest."""
        came_from = self._came_from.get(at.id)
        known = next((way for way in ways if way.id == came_from), None)
        return known or max(ways, key=lambda way: stepping.branch_through(history, way)[-1])

    def to_front(self) -> None:
        """Move to where the live run is, or else to the head."""
        state = self._board.state
        head = state.here.thread, state.here.history.head.id
        self.move(*(state.mode.place if isinstance(state.mode, Paused) else head))

    def proceed(self, cancel: Cancel = NEVER, *, backwards: bool = False) -> "Stop":
        """Move to the next breakpoint along the branch, or else to its end."""
        from inspector.debugger.breakpoints import continue_from

        state = self._board.state
        if not state.here.history.complete:
            raise Refusal("The rest of this thread is still loading.")
        points = state.saved.breakpoints
        stop = continue_from(state.here, points, backwards=backwards, cancel=cancel)
        with self._board.lock:
            if not cancel.is_set():
                self.move(state.here.thread, stop.checkpoint.id)
        return stop

    def visit(self, node: "Node", *, before: bool = False) -> tuple[int, int]:
        """Move to a node's next visit, starting over after the last.

        Return its number and the count.

        After the last visit comes the first. With `before`, stop where the node is next.
        """
        position = self._board.state.here
        history, checkpoint = position
        calls = [c for c in history.all_calls if graph_path(c.ns) == (*position.path, node.name)]
        made = [(before and history.by_id[id].parent) or id for id in node.made]
        visits = [stepping.entry(history, call).id for call in calls] or made
        since = checkpoint.parent or "" if calls else checkpoint.id
        at = next((at for at, id in enumerate(visits) if id > since), 0)
        if visits:
            self.move(position.thread, visits[at])
        if not calls:
            self.select_node(node.name)
        return at + 1, len(visits)

    def select_node(self, node: str) -> None:
        self._board.update(lambda state: replace(state, node=node))

    def toggle_base(self) -> None:
        self._board.update(lambda state: replace(state, base=None if state.base else state.here))

    def toggle_folding(self) -> None:
        self._board.update(lambda state: replace(state, unfolded=not state.unfolded))

    def toggle_internal(self) -> None:
        self._board.update(lambda state: replace(state, internal=not state.internal))

    def read(self, thread: str, checkpoint: str | None = None) -> LoadedThread:
        """Read a checkpoint that was just stored, or by default where the thread stands."""
        state = self._board.state
        known = [h for h in state.family if h.thread != thread]
        history = prepared(History(state.db, thread))
        related = history.origin and any(h.thread == history.origin.thread for h in known)
        family = [history, *known] if related else family_of(history, state.forks)
        at = history.by_id.get(checkpoint or "") or front_of(history)
        return LoadedThread(Timeline(family), Position(history, at))

    def reread(self) -> None:
        """Pick up the open thread's new steps, in the background."""
        self._board.jobs.start(Chore.REREAD, self._reread, overtake=False)

    def _reread(self) -> None:
        time.sleep(self._rest)
        began, state = time.monotonic(), self._board.state
        if not state.position or not state.timeline:
            return
        thread = state.position.thread
        if not state.db.links(thread, 1):
            raise Refusal(f"{thread} has been deleted from the database.")
        known = {history.thread: history for history in state.family}
        family = family_of(prepared(History(state.db, thread)), state.forks)
        # What has been worked out from a thread that has not changed stays good.
        family = [known[h.thread] if _unchanged(known.get(h.thread), h) else h for h in family]
        timeline = None if set(family) == set(state.family) else Timeline(family)
        # A thread that grows without end must leave time for the user.
        self._rest = min(time.monotonic() - began, _LONGEST_REST) if timeline else 0
        with self._board.lock:
            now = self._board.state
            if now.timeline is not state.timeline:
                self.reread()
            elif timeline and (member := _member(timeline, now.here.thread)):
                follows = now.here.at_head and isinstance(now.mode, Recorded)
                position = Position(member, member.head) if follows else now.here.within(member)
                self._arrive(LoadedThread(timeline, position))


def _member(timeline: Timeline, thread: str) -> History | None:
    return next((history for history in timeline.family if history.thread == thread), None)


def _unchanged(old: History | None, new: History) -> bool:
    if old is None or not old.complete or old.checkpoints != new.checkpoints:
        return False
    return all(
        old.write_rows(end) == new.write_rows(end) for end in (new.head, new.checkpoints[-1])
    )
