"""The child's end of the conversation with its parent: JSON lines on a private socket."""

import contextlib
import itertools
import json
import os
import queue
import signal
import socket
import threading
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

Json = dict[str, Any]


class Refused(Exception):
    """Reaches the user as a refusal: the cause, and the way out."""

    def __init__(self, cause: str, way_out: str = "") -> None:
        super().__init__(f"{cause} {way_out}".strip())
        self.cause = cause
        self.way_out = way_out


def choices(wrong: object, known: Iterable[object]) -> str:
    """A sentence that names the closest of `known`, or else the first few."""
    names = [str(name) for name in known]
    if close := get_close_matches(str(wrong), names, n=3):
        return f"Did you mean {' or '.join(map(repr, close))}?"
    return f"There is: {', '.join(names[:20])}{', …' if names[20:] else ''}." if names else ""


class Link:
    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._sending = threading.RLock()
        self._requests: queue.SimpleQueue[Json] = queue.SimpleQueue()
        self._waiting: dict[int, queue.SimpleQueue[Any]] = {}
        self._tickets = itertools.count()
        threading.Thread(target=self._listen, name="inspector-link", daemon=True).start()

    def send(self, kind: str, /, **body: Any) -> None:
        line = json.dumps({"kind": kind, **body}, default=str).encode() + b"\n"
        with self._sending:
            self._socket.sendall(line)

    def notice(self, text: str) -> None:
        self.send("notice", text=text)

    def ask(self, kind: str, /, **body: Any) -> Any:
        """Send, and wait for the parent's reply. Several threads may wait at once."""
        ticket = next(self._tickets)
        reply = self._waiting[ticket] = queue.SimpleQueue()
        self.send(kind, ticket=ticket, **body)
        return reply.get()

    def next_request(self) -> Json:
        return self._requests.get()

    def _listen(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            for line in self._socket.makefile("rb"):
                message = json.loads(line)
                if "ticket" in message:
                    self._waiting.pop(message["ticket"]).put(message["reply"])
                else:
                    self._requests.put(message)
        # The parent is gone. Nothing that a node started may go on unwatched.
        os.killpg(os.getpid(), signal.SIGKILL)
