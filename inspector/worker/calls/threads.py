"""Knowing which task a thread works for, though a new thread starts with an empty context.

Only the variables named here are handed on, and only for us to read. To copy the whole context
would change what the user's program does.
"""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, ref

T = TypeVar("T")
_Values = dict[ContextVar[Any], Any]

_variables: list[ContextVar[Any]] = []
_handed: "WeakKeyDictionary[threading.Thread, _Values]" = WeakKeyDictionary()
_submitted: ContextVar[tuple[object, int]] = ContextVar("submitted", default=(None, 0))
"""The pool that this context last gave a job, and that job's number."""


def inherited(variable: ContextVar[T | None]) -> Callable[[], T | None]:
    """Return a reader of the variable, which falls back on its value where the work came from."""
    _variables.append(variable)
    return functools.partial(_read, variable)


def _read(variable: ContextVar[T | None]) -> T | None:
    value = variable.get(None)
    return _handed.get(threading.current_thread(), {}).get(variable) if value is None else value


def pool_job(variable: ContextVar[T]) -> tuple[int, T | None] | None:
    """Return the number of this thread's job among its sender's, and the variable's value there."""
    handed = _handed.get(threading.current_thread(), {})
    return (handed[_submitted], handed.get(variable)) if _submitted in handed else None


def _values() -> _Values:
    return {variable: _read(variable) for variable in _variables}


def watch_threads() -> Callable[[], None]:
    """Hand the variables on to each new thread, and each job of a pool. Returns the undoing."""
    real_start = threading.Thread.start
    real_submit: Any = ThreadPoolExecutor.submit

    @functools.wraps(real_start)
    def start(thread: threading.Thread) -> None:
        _handed[thread] = _values()
        real_start(thread)

    @functools.wraps(real_submit)
    def submit(pool: Any, job: Any, /, *args: Any, **kwargs: Any) -> Any:
        last, number = _submitted.get()
        number = number + 1 if last == ref(pool) else 0
        _submitted.set((ref(pool), number))
        values = {**_values(), _submitted: number}

        def handed_job() -> Any:
            _handed[threading.current_thread()] = values
            try:
                return job(*args, **kwargs)
            finally:
                _handed.pop(threading.current_thread(), None)

        return real_submit(pool, handed_job)

    def use(starting: Any, submitting: Any) -> None:
        setattr(threading.Thread, "start", starting)  # noqa: B010
        setattr(ThreadPoolExecutor, "submit", submitting)  # noqa: B010

    use(start, submit)
    return lambda: use(real_start, real_submit)
