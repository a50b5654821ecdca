"""The parent's side of a child process, in which all of the user's code runs."""

import codecs
import contextlib
import os
import selectors
import signal
import socket
import subprocess
from collections import deque
from pathlib import Path
from typing import TypeVar

from inspector.errors import Refusal, Remedy
from inspector.replay.cancel import Cancel
from inspector.replay.events import Broke, LoadFailure, NeedsContext, Output, Stopped
from inspector.replay.process.project import Launch
from inspector.worker.protocol.framing import encode, take_messages
from inspector.worker.protocol.questions import Asked, Listener, Reply, Writes
from inspector.worker.protocol.reports import Broken, Ending, Refused, Report, Result
from inspector.worker.protocol.requests import Request

R = TypeVar("R")
Message = Report | Writes | Asked | Ending

_WORKER = Path(__file__).parents[2] / "worker" / "__main__.py"
_CHUNK = 1 << 20
# A process that a node forked keeps the socket open, so its closing is not the only sign of death.
_CHECK_ALIVE_SECONDS = 0.5


class ChildDied(Refusal):
    def __init__(self, status: int, last_words: str, python: str) -> None:
        known = -status in signal.valid_signals()
        how = f"was killed by {signal.strsignal(-status)}" if known else f"exited with {status}"
        super().__init__(
            f"The graph's process {how}.", last_words.strip() or f"It ran under {python}."
        )


class Child:
    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.stopped = False
        self._socket, theirs = socket.socketpair()
        try:
            self._process = subprocess.Popen(
                [launch.python, _WORKER, str(theirs.fileno())],
                cwd=launch.folder,
                env={**os.environ, **dict(launch.variables)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._socket.close()
            if isinstance(error, ValueError):
                raise Refusal(
                    f"A variable of the project's `env` cannot be passed on: {error}.",
                    "Remove any NUL from it, and use a UTF-8 locale.",
                ) from None
            raise Refusal(
                f"{launch.python} did not start: {error}.", "Name another.", Remedy("python")
            ) from None
        finally:
            theirs.close()
        assert self._process.stdout
        self._output = self._process.stdout
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._output, selectors.EVENT_READ)
        self._selector.register(self._socket, selectors.EVENT_READ)
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._last_output = ""
        self._received = bytearray()
        self._messages: deque[Message] = deque()

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, request: Request[R], listener: Listener, cancel: Cancel) -> R:
        with cancel.stopping(self.stop):
            try:
                ending = self._converse(request, listener)
            except BaseException:
                self.close()  # It is in the middle of something that nobody will finish.
                raise
        if isinstance(ending, Result):
            result: R = ending.value
            return result
        if ending.loading:
            self.close()  # It holds modules that the user is about to mend.
        raise self._refusal(ending)

    def _converse(self, request: Request[R], listener: Listener) -> Ending:
        self._send(request)
        while not isinstance(message := self._receive(listener), Ending):
            if isinstance(message, Asked):
                self._send(Reply(message.ticket, message.question.put_to(listener)))
            elif isinstance(message, Writes):
                listener.writes(message)
            else:
                listener.tell(message)
        return message

    def _refusal(self, ending: Refused | Broken) -> Refusal:
        if isinstance(ending, Broken):
            theirs = ending.loading and not ending.failure.ours
            return (
                LoadFailure(ending.failure, self.launch.python) if theirs else Broke(ending.failure)
            )
        needs_context = any(remedy.option == "context" for remedy in ending.remedies)
        kind = NeedsContext if needs_context else Refusal
        return kind(ending.cause, ending.way_out, *ending.remedies)

    def _send(self, message: Request[R] | Reply) -> None:
        with contextlib.suppress(OSError):  # The next read tells how it died.
            self._socket.sendall(encode(message))

    def _receive(self, listener: Listener) -> Message:
        while not self._messages:
            ready = [key.fileobj for key, _ in self._selector.select(_CHECK_ALIVE_SECONDS)]
            if self._output in ready:
                self._read_output(listener)
            ended = not self._read_messages() if self._socket in ready else not self.alive
            if ended and self._output not in ready:
                raise self._death()
        if self.stopped:
            raise Stopped
        return self._messages.popleft()

    def _read_output(self, listener: Listener) -> None:
        if not (data := os.read(self._output.fileno(), _CHUNK)):
            self._selector.unregister(self._output)
        elif text := self._decode(data):
            self._last_output = (self._last_output + text)[-600:]
            listener.tell(Output("stdout", text, None))

    def _read_messages(self) -> bool:
        try:
            data = self._socket.recv(_CHUNK)
        except ConnectionError:
            return False
        self._received += data
        self._messages += take_messages(self._received)
        return bool(data)

    def _death(self) -> Refusal:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_CHECK_ALIVE_SECONDS)
        self._kill()
        return (
            Stopped()
            if self.stopped
            else ChildDied(self._process.wait(), self._last_output, self.launch.python)
        )

    def stop(self) -> None:
        """From any thread: end what it is doing, and whatever it started."""
        self.stopped = True
        self._kill()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        if self._output.closed:
            return
        self._kill()
        self._process.wait()
        self._selector.close()
        self._socket.close()
        self._output.close()
