"""Calling a `repr` that may raise, take long or never return."""

import contextlib
import ctypes
import queue
import sys
import threading
import time
from collections import defaultdict

LONGEST = 500
_PATIENCE_SECONDS = 0.5
_SLOW_SECONDS = 0.02
_SLOW = "<its repr is too slow to show>"


def error_text(error: BaseException) -> str:
    try:
        message = str(error)[:LONGEST]
    except Exception:
        message = ""
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def plain_repr(value: object) -> str:
    try:
        text = str.__str__(repr(value))
    except BaseException as error:
        return f"<its repr raised {error_text(error)}>"
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}…"


class Reprs:
    """Calls the `repr` of the user's objects, and gives up on a slow one.

    They run on a thread of their own, which can be given up, as at a lock that the node holds.

    A class that has used up our patience is not asked again.
    """

    def __init__(self) -> None:
        self._lost: dict[type, float] = defaultdict(float)
        self._helper: _Helper | None = None

    def of(self, value: object) -> str:
        kind = type(value)
        if self._lost[kind] >= _PATIENCE_SECONDS:
            return _SLOW
        helper = self._helper = self._helper or _Helper()
        helper.values.put([value])
        try:
            text, took = helper.texts.get(timeout=_PATIENCE_SECONDS)
        except queue.Empty:
            self._lost[kind] = _PATIENCE_SECONDS
            ident = ctypes.c_ulong(helper.ident or 0)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(SystemExit))
            self.close()
            return _SLOW
        if took > _SLOW_SECONDS:
            self._lost[kind] += took
        return text

    def close(self) -> None:
        if self._helper:
            self._helper.values.put([])
            self._helper = None


class _Helper(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="inspector-repr", daemon=True)
        self.values: queue.SimpleQueue[list[object]] = queue.SimpleQueue()
        self.texts: queue.SimpleQueue[tuple[str, float]] = queue.SimpleQueue()
        self.start()

    def run(self) -> None:
        sys.settrace(None)
        with contextlib.suppress(SystemExit):
            while wanted := self.values.get():
                began = time.monotonic()
                self.texts.put((plain_repr(wanted.pop()), time.monotonic() - began))
