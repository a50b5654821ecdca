"""The pipes to a child, and the threads that read them.

Requests go to its standard input and messages come from its standard output, which it takes out
of the user's reach at once. Such pipes have no name, so nobody else can open them, and they pass
through any launcher on any system. A third pipe has whatever else it or its own children print.
"""

import codecs
import contextlib
import os
import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, InvalidStateError

from inspector.errors import Refusal
from inspector.protocol.framing import CHUNK, GREETING, take_messages, write_message
from inspector.protocol.handshake import PROTOCOL_VERSION, Hello
from inspector.protocol.reports import Ending, Output
from inspector.replay.process.family import Family
from inspector.replay.process.inbox import Inbox
from inspector.replay.process.project import Launch

_LAST_WORDS = 600
_GRACE_SECONDS = 0.5
# Reading a flood at full speed would leave the other threads little time.
_FLOOD_REST_SECONDS = 0.005


class Pipes:
    """The pipes to one child. `died` makes the inbox's last item of its status and last words."""

    def __init__(self, launch: Launch, died: Callable[[int, str], Exception]) -> None:
        self.inbox = Inbox()
        self.hello: Future[Hello] = Future()
        self._died = died
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._last_words = ""
        self._mark = secrets.token_bytes(16)
        self._mark_seen = threading.Event()
        self._sending = threading.Lock()
        self._ended = False
        printed, self._printing = os.pipe()
        try:
            self.family = Family(
                launch.command,
                cwd=launch.folder,
                env={**os.environ, **dict(launch.variables)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._printing,
                bufsize=0,
            )
        except BaseException:
            os.close(printed)
            os.close(self._printing)
            raise
        self.process = self.family.process
        self._readers = [
            _started(self._read_messages),
            _started(lambda: self._read_prints(printed)),
        ]
        _started(self._await_end)

    def send(self, message: object) -> None:
        assert self.process.stdin
        # If it is dead, the inbox tells how it died.
        with self._sending, contextlib.suppress(OSError, ValueError):
            write_message(self.process.stdin.fileno(), message)

    def _chunks(self, descriptor: int) -> Iterator[bytes]:
        while not self._ended and (data := os.read(descriptor, CHUNK)):
            yield data
            if self.inbox.flooded:
                time.sleep(_FLOOD_REST_SECONDS)

    def _read_messages(self) -> None:
        assert self.process.stdout
        received, greeted = bytearray(), b""
        try:
            for data in self._chunks(self.process.stdout.fileno()):
                if not greeted:  # A launcher or a sitecustomize.py may print first.
                    before, greeted, data = data.partition(GREETING)
                    self._printed(before)
                received += data
                for message in take_messages(received):
                    if not self.hello.done():
                        self.hello.set_result(_understood(message))
                        continue
                    if isinstance(message, Ending):
                        self._catch_up_with_prints()
                    self.inbox.put(message)
        except Exception as fault:
            self._fail(fault)
        finally:
            self.process.stdout.close()
            os.close(self._printing)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(_GRACE_SECONDS)
        self.family.end()  # Alive or not, it can say no more.

    def _fail(self, error: Exception) -> None:
        self.inbox.put(error)
        with contextlib.suppress(InvalidStateError):
            self.hello.set_exception(error)

    def _catch_up_with_prints(self) -> None:
        """Wait until all that was printed so far has been read, by sending a mark after it."""
        self._mark_seen.clear()
        os.write(self._printing, self._mark)
        self._mark_seen.wait(_GRACE_SECONDS)

    def _read_prints(self, descriptor: int) -> None:
        for data in self._chunks(descriptor):
            self._printed(data.replace(self._mark, b""))
            if self._mark in data:
                self._mark_seen.set()
        os.close(descriptor)

    def _printed(self, data: bytes) -> None:
        if text := self._decode(data):
            self._last_words = (self._last_words + text)[-_LAST_WORDS:]
            self.inbox.put(Output("stdout", text, None))

    def _await_end(self) -> None:
        """Wait for the process itself, since what it started may hold its pipes open."""
        assert self.process.stdin
        status = self.process.wait()
        self.family.end()
        self.inbox.end()
        for reader in self._readers:
            reader.join(_GRACE_SECONDS)
        self._ended = True
        self._fail(self._died(status, self._last_words))
        with self._sending:
            self.process.stdin.close()


def _understood(first: object) -> Hello:
    if isinstance(first, Hello) and first.protocol == PROTOCOL_VERSION:
        return first
    raise Refusal(
        f"The worker does not speak version {PROTOCOL_VERSION} of the inspector's protocol.",
        "If the inspector was upgraded while it ran, start it again.",
    )


def _started(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="inspector-pipes", daemon=True)
    thread.start()
    return thread
