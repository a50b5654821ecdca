"""The child's end of the conversation with its parent, on pipes of its own."""

import contextlib
import itertools
import os
import platform
import queue
import threading
import time
from importlib import metadata
from typing import Any, NoReturn, TypeVar

from ..protocol.abilities import ALL_ABILITIES
from ..protocol.framing import CHUNK, GREETING, take_messages, write_message
from ..protocol.handshake import PROTOCOL_VERSION, Hello
from ..protocol.questions import NewWrites, OpenQuestion, Question, Reply
from ..protocol.refusal import Refusal, Remedy
from ..protocol.reports import Ending, Notice, Output, Refused, Report, Whereabouts
from ..protocol.requests import Request

R = TypeVar("R")
_AWAIT_END_SECONDS = 5


def introduction() -> Hello:
    """Return this worker's handshake. It imports no LangGraph, so the parent has it at once."""
    libraries = {"python": platform.python_version()}
    for name in ("langgraph", "langchain-core"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    return Hello(PROTOCOL_VERSION, "Python", libraries, ALL_ABILITIES)


class Link:
    """Takes standard input and output for itself. The user's code gets none, and the error pipe."""

    def __init__(self, hello: Hello) -> None:
        self._incoming, self._outgoing = os.dup(0), os.dup(1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        os.write(self._outgoing, GREETING)
        write_message(self._outgoing, hello)
        self._process = os.getpid()
        self._sending = threading.RLock()
        self._requests: queue.SimpleQueue[Request[Any]] = queue.SimpleQueue()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        self._tickets = itertools.count()
        threading.Thread(target=self._listen, name="inspector-link", daemon=True).start()

    def send(self, message: Report | Whereabouts | NewWrites | OpenQuestion | Ending) -> None:
        if os.getpid() != self._process:  # A fork of ours shares the pipe, but not the lock.
            if isinstance(message, Output):
                os.write(2, message.text.encode(errors="replace"))
            return
        try:
            with self._sending:
                write_message(self._outgoing, message)
        except BrokenPipeError:
            _await_end()

    def notice(self, text: str, *remedies: Remedy) -> None:
        self.send(Notice(text, remedies))

    def refuse(self, refusal: Refusal, *, loading: bool = False) -> None:
        self.send(Refused(refusal.cause, refusal.way_out, refusal.remedies, loading))

    def ask(self, question: Question[R]) -> R:
        """Send, and wait for the parent's reply. Several threads may wait at once."""
        ticket = next(self._tickets)
        reply: queue.SimpleQueue[R] = queue.SimpleQueue()
        self._waiting[ticket] = reply
        self.send(OpenQuestion(ticket, question))
        return reply.get()

    def unless_refused(self, question: Question[R | Refused]) -> R:
        """Ask, and raise the parent's refusal as the request's own."""
        reply = self.ask(question)
        if isinstance(reply, Refused):
            raise Refusal(reply.cause, reply.way_out, *reply.remedies)
        return reply

    def next_request(self) -> Request[Any]:
        return self._requests.get()

    def _listen(self) -> None:
        received = bytearray()
        with contextlib.suppress(OSError):
            while data := os.read(self._incoming, CHUNK):
                received += data
                for message in take_messages(received):
                    if isinstance(message, Reply):
                        self._waiting.pop(message.ticket).put(message.value)
                    else:
                        self._requests.put(message)
        _await_end()


def _await_end() -> NoReturn:
    """Wait for the dead parent's guard to end us. It finds what we started through us."""
    time.sleep(_AWAIT_END_SECONDS)
    os._exit(1)
