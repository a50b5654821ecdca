"""The pass that lets the inspector's own, intended traffic through the seal."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass
class _Pass:
    """Leave for the running code to get past the seal.

    It expires, since an asyncio task that is started under it keeps a copy of the context.
    """

    valid: bool = True


# Not a host or a socket: another request on the same connection must still be stopped.
_held: ContextVar[tuple[_Pass, ...]] = ContextVar("passes", default=())


@contextmanager
def passing() -> Iterator[None]:
    """Let this thread or asyncio task act, as for a model's request or a read of the store."""
    own = _Pass()
    token = _held.set((*_held.get(), own))
    try:
        yield
    finally:
        own.valid = False
        _held.reset(token)


def has_pass() -> bool:
    """Return whether the running code is inside `passing`."""
    return any(each.valid for each in _held.get())
