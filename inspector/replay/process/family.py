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
        """Have a process ended if we die, and return the function that ends it now.

        Windows ends a job's processes when its last handle is closed, as ours is if we die.
        """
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
    import resource

    _APART: dict[str, Any] = {"start_new_session": True}
    # A job may leave its parent, its session and its environment behind, but keeps its limits.
    # So on Linux the family is marked by a value of the limit on file locks, which is not enforced.
    _MARKED_LIMIT, _FIRST_MARK = 10, 1 << 40

    def _mark(leader: int) -> None:
        if sys.platform == "linux":
            with contextlib.suppress(OSError, ValueError):
                limits = _FIRST_MARK + leader, resource.RLIM_INFINITY
                resource.prlimit(leader, _MARKED_LIMIT, limits)

    def _has_mark(pid: int, leader: int) -> bool:
        if sys.platform == "linux":
            with contextlib.suppress(OSError):
                return resource.prlimit(pid, _MARKED_LIMIT)[0] == _FIRST_MARK + leader
        return False

    def _bind(pid: int) -> Callable[[], None]:
        """Have a process ended if we die, and return the function that ends it now.

        A shell waits on a pipe that closes if we die. The process may be too busy to notice.
        """
        _mark(pid)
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
        """Kill the leader's group, and those of its descendants, such as MCP servers and shells."""
        groups = {leader}
        _signal_group(leader, signal.SIGSTOP)  # So that it starts nothing while we look.
        try:
            import psutil

            family = [pid for pid in psutil.pids() if _has_mark(pid, leader)]
            with contextlib.suppress(psutil.Error):
                family += [each.pid for each in psutil.Process(leader).children(recursive=True)]
            for pid in family:
                with contextlib.suppress(OSError):
                    groups.add(os.getpgid(pid))
        finally:
            for group in groups:
                _signal_group(group, signal.SIGKILL)

    def _signal_group(group: int, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)

    if __name__ == "__main__":
        _kill_groups(int(sys.argv[1]))


class Family:
    """A process and its descendants. It takes the arguments of `Popen`."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self.process = self._start(command, **options)
        self._lock = threading.Lock()
        try:
            self._end: Callable[[], None] | None = _bind(self.process.pid)
        except BaseException:
            self.process.kill()
            raise

    def _start(self, command: Sequence[str], **options: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(command, **options, **_APART)

    def end(self) -> None:
        """End them all. Any thread may call this, any number of times."""
        with self._lock:
            if self._end:
                self._end()
                self._end = None
