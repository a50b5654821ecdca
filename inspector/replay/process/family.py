"""A process and all that it starts. They end together, and with us, however we end.

Run by path with a process id, this file ends that family. So it imports nothing of ours.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    _CREATE_SUSPENDED = 0x4
    _KILL_ON_JOB_CLOSE = 0x2000
    _EXTENDED_LIMITS = 9
    # With no console in common, ctrl+C reaches only us.
    _APART: dict[str, Any] = {"creationflags": _CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW}

    class _BasicLimits(ctypes.Structure):
        _fields_ = [
            ("times", ctypes.c_int64 * 2),
            ("flags", wintypes.DWORD),
            ("others", ctypes.c_size_t * 4),
            ("classes", wintypes.DWORD * 2),
        ]

    class _Limits(ctypes.Structure):
        _fields_ = [
            ("basic", _BasicLimits),
            ("counters", ctypes.c_uint64 * 6),
            ("memory", ctypes.c_size_t * 4),
        ]

    def _bind(pid: int) -> Callable[[], None]:
        """Windows ends a job's processes when its last handle is closed, as ours is if we die."""
        import _winapi

        import psutil

        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.CreateJobObjectW.restype = wintypes.HANDLE
        job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
        limits = _Limits(_BasicLimits(flags=_KILL_ON_JOB_CLOSE))
        process = _winapi.OpenProcess(_winapi.PROCESS_ALL_ACCESS, False, pid)
        try:
            if not (
                kernel.SetInformationJobObject(
                    job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits)
                )
                and kernel.AssignProcessToJobObject(job, wintypes.HANDLE(process))
            ):
                raise ctypes.WinError(ctypes.get_last_error())
        finally:
            _winapi.CloseHandle(process)
        psutil.Process(pid).resume()  # Only now may it start others.
        return lambda: kernel.CloseHandle(job)

else:
    _APART: dict[str, Any] = {"start_new_session": True}

    def _bind(pid: int) -> Callable[[], None]:
        """A shell waits on a pipe that closes if we die. The process may be too busy to notice."""
        ending = [sys.executable, "-P", __file__, str(pid)]
        guard = subprocess.Popen(
            ["/bin/sh", "-c", 'read _; exec "$@"', "inspector-guard", *ending],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

        def end() -> None:
            _kill_groups(pid)
            guard.kill()
            guard.communicate()

        return end

    def _kill_groups(leader: int) -> None:
        """Its own, and those that its descendants lead, as MCP servers and shell tools do."""
        groups = {leader}
        _signal_group(leader, signal.SIGSTOP)  # So that it starts nothing while we look.
        try:
            import psutil

            with contextlib.suppress(psutil.Error):
                for descendant in psutil.Process(leader).children(recursive=True):
                    with contextlib.suppress(OSError):
                        groups.add(os.getpgid(descendant.pid))
        finally:
            for group in groups:
                _signal_group(group, signal.SIGKILL)

    def _signal_group(group: int, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)

    if __name__ == "__main__":
        _kill_groups(int(sys.argv[1]))


class Family:
    """Takes the arguments of `Popen`."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self.process = subprocess.Popen(command, **options, **_APART)
        self._lock = threading.Lock()
        try:
            self._end: Callable[[], None] | None = _bind(self.process.pid)
        except BaseException:
            self.process.kill()
            raise

    def end(self) -> None:
        """From any thread, and as often as you like."""
        with self._lock:
            if self._end:
                self._end()
                self._end = None
