"""The parent's side of a child process, in which all of the user's code runs."""

import signal
import time
from collections import Counter
from typing import TypeVar

from inspector.cancel import Cancel
from inspector.debug_log import log, note_traceback
from inspector.errors import Refusal, Remedy, suggest
from inspector.protocol.channels import SENDS
from inspector.protocol.handshake import Hello
from inspector.protocol.questions import Acting, Listener, NewWrites, OpenQuestion, Reply
from inspector.protocol.reports import Broken, Ending, Refused, Report, Result, Whereabouts
from inspector.protocol.requests import Describe, Request
from inspector.replay.events import (
    Broke,
    LoadFailure,
    NeedsContext,
    NeedsSends,
    Notice,
    Output,
    Stopped,
)
from inspector.replay.process.pipes import Pipes
from inspector.replay.process.project import Launch

R = TypeVar("R")


class ChildDied(Refusal):
    def __init__(self, status: int, last_words: str, python: str) -> None:
        known = -status in signal.valid_signals()
        how = f"was killed by {signal.strsignal(-status)}" if known else f"exited with {status}"
        super().__init__(
            f"The graph's process {how}.", last_words.strip() or f"It ran under {python}."
        )


class ChildActs(Exception):
    """The seal holds the child before an act, and it has to be ended."""

    def __init__(self, acting: Acting, *, left_over: bool) -> None:
        self.acting, self.left_over = acting, left_over


class Child:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.stopped = False
        self._whereabouts = Whereabouts(())
        self._preparing = False
        try:
            self._pipes = Pipes(launch, self._death)
        except ValueError as error:
            raise Refusal(
                f"A variable of the project's `env` cannot be passed on: {error}.",
                "Remove any NUL from it, and use a UTF-8 locale.",
            ) from None
        except OSError as error:
            raise Refusal(
                f"{launch.python} did not start: {error}.", "Name another.", Remedy("python")
            ) from None
        self._process = self._pipes.process
        log.debug("child %d started", self._process.pid)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def hello(self, cancel: Cancel) -> Hello:
        """Return what the worker says of itself, waiting for it to start."""
        with cancel.stopping(self.stop):
            return self._pipes.hello.result()

    def prepare(self, request: Describe) -> None:
        """Have it load the graph now, and do not wait."""
        self._pipes.send(request)
        self._preparing = True

    def call(self, request: Request[R], listener: Listener, cancel: Cancel) -> R:
        with cancel.stopping(self.stop):
            try:
                if self._preparing:  # If that failed, so will this request, and tell why.
                    self._preparing = False
                    self._hear_out(listener)
                log.debug("child %d is asked %s", self._process.pid, type(request).__name__)
                self._pipes.send(request)
                ending = self._hear_out(listener)
            except BaseException as error:
                self.close()  # It is in the middle of something that nobody will finish.
                if isinstance(error, Stopped | KeyboardInterrupt):
                    for at in self._whereabouts.frames:
                        place = f"{at.file}:{at.line}, in {at.function}"
                        listener.tell(Notice(f"It was stopped at {place}: {at.code}"))
                raise
        if isinstance(ending, Result):
            result: R = ending.value
            return result
        if ending.loading:
            self.close()  # It holds modules that the user is about to mend.
        raise self._refusal(ending)

    def _hear_out(self, listener: Listener) -> Ending:
        self._whereabouts = Whereabouts(())
        began, heard = time.monotonic(), Counter[str]()
        try:
            while True:
                message = self._pipes.inbox.take()
                heard[
                    type(
                        message.question if isinstance(message, OpenQuestion) else message
                    ).__name__
                ] += 1
                if self.stopped and not isinstance(message, Output | Notice):
                    raise Stopped
                if isinstance(message, Ending):
                    _note_failure(message)
                    return message
                if isinstance(message, OpenQuestion) and isinstance(
                    acting := message.question, Acting
                ):
                    raise ChildActs(acting, left_over=acting.left_over and not heard["Ready"])
                if isinstance(message, Whereabouts):
                    self._whereabouts = message
                else:
                    self._pass_on(message, listener)
        finally:
            took = time.monotonic() - began
            log.debug("child %d sent %s in %.3f s", self._process.pid, dict(heard), took)

    def _pass_on(self, message: Report | NewWrites | OpenQuestion, listener: Listener) -> None:
        if isinstance(message, OpenQuestion):
            ticket, question = message
            self._pipes.send(Reply(ticket, type(question).__name__, question.put_to(listener)))
        elif isinstance(message, NewWrites):
            listener.writes(message)
        else:
            listener.tell(message)

    def _refusal(self, ending: Refused | Broken) -> Refusal:
        if isinstance(ending, Broken):
            theirs = ending.loading and not ending.failure.ours
            return (
                LoadFailure(ending.failure, self.launch.python) if theirs else Broke(ending.failure)
            )
        kind = Refusal
        if any(remedy.option == "context" for remedy in ending.remedies):
            kind = NeedsContext
        elif any(remedy.value.startswith(SENDS) for remedy in ending.remedies):
            kind = NeedsSends
        meant = suggest(*ending.misspelt) if ending.misspelt else ""
        return kind(ending.cause, f"{meant} {ending.way_out}".strip(), *ending.remedies)

    def _death(self, status: int, last_words: str) -> Refusal:
        log.debug("a child %s, with status %d", "was ended" if self.stopped else "died", status)
        return Stopped() if self.stopped else ChildDied(status, last_words, self.launch.python)

    def stop(self) -> None:
        """End what the child is doing, and whatever it started. Any thread may call this."""
        self.stopped = True
        self._pipes.family.end()

    def close(self) -> None:
        self.stop()
        self._process.wait()


def _note_failure(ending: Ending) -> None:
    carrier = ending.value if isinstance(ending, Result) else ending
    if failure := getattr(carrier, "failure", None):
        note_traceback(failure.type, failure.traceback)
