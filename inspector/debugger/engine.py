"""What all running of the user's code has in common: consent, one thing at a time, and stopping."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Literal, TypeVar

from inspector.debugger.code import CodeLoader
from inspector.debugger.position import Position
from inspector.debugger.state import Chore, Mend, Paused, Recorded, Running, StateHolder
from inspector.errors import Refusal
from inspector.history.wording import names, short_id
from inspector.replay import ActNotAllowed, Cancel, Effect, Job, Plan, RunOptions, Verdict

T = TypeVar("T")

Facts = Mapping[str, str]

MODELS_ARE_ASKED = "are asked, which may cost money"
MODELS_ARE_FREE = "answer from the recording; nothing is sent"
_REAL = "This is a real run: tools act on the real world, and models cost money."
_SEALED = "Your code is stopped if it tries anything else, such as writing to a file or a service."


class NeedsConsent(Refusal):
    """Raised until the user has agreed. `facts` say what would run, and what it would store."""

    def __init__(self, facts: Facts, *, sealed: bool) -> None:
        super().__init__("This runs your code.", _SEALED if sealed else _REAL)
        self.facts, self.sealed = facts, sealed


def plan_facts(plan: Plan) -> Facts:
    destination = plan.destination
    origin = f", a fork of {short_id(plan.origin.thread)}" if plan.origin else ""
    return {
        "Runs": f"{names(plan.next)}, and what follows" if plan.next else "the graph",
        "Stores": short_id(plan.thread) + origin,
        "In": destination.label + ("" if destination.exists() else ", a new file"),
    }


def finished(result: T) -> Future[T]:
    future: Future[T] = Future()
    future.set_result(result)
    return future


class Engine:
    def __init__(self, board: StateHolder, code: CodeLoader) -> None:
        self._board, self._code = board, code
        self.agreed = False
        """Whether the user has allowed their code to run, for real too."""
        self.agreed_sealed = False
        """Whether they have allowed it to run sealed. That is no consent to a real run."""
        self._options = RunOptions(tokens=True, allow=code.allow)
        self._stop: Callable[[], object] = lambda: None
        self._to_offer: Effect | None = None
        self._offered: set[str] = set()
        board.listeners.append(self._note_stop)

    @property
    def options(self) -> RunOptions:
        """The context, config and allowances of every run."""
        return self._options

    @options.setter
    def options(self, options: RunOptions) -> None:
        self._options, self._code.allow = options, tuple(options.allow)

    @property
    def may_run_sealed(self) -> bool:
        return self.agreed or self.agreed_sealed

    def agree(self, need: NeedsConsent) -> None:
        """Note the user's consent to as much as they were asked for."""
        self.agreed_sealed = True
        self.agreed |= not need.sealed

    def _note_stop(self, news: object) -> None:
        if isinstance(news, Effect) and news.target not in self._offered:
            self._to_offer = self._to_offer or news

    def take_offer(self, error: Exception | None = None) -> Effect | None:
        """Return an act that the seal has just stopped, for the user to allow. Each comes once.

        `error` is what the work raised, if it did.
        """
        self._note_stop(error.effect if isinstance(error, ActNotAllowed) else None)
        effect, self._to_offer = self._to_offer, None
        if effect:
            self._offered.add(effect.target)
        return effect

    def allow(self, target: str) -> None:
        """Let that host, path or program through the seal, until the session ends."""
        self.options = replace(self.options, allow=(*self.options.allow, target))

    def job(self, cancel: Cancel | None = None, **changes: Any) -> Job:
        """Return a job with the session's options, or some changed, whose events are its news."""
        return Job(replace(self.options, **changes), self._board.tell, cancel or Cancel())

    def note_tried(self, verdicts: Sequence[Verdict], position: Position) -> None:
        """Have a run from `position` go on from these results, if the step behind it differs."""
        generation = self._code.generation
        behind = [
            each
            for each in verdicts
            if each.task.task.finished and each.task.checkpoint.id < position.checkpoint.id
        ]
        # A task that did not finish shows no difference. After a save, it probably has one.
        unfinished = ("failed", "stopped") if generation else ()
        differs = any(each.result in ("different", *unfinished) for each in behind)
        mend = Mend(position.place, behind, generation) if differs else None
        self._board.update(lambda state: replace(state, mend=mend))

    def idle_mode(self) -> Recorded | Paused:
        mode = self._board.state.mode
        if self._board.state.inside:
            raise Refusal("A node is being stepped through.", "Finish it or leave it first.")
        if isinstance(mode, Running):
            raise Refusal("The graph is running.", "Pause it or stop it first.")
        return mode

    def ask_consent(self, facts: Callable[[], Facts], *, sealed: bool = False) -> Future[Any]:
        """Return a future that raises `NeedsConsent`, or why nothing could run anyway."""
        future: Future[Any] = Future()

        def refuse() -> None:
            project, graph = self._code.runner.find(self._code.subject), self._board.state.graph
            label = graph.label if graph else project.label
            told = dict(facts())
            if sealed and "Sends" not in told:
                free = self.options.recorded_replies
                told.setdefault("Models", MODELS_ARE_FREE if free else MODELS_ARE_ASKED)
            raise NeedsConsent({**told, "Code": label, "Runs on": project.python}, sealed=sealed)

        self._board.jobs.start(Chore.PLAN, refuse, failed=future.set_exception, overtake=False)
        return future

    def enter(self, mode: Running, stop: Callable[[], object]) -> None:
        """Call it with the board's lock held since `idle_mode`. `stop` must not block."""
        self._stop = stop
        self._board.set_mode(mode)

    def start(
        self,
        facts: Callable[[], Facts],
        work: Callable[[Cancel], T],
        debugger: Callable[[], object] | None = None,
        kind: Literal["debugger", "lines"] = "debugger",
    ) -> Future[T]:
        """Run `work`, which stores nothing, on today's code. `debugger` ends its wait for input."""
        future: Future[T] = Future()
        cancel = Cancel()

        def stop() -> None:
            cancel.set()
            if debugger:
                debugger()

        def on_todays_code() -> T:
            try:
                self._code.bring_up_to_date(cancel)
                return work(cancel)
            finally:
                self._board.update(lambda state: replace(state, mode=before, inside=None))

        def done(result: T) -> None:
            self._code.load_quietly()  # A node may have imported more files, to be watched.
            future.set_result(result)

        with self._board.lock:
            before = self.idle_mode()
            if not self.may_run_sealed:
                return self.ask_consent(facts, sealed=True)
            self.enter(Running(before, kind if debugger else "task"), stop)
        jobs = self._board.jobs
        jobs.start(Chore.CHECK, on_todays_code, done, future.set_exception, overtake=False)
        return future

    def stop(self) -> None:
        """End what is running, whatever it does. With nothing running, leave live mode."""
        with self._board.lock:
            if self._board.state.is_running:
                self._stop()
            else:
                self._board.set_mode(Recorded())
