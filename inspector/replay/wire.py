"""Messages to and from the child, framed as inspector/worker/link.py describes."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

Json = dict[str, Any]
_SLICE = "\0slice"


def encode(message: Json) -> bytes:
    attached = bytearray()

    def attach(value: object) -> Json:
        if not isinstance(value, bytes):
            raise TypeError(f"A {type(value).__name__} is no JSON value.")
        attached.extend(value)
        return {_SLICE: [len(attached) - len(value), len(attached)]}

    line = json.dumps(message, default=attach).encode()
    return b"%d %b\n" % (len(attached), line) + attached


def take_messages(received: bytearray) -> Iterator[Json]:
    """Remove the messages that have arrived whole."""
    while (newline := received.find(b"\n")) >= 0:
        size, _, line = received[:newline].partition(b" ")
        end = newline + 1 + int(size)
        if len(received) < end:
            return
        attached = bytes(memoryview(received)[newline + 1 : end])
        del received[:end]
        yield json.loads(line, object_hook=partial(_detach, attached))


def _detach(attached: bytes, item: Json) -> Any:
    return attached[slice(*item[_SLICE])] if _SLICE in item else item
