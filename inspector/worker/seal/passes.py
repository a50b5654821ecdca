"""The pass that lets the inspector's own, intended traffic through the seal."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Not a host or a socket: another request on the same connection must still be stopped.
_passing: ContextVar[bool] = ContextVar("passing_the_seal", default=False)


@contextmanager
def passing() -> Iterator[None]:
    """Let this thread or asyncio task act, as for a model's request or a read of the store."""
    token = _passing.set(True)
    try:
        yield
    finally:
        _passing.reset(token)


def has_pass() -> bool:
    """Return whether the running code is inside `passing`."""
    return _passing.get()
