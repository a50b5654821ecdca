"""One thread answers every request. What is slow runs beside it, so that it keeps answering."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from inspector import debug_log
from inspector.cancel import Cancel
from inspector.dap.wire import Arguments, Json, Wire
from inspector.errors import Refusal
from inspector.protocol.refusal import Remedy
from inspector.values import printable

# On Windows, a signal does not end a wait that has no limit.
_WAKE_SECONDS = 1
_SETTINGS = ("allow", "at", "config", "context", "graph", "into", "python", "write")


class Later(NamedTuple):
    """An answer that takes time: `work` runs in the background, and `then` gets its result."""

    work: Callable[[Cancel], Any]
    then: Callable[[Any], "Answer"] = lambda result: result


Answer = Json | Later | None
Handler = Callable[[Arguments], Answer]


class RequestLoop:
    def __init__(self, wire: Wire) -> None:
        self.wire = wire
        self.handlers: dict[str, Handler] = {"cancel": self._cancel}
        self.on_refusal: Callable[[str], object] = lambda command: None
        """Called with a request's command, once the editor is told that it failed."""
        self._queue: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._afterwards: list[Callable[[], object]] = []
        self._slow: dict[object, tuple[Json, Cancel]] = {}
        self._broken: Refusal | None = None

    def serve(self, handlers: Mapping[str, Handler]) -> None:
        """Answer requests until `end` is called or the editor goes."""
        self.handlers.update(handlers)
        threading.Thread(target=self._read, daemon=True).start()
        while True:
            with suppress(Empty):
                if (job := self._queue.get(timeout=_WAKE_SECONDS)) is None:
                    break
                self._do(job)
                while self._afterwards:
                    self._do(self._afterwards.pop(0))
        for _, cancel in self._slow.values():
            cancel.set()
        if self._broken:
            raise self._broken

    def end(self) -> None:
        self._queue.put(None)

    def post(self, job: Callable[[], object]) -> None:
        """Queue a job for the loop's thread. Any thread may call this."""
        self._queue.put(job)

    def afterwards(self, job: Callable[[], object]) -> None:
        """Run a job after the current request has its response, and before the next request."""
        self._afterwards.append(job)

    def background(
        self,
        work: Callable[[], Any],
        done: Callable[[Any], object],
        failed: Callable[[Exception], object],
    ) -> None:
        def run() -> None:
            try:
                self.post(partial(done, work()))
            except Exception as error:
                self.post(partial(failed, error))

        threading.Thread(target=run, daemon=True).start()

    def _do(self, job: Callable[[], object]) -> None:
        try:
            job()
        except Exception as error:
            self.wire.say(explain(error), "important")

    def _read(self) -> None:
        try:
            for request in self.wire.requests():
                self.post(partial(self._take, request))
        except Refusal as refusal:
            self._broken = refusal
        finally:
            self.end()

    def _take(self, request: Json) -> None:
        def handle() -> Answer:
            command, arguments = str(request.get("command")), request.get("arguments") or {}
            if command not in self.handlers:
                is_open = "stackTrace" in self.handlers
                raise Refusal(f"{command} is not {'supported' if is_open else 'possible yet'}.")
            if not isinstance(arguments, dict):
                raise Refusal("The arguments must be a JSON object.")
            return self.handlers[command](Arguments(arguments))

        self._answer(request, handle)

    def _answer(self, request: Json, make: Callable[[], Answer]) -> None:
        try:
            answer = make()
        except Exception as error:
            self._refuse(request, error)
            return
        if not isinstance(answer, Later):
            self.wire.respond(request, answer)
            return
        key, cancel = object(), Cancel()
        self._slow[key] = request, cancel

        def done(result: Any) -> None:
            if self._slow.pop(key, None):
                self._answer(request, lambda: answer.then(result))

        def failed(error: Exception) -> None:
            if self._slow.pop(key, None):
                self._refuse(request, error)

        self.background(lambda: answer.work(cancel), done, failed)

    def _refuse(self, request: Json, error: Exception) -> None:
        self.wire.refuse(request, explain(error))
        self.on_refusal(str(request.get("command")))

    def _cancel(self, arguments: Arguments) -> None:
        for key, (request, cancel) in list(self._slow.items()):
            if request.get("seq") == arguments.get("requestId"):
                del self._slow[key]
                cancel.set()
                self.wire.refuse(request, "cancelled")


def explain(error: Exception) -> str:
    if isinstance(error, Refusal):
        return advised(str(error), error.remedies)
    debug_log.note_exception(error)
    return printable(f"The inspector could not do that: {type(error).__name__}: {error}")


def advised(text: str, remedies: tuple[Remedy, ...]) -> str:
    """Return the advice, followed by the launch arguments that carry it out."""
    named = [f'"{remedy.option}"' for remedy in remedies if remedy.option in _SETTINGS]
    where = f" See {' and '.join(named)} in the launch configuration." if named else ""
    return printable(text + where, lines=True)
