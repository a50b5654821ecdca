"""A message on the wire: its length, and a pickle that can name only this package's types."""

import io
import json
import os
import pickle
import struct
from collections.abc import Iterator
from importlib import import_module
from typing import Any

GREETING = b"\x02"
"""The child's first byte. What comes before it is no message."""
CHUNK = 1 << 16

_LENGTH = struct.Struct(">Q")
_PACKAGE = __name__.rpartition(".")[0]
# Fixed, since the two sides may be different Pythons.
_PICKLE_VERSION = 5


class _Packer(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        """Anything of the user's, such as an enum for a node's name, goes as its JSON."""
        kind = item if isinstance(item, type) else type(item)
        if item is json.loads or kind.__module__.startswith(f"{_PACKAGE}."):
            return NotImplemented
        return json.loads, (json.dumps(item),)


class _Unpacker(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("json", "loads"):
            return json.loads
        # The two sides import this package under different names.
        ours = f"{_PACKAGE}.{module.rpartition('.')[2]}"
        found = getattr(import_module(ours), name)
        if not isinstance(found, type) or found.__module__ != ours:
            raise pickle.UnpicklingError(f"{module}.{name} is no message")
        return found


def write_message(descriptor: int, message: object) -> None:
    body = io.BytesIO()
    _Packer(body, _PICKLE_VERSION).dump(message)
    rest = memoryview(_LENGTH.pack(body.tell()) + body.getbuffer())
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def take_messages(received: bytearray) -> Iterator[Any]:
    """Remove the messages that have arrived whole."""
    while len(received) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
        if len(received) < end:
            return
        body = io.BytesIO(memoryview(received)[_LENGTH.size : end])
        del received[:end]
        yield _Unpacker(body).load()
