"""Running the recorded program so that it cannot tell that the inspector stands in between.

The process that the user started only waits: it hands the program its descriptors and signals, and
ends as the program did. A second process, in a session of its own, stores the runs. So it outlives
whatever kills the first, stores the rest and removes the spool.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from inspector.errors import Refusal
from inspector.recording.recording import Recording
from inspector.recording.spool import SpoolFolder
from inspector.storage import SqliteAddress

_PAUSE_SECONDS = 0.1
# A signal for a group reaches its members one after another.
_DELIVERY_SECONDS = 0.02


def record_program(words: Sequence[str], address: SqliteAddress, say: Callable[[str], None]) -> int:
    """Run a command and record it. Return its exit status, or die of the signal that killed it."""
    address.check_destination()
    if not (command := shutil.which(words[0])):
        reason = "it may not be run" if os.path.isfile(words[0]) else "there is no such program"
        raise _cannot_start(words[0], reason)
    spool = SpoolFolder()

    def store_while(wait: Callable[[], object]) -> None:
        with Recording(address, spool, say) as recording:
            wait()
        for line in recording.summary():
            say(line)

    def start(prepare: Callable[[], object] | None) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                [command, *words[1:]] if sys.platform == "win32" else words,
                env=spool.environment(words[0]),
                close_fds=False,
                preexec_fn=prepare,
            )
        except OSError as error:
            spool.remove()
            raise _cannot_start(words[0], error.strerror) from None

    if sys.platform == "win32":
        program = start(None)
        for number in (signal.SIGINT, signal.SIGBREAK):  # The console gives these to both.
            signal.signal(number, signal.SIG_IGN)
        store_while(program.wait)
        return program.returncode
    return _stand_in(start, store_while)


def _cannot_start(program: str, reason: str | None) -> Refusal:
    return Refusal(
        f"{program} cannot be started: {reason}.",
        "Give the whole command, as in: inspector record -- python app.py",
    )


if sys.platform != "win32":
    # Those that stop a job must stop this process too, for the shell to notice.
    _NOT_PASSED_ON = {
        *(signal.SIGKILL, signal.SIGSTOP, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU),
        *(signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL),
    }

    def _stand_in(
        start: Callable[[Callable[[], object]], "subprocess.Popen[bytes]"],
        store_while: Callable[[Callable[[], object]], None],
    ) -> int:
        awaited = signal.valid_signals() - _NOT_PASSED_ON
        signal.signal(signal.SIGCHLD, lambda *_: None)  # Without a handler, macOS drops it.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
        try:
            program = start(lambda: signal.pthread_sigmask(signal.SIG_SETMASK, before))
        except Refusal:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
            raise
        _let_go_of_descriptors()

        def store(requests: int, _: int) -> None:
            os.setsid()
            store_while(lambda: _wait_for_end(requests, program.pid))

        storer, witness = _Helper(store), _Helper(_tell_pending_signals)
        while program.poll() is None:
            number = signal.sigwait(awaited)
            # A terminal, or `kill` given a group, has reached the program as well as the witness.
            if number != signal.SIGCHLD and not (witness.ask(number) and _is_in_our_group(program)):
                program.send_signal(number)
        witness.finish()
        storer.finish()
        if program.returncode < 0:
            _die_of(-program.returncode)
        return program.returncode if program.returncode >= 0 else 128 - program.returncode

    class _Helper:
        """A forked process that runs `work` on two pipes: one from us, and one to us."""

        def __init__(self, work: Callable[[int, int], None]) -> None:
            requests, self._requests = os.pipe()
            self._answers, answers = os.pipe()
            self._pid = os.fork()
            if self._pid == 0:
                try:
                    os.close(self._requests)
                    os.close(self._answers)
                    work(requests, answers)
                except Exception:
                    sys.excepthook(*sys.exc_info())
                finally:
                    os._exit(0)
            os.close(requests)
            os.close(answers)

        def ask(self, number: int) -> bool:
            with suppress(OSError):
                os.write(self._requests, bytes([number]))
                return os.read(self._answers, 1) == b"\1"
            return False

        def finish(self) -> None:
            os.close(self._requests)
            os.waitpid(self._pid, 0)

    def _tell_pending_signals(requests: int, answers: int) -> None:
        """Answer, for each signal that is asked about, whether this process has had it too."""
        while asked := os.read(requests, 1):
            time.sleep(_DELIVERY_SECONDS)
            if is_pending := asked[0] in signal.sigpending():
                signal.sigwait([asked[0]])
            os.write(answers, bytes([is_pending]))

    def _is_in_our_group(program: "subprocess.Popen[bytes]") -> bool:
        with suppress(OSError):
            return os.getpgid(program.pid) == os.getpgrp()
        return False

    def _wait_for_end(requests: int, program: int) -> None:
        """Return once the waiting process has closed the pipe, or died, and the program is gone."""
        os.read(requests, 1)
        with suppress(OSError):
            while True:
                os.kill(program, 0)
                status = Path(f"/proc/{program}/stat")
                if status.exists() and status.read_bytes().rpartition(b") ")[2].startswith(b"Z"):
                    return
                time.sleep(_PAUSE_SECONDS)

    def _let_go_of_descriptors() -> None:
        """Keep only standard error, so that a pipe ends when the program closes it."""
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, 0)
        os.dup2(nothing, 1)
        for descriptor in map(int, os.listdir("/dev/fd") if os.path.isdir("/dev/fd") else ()):
            with suppress(OSError):
                if descriptor > 2 and os.get_inheritable(descriptor):
                    os.close(descriptor)

    def _die_of(number: int) -> None:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would replace the program's.
        if number != signal.SIGKILL:
            signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [number])
