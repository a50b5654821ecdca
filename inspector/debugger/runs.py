"""Forking, and running the graph: to its end, or live, a step at a time."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any

from inspector.debugger.catalogue import Catalogue
from inspector.debugger.code import CodeLoader
from inspector.debugger.cursor import Cursor, LoadedThread, arrived
from inspector.debugger.engine import Engine, finished, plan_facts
from inspector.debugger.live import Goal, Pacer
from inspector.debugger.position import Position, rerun_point, whole
from inspector.debugger.state import (
    Changed,
    ChatSoFar,
    Chore,
    Mend,
    Mode,
    News,
    Paused,
    Recorded,
    Running,
    SessionSettings,
    State,
    StateHolder,
)
from inspector.errors import Refusal
from inspector.history import History, Interrupt
from inspector.history.wording import names
from inspector.replay import (
    TO_THE_END,
    Assignment,
    Attempt,
    Began,
    Cancel,
    Event,
    Fork,
    Job,
    ModelChanges,
    Notice,
    Outcome,
    Plan,
    RunOptions,
    Start,
    Started,
    Steps,
    StepStored,
    Verdict,
    Where,
)
from inspector.replay.later_turns import LaterTurns, RecordedChat, ReplayedTurn, run_later_turns
from inspector.replay.planning import new_thread_name, plan_new, plan_start
from inspector.sources.runners import runner_for
from inspector.storage import Address
from inspector.values import MISSING, Path

PauseOrEnd = Paused | Outcome
"""How a stretch of running ends. By then the cursor is there."""

_LONGEST_REST = 2.0


class NotAtFront(Refusal):
    def __init__(self) -> None:
        super().__init__("The live run is at another step.")


@dataclass
class _LiveRun:
    """One call of the graph. It lasts through any number of pauses."""

    options: RunOptions
    pacer: Pacer = field(init=False)
    cancel: Cancel = field(default_factory=Cancel)
    halt: Future[PauseOrEnd] = field(default_factory=Future)
    generation: int = -1
    led_to: tuple[str, str] | None = None
    """The cursor goes along with the run for as long as the user leaves it there."""

    def stop(self) -> None:
        self.pacer.end()
        self.cancel.set()


class GraphRuns:
    """Makes forks and runs the graph for a session.

    What gives a future has set the mode to `Running` by then, and does not block.
    """

    def __init__(
        self,
        board: StateHolder,
        settings: SessionSettings,
        cursor: Cursor,
        catalogue: Catalogue,
        code: CodeLoader,
        engine: Engine,
    ) -> None:
        self._board, self._cursor, self._catalogue = board, cursor, catalogue
        self._code, self._engine = code, engine
        self._where = Where(into=settings.into, write=settings.write)
        self._run: _LiveRun | None = None
        self._next_name = new_thread_name()
        board.listeners.append(self._release_if_left)

    def fork(
        self,
        position: Position,
        edits: Mapping[Path, Any] | None = None,
        as_node: str | None = None,
        name: str | None = None,
        cancel: Cancel | None = None,
        models: ModelChanges | None = None,
    ) -> Fork:
        """Store a fork and go to it; no node runs. An edit to MISSING removes the value."""
        self._engine.idle_mode()
        at = None if position.at_head else position.checkpoint
        assignments = [Assignment(path, value) for path, value in (edits or {}).items()]
        where, models = replace(self._where, name=name), models or ModelChanges()
        start = Start(position.history, at, assignments, as_node, where, models=models)
        if edits or as_node:
            self._code.bring_up_to_date(cancel)
        fork = runner_for(start, self._code.runner).fork(start, self._engine.job(cancel))
        self._go_to_fork(fork.destination, fork.thread, at.id if at and not as_node else None)
        return fork

    def fork_trial(
        self, verdict: Verdict, name: str | None = None, cancel: Cancel | None = None
    ) -> Outcome:
        """Store a fork in which a step went as it did in that trial, and go to it."""
        self._engine.idle_mode()
        self._code.bring_up_to_date(cancel)
        where = replace(self._where, name=name)
        outcome = self._code.runner.fork_trial(verdict, where, self._engine.job(cancel))
        self._go_to_fork(outcome.destination, outcome.thread, None)
        return outcome

    def _go_to_fork(self, address: Address, thread: str, checkpoint: str | None) -> None:
        self._catalogue.note_stored(address, thread)
        reading = self._cursor.read(thread, checkpoint)
        with self._board.lock:
            if not self._board.state.is_running:
                self._release()
                is_live = self._board.state.is_live
                self._arrive(reading, Paused(reading.position.place) if is_live else Recorded())
        self._catalogue.refresh()

    def go_live(self) -> Future[PauseOrEnd]:
        """Let steps execute the graph from the cursor. Nothing runs yet."""
        with self._board.lock:
            self._engine.idle_mode()
            position = self._board.state.here
            if not self._engine.agreed:
                options = self._engine.options
                return self._engine.ask_consent(lambda: plan_facts(self._plan(position, options)))
            self._release()
            self._board.set_mode(paused := Paused(position.place))
        return finished(paused)

    def run(self, goal: Goal) -> Future[PauseOrEnd]:
        """Run from the cursor, on a fork. In live mode, the cursor must be where the run is.

        If the step behind the cursor was just seen to differ, the fork has today's output of it.
        """
        with self._board.lock:
            mode, position, run = self._engine.idle_mode(), self._board.state.here, self._run
            if isinstance(mode, Paused) and mode.place != position.place:
                raise NotAtFront
            if mend := self._board.state.mend_here:
                return self._run_mended(mend, goal, self._engine.options)
            if not (run and self._is_current(run)):
                return self._resume(position, goal, self._engine.options)
            run.halt, run.led_to = Future(), position.place
            self._engine.enter(Running(mode), run.stop)
            run.pacer.proceed(goal)
            return run.halt

    def answer(self, position: Position, question: Interrupt, value: Any) -> Future[PauseOrEnd]:
        options = self._engine.options
        if question.id:
            options = replace(options, answers={question.id: value})
        else:
            options = replace(options, answer=value)
        return self._resume(position, self._usual_goal(), options)

    def new_turn(self, position: Position, given: Any) -> Future[PauseOrEnd]:
        root = position.to(position.history.stack(position.checkpoint)[0])
        options, mend = replace(self._engine.options, input=given), self._board.state.mend_here
        if mend and mend.place == root.place:
            return self._run_mended(mend, self._usual_goal(), options)
        return self._resume(root, self._usual_goal(), options)

    def later_turns(self) -> LaterTurns | None:
        """Return what there is to offer, if the open thread is a fork with turns left to send.

        It reads and prices the origin, so call it in the background.
        """
        history = whole(self._board.state.here.history)
        if not history.origin or not (offer := RecordedChat(history).offer()):
            return None
        self._board.update(lambda state: replace(state, later_turns=offer))
        return offer

    def run_later_turns(self, reuse: Sequence[str] | None = None) -> Future[PauseOrEnd]:
        """Run the open fork on through its origin's later turns. `State.chat` fills in.

        `reuse` takes the place of that option, for this run alone.
        """
        board, history = self._board, whole(self._board.state.here.history)
        if not history.origin:
            raise Refusal("This thread is no fork.", "Fork an earlier turn, and run that first.")
        position, turns = Position(history, history.head), list[ReplayedTurn]()

        def show(turn: ReplayedTurn) -> None:
            turns.append(turn)
            board.update(lambda state: replace(state, chat=ChatSoFar(tuple(turns))))

        def call(reach: Steps, job: Job) -> Outcome:
            start = self._start_at(position)
            board.update(lambda state: replace(state, chat=ChatSoFar()))
            runner = runner_for(start, self._code.runner)
            chat = run_later_turns(runner, Attempt(start, reach), job, show)
            board.update(lambda state: replace(state, chat=ChatSoFar(chat.turns, chat)))
            return chat.outcome

        options = self._engine.options
        options = options if reuse is None else replace(options, reuse=reuse)
        return self._launch(Goal("end"), options, lambda: self._plan(position, options), call)

    def new_thread(self, given: Any) -> Future[PauseOrEnd]:
        """Run a new thread of the open thread's graph."""
        runner, subject = self._code.runner, self._code.subject
        options, where = replace(self._engine.options, input=given), self._where
        named, address = replace(where, name=self._next_name), self._board.state.db.address
        if self._engine.agreed:  # Until then it keeps the name that consent is asked for.
            self._next_name = new_thread_name()
        return self._launch(
            self._usual_goal(),
            options,
            lambda: plan_new(address, options, named),
            lambda reach, job: runner.start_thread(subject, named, reach, job),
        )

    def pause(self) -> bool:
        """Pause once the current step is stored, and say whether anything can be paused."""
        with self._board.lock:
            mode = self._board.state.mode
            if not (self._run and isinstance(mode, Running) and mode.what == "graph"):
                return False
            self._run.pacer.pause()
            return True

    def close(self) -> None:
        if run := self._run:
            run.stop()

    def _usual_goal(self) -> Goal:
        """Return how far to run after an answer or an input: a step when live, else to the end."""
        state = self._board.state
        return Goal("over", state.here.checkpoint.ns) if state.is_live else Goal("end")

    def _is_current(self, run: _LiveRun) -> bool:
        """Whether a paused run still has the session's code and options. If not, it starts anew."""
        same_code = run.generation == self._code.generation and not self._code.is_stale()
        return same_code and run.options is self._engine.options

    def _start_at(self, position: Position) -> Start:
        return Start(position.history, rerun_point(position), where=self._where)

    def _plan(self, position: Position, options: RunOptions) -> Plan:
        start = self._start_at(position)
        return runner_for(start, self._code.runner).plan(Attempt(start, TO_THE_END), Job(options))

    def _resume(self, position: Position, goal: Goal, options: RunOptions) -> Future[PauseOrEnd]:
        def call(reach: Steps, job: Job) -> Outcome:
            start = self._start_at(position)
            return runner_for(start, self._code.runner).run(Attempt(start, reach), job)

        return self._launch(goal, options, lambda: self._plan(position, options), call)

    def _run_mended(self, mend: Mend, goal: Goal, options: RunOptions) -> Future[PauseOrEnd]:
        """Run on from a mended step, or start a new turn after it if `options` has an input."""
        task, runner, where = mend.verdicts[0].task, self._code.runner, self._where
        nodes = names(each.task.task.name for each in mend.verdicts)

        def call(reach: Steps, job: Job) -> Outcome:
            job.on_event(Notice(f"This run has today's output of {nodes}, not the recorded one."))
            verdicts = mend.verdicts
            if mend.generation != self._code.generation:  # Saved again, so these are stale too.
                verdicts = [each._replace(rows=()) for each in verdicts]
            if options.input is MISSING:
                return runner.run_on_from(verdicts, where, reach, job)
            without_input = replace(job, options=replace(options, input=MISSING))
            mended = runner.run_on_from(verdicts, where, Steps(1), without_input)
            if mended.status not in ("done", "pending"):
                return mended
            with mended.destination.open() as db:
                start = Start(History(db, mended.thread), where=Where(write=where.write))
                return runner.run(Attempt(start, reach), job)

        start = Start(task.history, task.checkpoint, where=where)
        return self._launch(goal, options, lambda: plan_start(start, self._engine.options), call)

    def _launch(
        self,
        goal: Goal,
        options: RunOptions,
        plan: Callable[[], Plan],
        call: Callable[[Steps, Job], Outcome],
    ) -> Future[PauseOrEnd]:
        board, run = self._board, _LiveRun(self._engine.options)
        run.pacer = Pacer(
            goal,
            lambda: board.state.saved.breakpoints,
            lambda stored, reason: self._stepped(run, stored, reason),
        )

        def work() -> None:
            self._code.bring_up_to_date(run.cancel)
            run.generation = self._code.generation
            job = Job(options, lambda event: self._heard(run, event), run.cancel)
            self._ended(run, call(Steps(on_checkpoint=run.pacer.on_checkpoint), job))

        def failed(error: Exception) -> None:
            with board.lock:
                if run is self._run and isinstance(mode := board.state.mode, Running):
                    self._run = None
                    board.set_mode(mode.before)
                    run.halt.set_exception(error)

        with board.lock:
            before = self._engine.idle_mode()
            if not self._engine.agreed:
                return self._engine.ask_consent(lambda: plan_facts(plan()))
            self._release()
            self._run, halt = run, run.halt
            run.led_to = board.state.position.place if board.state.position else None
            self._engine.enter(Running(before), run.stop)
        board.jobs.start(Chore.RUN, work, failed=failed, overtake=False)
        return halt

    def _release(self) -> None:
        """End a paused run. Its fork is stored, so a later step can take it up again."""
        if run := self._run:
            self._run = None
            run.pacer.end()

    def _release_if_left(self, news: News) -> None:
        if isinstance(news, Changed) and isinstance(news.new.mode, Recorded):
            self._release()

    def _heard(self, run: _LiveRun, event: Event) -> None:
        if isinstance(event, Began):
            self._catalogue.note_stored(event.address, event.thread)
            run.pacer.db = self._board.state.db
            self._board.update(lambda state: _without_rebuilt(state, event.thread))
        elif isinstance(event, Started):
            with self._board.lock:
                mode = self._board.state.mode
                if run is self._run and isinstance(mode, Running) and mode.node != event.node:
                    self._board.set_mode(replace(mode, node=event.node))
        self._board.tell(event)

    def _stepped(self, run: _LiveRun, stored: StepStored, reason: str | None) -> None:
        halt = run.halt
        if reason is None:
            if not stored.ns:
                lead = lambda: self._lead(run, halt, stored)  # noqa: E731
                self._board.jobs.start(Chore.LEAD, lead, overtake=False)
            return
        reading = self._cursor.read(stored.thread, stored.id)
        with self._board.lock:
            if run is self._run and not run.cancel.is_set():
                self._board.update(lambda s: replace(s, waited=s.waited | {stored.id}))
                self._arrive(reading, paused := Paused(reading.position.place, reason))
                halt.set_result(paused)

    def _lead(self, run: _LiveRun, halt: Future[PauseOrEnd], stored: StepStored) -> None:
        def is_wanted() -> bool:
            position = self._board.state.position
            return not halt.done() and run.led_to == (position.place if position else None)

        if not is_wanted():
            return
        began = time.monotonic()
        reading = self._cursor.read(stored.thread, stored.id)
        with self._board.lock:
            if is_wanted():
                run.led_to = reading.position.place
                self._arrive(reading, self._board.state.mode)
        # A run that stores steps without end must leave time for the user.
        time.sleep(min(time.monotonic() - began, _LONGEST_REST))

    def _ended(self, run: _LiveRun, outcome: Outcome) -> None:
        if run is not self._run:
            return
        self._catalogue.note_stored(outcome.destination, outcome.thread)
        # A new thread can end before its first checkpoint.
        is_stored = self._board.state.db.links(outcome.thread, 1)
        reading = self._cursor.read(outcome.thread) if is_stored else None
        self._catalogue.refresh(reread=False)
        if not run.cancel.is_set():
            self._code.load_quietly()  # A node may have imported more files, to be watched.
        with self._board.lock:
            self._run = None
            goes_on = outcome.status != "done" and not run.cancel.is_set()
            if reading is None:
                self._board.set_mode(Recorded())
            elif goes_on and self._board.state.is_live:
                self._arrive(reading, Paused(reading.position.place))
            else:
                self._arrive(reading, Recorded())
            run.halt.set_result(outcome)

    def _arrive(self, reading: LoadedThread, mode: Mode) -> None:
        self._board.update(lambda state: replace(arrived(state, reading), mode=mode))


def _without_rebuilt(state: State, thread: str) -> State:
    """Return the state without a thread's rebuilt requests, since it now makes real ones."""
    kept = {place: calls for place, calls in state.rebuilt.items() if place[0] != thread}
    return replace(state, rebuilt=kept)
