"""Inside a node: running one task again, a line at a time, and going back over its lines."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from inspector.analysis.expressions.expression import Expression
from inspector.debugger import stepping
from inspector.debugger.checks import facts_of
from inspector.debugger.code import CodeLoader
from inspector.debugger.cursor import Cursor
from inspector.debugger.engine import MODELS_ARE_ASKED, MODELS_ARE_FREE, Engine, Facts, finished
from inspector.debugger.focus import departure
from inspector.debugger.position import Position
from inspector.debugger.state import StateHolder, Visit
from inspector.errors import Refusal
from inspector.protocol.tracing import (
    Advance,
    Answer,
    Assign,
    Command,
    Declined,
    Evaluate,
    LineListener,
    Open,
    PauseSettings,
    Shown,
    ShownRows,
    Spot,
    Stand,
    Way,
)
from inspector.replay import Cancel, Job, OneTask, RecordedTask, Stopped, Verdict
from inspector.values import MISSING, Value

Arrival = Stand | Verdict | None
"""At a line; past the node's end; or back in the recording, with the node left unfinished."""


class NotStanding(Refusal):
    """The node is running, or has been left."""


class AtCheckpoint(NamedTuple):
    """The value of an expression that the frame could not give."""

    value: Value
    is_shadowed: bool
    """Whether the frame has such a name too, which may stand for something else."""


class _Conversation(LineListener):
    """One run of the tracer. Each command has a future, for its answer or else the run's end."""

    def __init__(
        self, board: StateHolder, task: RecordedTask, recorded_replies: bool | None
    ) -> None:
        self._board, self.task, self.recorded_replies = board, task, recorded_replies
        self._commands: SimpleQueue[tuple[Command, Future[Any]] | None] = SimpleQueue()
        self._lock = threading.Lock()
        self.first: Future[Arrival] = Future()
        self.ended: Future[Arrival] = Future()
        self._current: Future[Any] = self.first
        self._unanswered: set[Future[Any]] | None = {self.first}
        self.pause = False
        self._sources: dict[str, bytes] = {}

    def keep_sources(self, files: Iterable[str | Path]) -> None:
        for file in {os.path.abspath(file) for file in files} - self._sources.keys():
            with suppress(OSError):
                self._sources[file] = Path(file).read_bytes()

    def show(self, stand: Stand | None, *, moving: bool) -> None:
        visit = Visit(self.task, stand, moving, self._sources)
        self._board.update(lambda state: replace(state, inside=visit))

    def ask(self, command: Command) -> Future[Any]:
        with self._lock:
            if self._unanswered is None:
                return self.ended
            self._unanswered.add(future := Future[Any]())
            self._commands.put((command, future))
        return future

    def standing(self, answer: Answer) -> Command:
        if isinstance(answer, Stand):
            self.pause = False
            self.keep_sources(line.file for line in answer.stack)
            self.show(answer, moving=False)
        with self._lock:
            assert self._unanswered is not None
            self._unanswered.remove(self._current)
        self._current.set_result(answer)
        if (taken := self._commands.get()) is None:
            raise Stopped
        command, self._current = taken
        return command

    def underway(self) -> PauseSettings:
        return PauseSettings(self.pause, self._board.state.line_breaks)

    def hang_up(self) -> None:
        self._commands.put(None)

    def end(self, outcome: Arrival | BaseException) -> None:
        with self._lock:
            waiting, self._unanswered = self._unanswered or (), None
        for future in (*waiting, self.ended):
            if isinstance(outcome, BaseException):
                future.set_exception(outcome)
            else:
                future.set_result(outcome)


class Inside:
    """Steps through the lines of one node.

    `State.inside` says where it stands. Once the node returns, the cursor is past it.
    """

    def __init__(
        self, board: StateHolder, cursor: Cursor, code: CodeLoader, engine: Engine
    ) -> None:
        self._board, self._cursor, self._code, self._engine = board, cursor, code, engine
        self._talk: _Conversation | None = None

    def enter(self, task: RecordedTask, recorded_replies: bool | None = None) -> Future[Arrival]:
        """Run a task up to its first line. `recorded_replies` overrides the engine's options."""
        board, options = self._board, self._engine.options
        if recorded_replies is not None:
            options = replace(options, recorded_replies=recorded_replies)
        talk = _Conversation(board, task, recorded_replies)

        def facts() -> Facts:
            models = MODELS_ARE_FREE if options.recorded_replies else MODELS_ARE_ASKED
            return {**facts_of([task]), "Models": models}

        def work(cancel: Cancel) -> Verdict:
            talk.keep_sources(board.state.graph.files if board.state.graph else ())
            attempt = OneTask(_with_a_result(task), lines=talk).attempt()
            return self._code.runner.run(attempt, Job(options, board.tell, cancel))

        with board.lock:
            run = self._engine.start(facts, work, talk.hang_up, "lines")
            if board.state.is_running:
                self._talk = talk
                talk.show(None, moving=True)
        run.add_done_callback(partial(self._ended, talk))
        return talk.first

    def _ended(self, talk: _Conversation, run: Future[Verdict]) -> None:
        error = run.exception()
        if isinstance(error, Stopped):
            self._code.load_quietly()  # Its process is gone, and the next visit needs one.
            talk.end(None)
        elif error:
            talk.end(error)
        else:
            if not run.result().failure:
                self._move_past(talk.task)
            self._engine.note_tried([run.result()], self._board.state.here)
            talk.end(run.result())

    def _move_past(self, task: RecordedTask) -> None:
        history, at = task.history, task.checkpoint
        ways, here = stepping.step_over(history, at), self._board.state.position
        if ways and not (here and here.checkpoint in ways):
            self._cursor.move(history.thread, self._cursor.likeliest(at, history, ways).id)

    def _standing(self) -> tuple[_Conversation, Stand]:
        visit = self._board.state.inside
        if not (visit and self._talk):
            raise NotStanding("No node is being stepped through.", "Step into one.")
        if visit.moving or not visit.stand:
            raise NotStanding("The node is running.", "Pause it first.")
        return self._talk, visit.stand

    def move(self, way: Way) -> Future[Arrival]:
        """Step or run on from the current line. A step back from the first line leaves the node."""
        with self._board.lock:
            talk, stand = self._standing()
            if way == "back" and stand.first:
                return self.leave()
            talk.pause = False
            talk.show(stand, moving=True)
            return talk.ask(Advance(way, self._board.state.line_breaks))

    def pause(self) -> None:
        """Stop at the next line. Before the first line, or when asked twice, leave the node."""
        with self._board.lock:
            talk, visit = self._talk, self._board.state.inside
            if talk and visit and visit.moving:
                if talk.pause or not visit.stand:
                    self.leave()
                talk.pause = True

    def leave(self) -> Future[Arrival]:
        """Leave the node at once. No further line runs, not even a `finally`."""
        with self._board.lock:
            if self._talk and self._board.state.inside:
                self._engine.stop()
            return self._talk.ended if self._talk else finished(None)

    def restart(self) -> Future[Arrival]:
        """Start the node again from its first line, on the code as it is saved."""
        talk, future = self._talk, Future[Arrival]()
        if not (talk and self._board.state.inside):
            raise Refusal("No node is being stepped through.", "Step into one.")

        def again(_: object) -> None:
            _settle(future, lambda: self.enter(talk.task, talk.recorded_replies))

        self.leave().add_done_callback(again)
        return future

    def members(self, spot: Spot, start: int = 0, most: int = 100) -> Sequence[Shown]:
        """Return a frame's locals, or what is inside a value."""
        return _rows(self._look(Open(spot, start, most)))

    def evaluate(
        self, spot: Spot, source: str, *, statements: bool = False
    ) -> Shown | AtCheckpoint | None:
        """Evaluate Python in that frame, or else an expression over the state.

        A statement gives None.
        """
        task = self._standing()[0].task
        answer = self._look(Evaluate(spot, source, statements))
        if isinstance(answer, Declined):
            with suppress(Refusal):
                value = Expression(source).evaluate(task.history, task.checkpoint)
                if value is not MISSING:
                    return AtCheckpoint(value, not answer.unknown_name)
        rows = _rows(answer)
        if statements:
            self._refresh()
        return rows[0] if rows else None

    def assign(self, spot: Spot, name: str, source: str) -> Shown:
        """Set a local, or a member of a value, to what a Python expression gives."""
        [row] = _rows(self._look(Assign(spot, name, source)))
        self._refresh()
        return row

    def _refresh(self) -> None:
        talk, stand = self._standing()
        rows = self.members(Spot(stand.moment), 0, max(len(stand.locals) + 20, 100))
        with self._board.lock:
            if (visit := self._board.state.inside) and visit.stand is stand and not visit.moving:
                talk.show(stand._replace(locals=rows), moving=False)

    def _look(self, command: Open | Evaluate | Assign) -> ShownRows | Declined:
        with self._board.lock:
            future = self._standing()[0].ask(command)
        if not isinstance(answer := future.result(), ShownRows | Declined):
            raise NotStanding("The node has been left.")
        return answer


def _rows(answer: ShownRows | Declined) -> Sequence[Shown]:
    if isinstance(answer, Declined):
        raise Refusal(answer.why)
    return answer.rows


def _with_a_result(task: RecordedTask) -> RecordedTask:
    """Return the task with its origin's result, if it has not run yet where a fork begins."""
    pairs = [] if task.task.rows else departure(Position(task.history, task.checkpoint))
    return next((forked for forked, _ in pairs if forked.task.id == task.task.id), task)


def _settle(future: Future[Arrival], begin: Callable[[], Future[Arrival]]) -> None:
    def copy(source: Future[Arrival]) -> None:
        if error := source.exception():
            future.set_exception(error)
        else:
            future.set_result(source.result())

    try:
        begin().add_done_callback(copy)
    except Refusal as refusal:
        future.set_exception(refusal)
