"""A message on the wire: two lengths, a JSON header, and then its blobs as raw bytes.

The lengths are those of the header and of all the blobs together, in eight bytes each, big-endian.
"""

import json
import os
import struct
from collections.abc import Iterator
from typing import Any

from .codec import ANY_MESSAGE

GREETING = b"\x02"
"""The worker's first byte. What comes before it is no message."""
CHUNK = 1 << 16

_LENGTHS = struct.Struct(">QQ")
_to_json = json.JSONEncoder(separators=(",", ":")).encode


class BadMessage(ValueError):
    """What arrived is no message of this protocol."""


def encode_message(message: object) -> bytes:
    blobs = bytearray()
    header = _to_json(ANY_MESSAGE.write(message, blobs)).encode()
    return b"".join((_LENGTHS.pack(len(header), len(blobs)), header, blobs))


def write_message(descriptor: int, message: object) -> None:
    rest = memoryview(encode_message(message))
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def take_messages(received: bytearray) -> Iterator[Any]:
    """Remove the messages that have arrived whole, and yield each."""
    while len(received) >= _LENGTHS.size:
        header_size, blobs_size = _LENGTHS.unpack_from(received)
        blobs_start = _LENGTHS.size + header_size
        if len(received) < (end := blobs_start + blobs_size):
            return
        header, blobs = received[_LENGTHS.size : blobs_start], received[blobs_start:end]
        del received[:end]
        try:
            message = ANY_MESSAGE.read(json.loads(header), memoryview(blobs))
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise BadMessage(f"{error!r} in the message {bytes(header[:60])!r}") from error
        yield message
