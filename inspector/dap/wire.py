"""The protocol's messages, and their framing on standard input and output."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from typing import IO, Any

from inspector.errors import Refusal
from inspector.values.secrets import masked

Json = dict[str, Any]

_LONGEST_HEADER = 1024
_LONGEST_MESSAGE = 256 << 20


class Arguments(dict[str, Any]):
    def __missing__(self, name: str) -> Any:
        raise Refusal(f"The request lacks {name!r}.")


class Wire:
    """Reads an editor's requests, and sends it messages from any thread."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._numbers = count(1)
        self._lock = threading.Lock()

    @classmethod
    def on_standard_streams(cls) -> "Wire":
        """Take over the standard streams, so that no stray print or child reaches the editor."""
        incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        return cls(incoming, outgoing)

    def requests(self) -> Iterator[Json]:
        """Yield requests until the editor goes. A broken frame ends them with a refusal."""
        while (size := self._size()) is not None:
            if len(data := self._incoming.read(size)) < size:
                return
            try:
                message = json.loads(data)
            except (ValueError, RecursionError):
                message = None
            if not isinstance(message, dict):
                self.say("A message was no JSON object, and is ignored.", "stderr")
            elif message.get("type") == "request":
                yield message

    def _size(self) -> int | None:
        size = None
        while line := self._incoming.readline(_LONGEST_HEADER):
            name, colon, value = line.partition(b":")
            if not line.strip() and size is not None:
                return size
            if name.lower() == b"content-length" and value.strip().isdigit():
                size = int(value)
            if (line.strip() and not colon) or (size or 0) > _LONGEST_MESSAGE:
                raise Refusal(
                    "The input is not the Debug Adapter Protocol.",
                    "This command is for an editor to start.",
                )
        return None

    def respond(self, request: Json, body: Json | None) -> None:
        self._respond(request, {"success": True, "body": body or {}})

    def refuse(self, request: Json, message: str) -> None:
        self._respond(request, {"success": False, "message": _unlinked(message), "body": {}})

    def _respond(self, request: Json, result: Json) -> None:
        about = {"request_seq": request.get("seq"), "command": request.get("command")}
        self._send({"type": "response", **about, **result})

    def event(self, name: str, /, **body: Any) -> None:
        self._send({"type": "event", "event": name, "body": body})

    def say(self, text: str, category: str = "console") -> None:
        """Print a line in the console. What is `important` also becomes a notification."""
        text = _unlinked(text) if category == "important" else text
        self.event("output", category=category, output=f"{text}\n")

    def _send(self, message: Json) -> None:
        with self._lock, suppress(OSError):  # The editor has gone, as the reader will find.
            data = json.dumps({"seq": next(self._numbers), **masked(message)}).encode()
            self._outgoing.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
            self._outgoing.flush()


def _unlinked(text: str) -> str:
    """Break up `[text](command:…)`, which a VS Code notification would run on a click."""
    return text.replace("](", "] (")
