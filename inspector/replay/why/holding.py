"""Running a task up to one of its model calls, and keeping it there to send copies."""

import json
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Self

from inspector.analysis.calls import ModelCall
from inspector.analysis.calls.responses import read_response
from inspector.cancel import Cancel, Stopped
from inspector.errors import Refusal, Remedy
from inspector.protocol.calls import (
    IN_PROCESS,
    Begun,
    CopySent,
    Decision,
    Ended,
    HttpRequest,
    HttpResponse,
    ModelListener,
    Outgoing,
    Ruling,
)
from inspector.protocol.requests import TaskResult
from inspector.protocol.rows import Json
from inspector.replay.calls.keeping import changes_for
from inspector.replay.calls.made import Made
from inspector.replay.calls.replies import RecordedReplies, answer_with
from inspector.replay.calls.steering import NO_REPLY, CutShort
from inspector.replay.events import Event, Notice
from inspector.replay.job import Job, Start
from inspector.replay.process.graphs import EventRelay
from inspector.replay.process.launcher import Launcher
from inspector.replay.process.sealing import Sealing
from inspector.replay.runners.runner import refuse_lacking
from inspector.replay.tasks.alone import run_alone
from inspector.replay.tasks.recorded import RecordedTask
from inspector.replay.why.culprit import Culprit
from inspector.values import Cell, Value

_RELEASE = Ruling(stop="The search is over.")
_RELEASE_SECONDS = 1
# Windows delivers ctrl+C only between waits.
_LONGEST_WAIT_SECONDS = 0.1


class NoModelCall(Refusal):
    """The task did not come to a call that could be held."""


class _UpToTheCall(ModelListener):
    """Answers a task's calls from the recording, and lets `at_call` rule on the one that is meant.

    An earlier call with no recorded reply is sent once, and its answer is kept in `answers`.
    """

    def __init__(
        self,
        culprit: Culprit,
        at_call: Callable[[Outgoing, Made], Ruling],
        answers: dict[str, Ruling],
        before_sending: Callable[[Made], None],
    ) -> None:
        self._task, self._meant, self._at_call = culprit.task, culprit.call, at_call
        self._answers, self._before_sending = answers, before_sending
        self._recording = RecordedReplies.of_task(culprit.task)
        self._begun: dict[int, Begun] = {}
        self._sent: dict[int, tuple[str, Made]] = {}
        self._held: Made | None = None

    def begun(self, call: Begun) -> Decision:
        self._begun[call.number] = call
        return Decision(sends=False, uncached=True)

    def ready(self, call: Outgoing) -> Ruling:
        if self._held and self._held.begun.number == call.number:
            return self._at_call(call, self._held)
        made = Made(self._begun[call.number], Ended(call.number, http=call.http))
        recorded = self._recording.take(made)
        is_own = made.is_chat and not (made.begun.caller and made.begun.caller.position)
        if is_own and not self._held and _is_same_call(recorded, self._meant):
            self._held = made
            return self._at_call(call, made)
        if recorded:
            return answer_with(recorded, made)
        if self._held:
            return Ruling(stop="It goes on to a call that has no recorded reply.")
        name = json.dumps(call.http or made.request.text)
        if name not in self._answers:
            self._before_sending(made)
            self._sent[call.number] = name, made
        return self._answers.get(name, Ruling())

    def ended(self, call: Ended) -> None:
        if (sent := self._sent.pop(call.number, None)) and not call.error:
            reply = Cell(*call.reply).value if call.reply else None
            self._answers[sent[0]] = _answer(self._task, sent[1], reply, call.response)

    def stop_would_be_caught(self, reason: str) -> None:
        raise CutShort(reason)


def _is_same_call(recorded: ModelCall | None, meant: ModelCall | None) -> bool:
    if recorded is None or meant is None:
        return meant is None
    return (recorded.purpose, recorded.reply) == (meant.purpose, meant.reply)


def _answer(task: RecordedTask, made: Made, reply: Value, response: HttpResponse | None) -> Ruling:
    return answer_with(made.as_call(task)._replace(reply=reply, response=response), made)


class HeldCall:
    """A task that waits at its request, in a child of its own, until the block is left.

    `before_sending` hears, on the caller's thread, of an earlier call that must go out.
    """

    def __init__(
        self,
        launcher: Launcher,
        culprit: Culprit,
        job: Job,
        before_sending: Callable[[Made], None],
        *,
        only_a_model: bool = False,
    ) -> None:
        self._launcher, self.culprit, self._job = launcher, culprit, job
        self._before_sending, self._only_a_model = before_sending, only_a_model
        self._answers: dict[str, Ruling] = {}
        self._news: SimpleQueue[Event | Made | Outgoing | Future[TaskResult]] = SimpleQueue()
        self._rulings: SimpleQueue[Ruling] = SimpleQueue()
        self._cancel = Cancel()
        self._thread = threading.Thread(target=self._hold, name="held call", daemon=True)
        self._is_waiting = False
        self.request = HttpRequest("", {})

    def __enter__(self) -> Self:
        task = self.culprit.task
        if changes_for(Start(task.history, task.checkpoint), lambda _: None):
            text = "The request is made by your code, without this fork's change to the model."
            self._job.on_event(Notice(text))
        self._thread.start()
        try:
            http = self._next().http
        except BaseException:
            self.__exit__()
            raise
        assert http
        self.request = http
        return self

    def __exit__(self, *_: object) -> None:
        self._rulings.put(_RELEASE)
        if self._is_waiting:  # Then its child can stay warm.
            self._thread.join(_RELEASE_SECONDS)
        self._cancel.set()
        self._thread.join()

    def send(self, bodies: Sequence[Json]) -> Sequence[CopySent]:
        """Send copies of the request side by side, through the task's own client."""
        self._rulings.put(Ruling(copies=bodies))
        return self._next().copies or ()

    def finished_with(self, response: HttpResponse) -> TaskResult:
        """Run the task anew, in another child, as if its call had got this response."""

        def at_call(_: Outgoing, made: Made) -> Ruling:
            if made.ended.http and self.request.path != IN_PROCESS:
                return Ruling(response=response)
            return _answer(self.culprit.task, made, read_response(response), None)

        return self._run(at_call, self._before_sending, self._job)

    def _run(
        self,
        at_call: Callable[[Outgoing, Made], Ruling],
        before_sending: Callable[[Made], None],
        job: Job,
    ) -> TaskResult:
        task, listener = self.culprit.task, EventRelay(job.on_event)
        listener.models = _UpToTheCall(self.culprit, at_call, self._answers, before_sending)
        sealing = Sealing(job, self._launcher.folder, "sealed")
        with self._launcher.code(task.history, job, at=task.checkpoint, sealing=sealing) as code:
            refuse_lacking(["held_calls"], code.takes, code.who)
            return run_alone(code, task, job.options, listener, only_a_model=self._only_a_model)

    def _hold(self) -> None:
        def at_call(call: Outgoing, _: Made) -> Ruling:
            if call.copies is None:
                return Ruling(hold=True)
            self._news.put(call)
            return self._rulings.get()

        def before_sending(made: Made) -> None:
            self._news.put(made)
            if self._rulings.get() is _RELEASE:
                raise Stopped

        ended: Future[TaskResult] = Future()
        try:
            ended.set_result(
                self._run(
                    at_call, before_sending, Job(self._job.options, self._news.put, self._cancel)
                )
            )
        except BaseException as error:
            ended.set_exception(error)
        self._news.put(ended)

    def _next(self) -> Outgoing:
        self._is_waiting = False
        while True:
            self._job.cancel.check()
            with suppress(Empty):
                news = self._news.get(timeout=_LONGEST_WAIT_SECONDS)
                if isinstance(news, Outgoing):
                    self._is_waiting = True
                    return news
                if isinstance(news, Future):
                    raise self._ended_early(news.result())
                if isinstance(news, Made):
                    self._before_sending(news)
                    self._rulings.put(Ruling())
                else:
                    self._job.on_event(news)

    def _ended_early(self, result: TaskResult) -> Refusal:
        task = self.culprit.task
        name = f"{'/'.join(task.path)}, from step {task.step},"
        if self.request.path:
            reason = result.failure.summary if result.failure else "It did not wait."
            return Refusal(f"{name} ended while its request was held.", reason)
        if effect := result.failure and result.failure.effect:
            return NoModelCall(
                f"{name} was stopped before its model call: it {effect.phrase}.",
                "Allow that if it does no harm.",
                Remedy("allow", effect.target),
            )
        if result.failure and result.failure.type != NO_REPLY:
            return NoModelCall(f"{name} failed before its model call.", result.failure.summary)
        if self.culprit.call:
            return NoModelCall(f"With today's code, {name} does not make the recorded call.")
        return NoModelCall(
            f"{name} asks no model, so it has no request to cut.",
            "Name a thread that went well, and the values in which they differ are tried.",
            Remedy("good"),
        )
