"""The child's end of the conversation with its parent, on a private socket."""

import contextlib
import itertools
import os
import queue
import signal
import socket
import threading
from typing import Any, TypeVar

from .protocol.framing import encode, take_messages
from .protocol.questions import Asked, Question, Reply, Writes
from .protocol.refusal import Refusal, Remedy
from .protocol.reports import Ending, Notice, Refused, Report
from .protocol.requests import Request

R = TypeVar("R")
_CHUNK = 1 << 20


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._sending = threading.RLock()
        self._requests: queue.SimpleQueue[Request[Any]] = queue.SimpleQueue()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        self._tickets = itertools.count()
        threading.Thread(target=self._listen, name="inspector-link", daemon=True).start()

    def send(self, message: Report | Writes | Asked | Ending) -> None:
        data = encode(message)
        with self._sending:
            self._socket.sendall(data)

    def notice(self, text: str, *remedies: Remedy) -> None:
        self.send(Notice(text, remedies))

    def refuse(self, refusal: Refusal, *, loading: bool = False) -> None:
        self.send(Refused(refusal.cause, refusal.way_out, refusal.remedies, loading))

    def ask(self, question: Question[R]) -> R:
        """Send, and wait for the parent's reply. Several threads may wait at once."""
        ticket = next(self._tickets)
        reply: queue.SimpleQueue[R] = queue.SimpleQueue()
        self._waiting[ticket] = reply
        self.send(Asked(ticket, question))
        return reply.get()

    def next_request(self) -> Request[Any]:
        return self._requests.get()

    def _listen(self) -> None:
        received = bytearray()
        with contextlib.suppress(OSError):
            while data := self._socket.recv(_CHUNK):
                received += data
                for message in take_messages(received):
                    if isinstance(message, Reply):
                        self._waiting.pop(message.ticket).put(message.value)
                    else:
                        self._requests.put(message)
        # The parent is gone. Nothing that a node started may go on unwatched.
        os.killpg(os.getpid(), signal.SIGKILL)
