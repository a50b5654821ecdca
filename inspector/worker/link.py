"""The child's end of the conversation with its parent, on a private socket.

A message is one line, of a byte count and JSON, and then that many bytes. In the JSON, a slice of
those stands for each `bytes` value, which spares a large checkpoint being encoded as text.
"""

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
from functools import partial
from typing import Any

Json = dict[str, Any]
_SLICE = "\0slice"


class Refused(Exception):
    """Reaches the user as a refusal: the cause, and the way out."""

    def __init__(self, cause: str, way_out: str = "", needs: str | None = None) -> None:
        super().__init__(f"{cause} {way_out}".strip())
        self.cause = cause
        self.way_out = way_out
        self.needs = needs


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
        attached = bytearray()

        def attach(value: Any) -> Any:
            if not isinstance(value, (bytes, bytearray)):
                return str(value)
            attached.extend(value)
            return {_SLICE: [len(attached) - len(value), len(attached)]}

        line = json.dumps({"kind": kind, **body}, default=attach).encode()
        with self._sending:
            self._socket.sendall(b"%d %b\n" % (len(attached), line) + attached)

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
            stream = self._socket.makefile("rb")
            for line in stream:
                size, _, text = line.partition(b" ")
                message = json.loads(text, object_hook=partial(_detach, stream.read(int(size))))
                if "ticket" in message:
                    self._waiting.pop(message["ticket"]).put(message["reply"])
                else:
                    self._requests.put(message)
        # The parent is gone. Nothing that a node started may go on unwatched.
        os.killpg(os.getpid(), signal.SIGKILL)


def _detach(attached: bytes, item: Json) -> Any:
    return attached[slice(*item[_SLICE])] if _SLICE in item else item
