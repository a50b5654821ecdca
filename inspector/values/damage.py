"""Whether a stored value can be read throughout, and why not."""

import msgspec

from inspector.values.cell import Cell
from inspector.values.decode import Bytes, opened
from inspector.values.model import Lost, Unreadable, Value

_EXTENSION_CODES = range(8)


def _check_object(code: int, data: memoryview) -> None:
    if code not in _EXTENSION_CODES:
        raise ValueError
    _parse_throughout(data)


_parse_throughout = msgspec.msgpack.Decoder(ext_hook=_check_object).decode


def parses(data: Bytes) -> bool:
    """Whether msgpack parses throughout.

    It is several times quicker than making the objects, and nearly as sure.
    """
    try:
        _parse_throughout(data)
    except (ValueError, TypeError, RecursionError):
        return False
    return True


def damage_in(cell: Cell) -> str | None:
    if (payload := cell.payload) and payload[0] == "msgpack" and parses(payload[1]):
        return None
    return first_reason(cell.value)


def first_reason(value: Value) -> str | None:
    """Return why a part of a value cannot be read, if one cannot.

    What was never kept is no damage.
    """
    waiting = [value]
    seen = set()  # A pickle can contain itself.
    for item in waiting:  # Grows as it goes.
        if isinstance(item := opened(item), Unreadable) and not isinstance(item, Lost):
            return item.reason
        if isinstance(item, dict | list) and id(item) not in seen:
            seen.add(id(item))
            waiting.append(item)  # Keeps its id from being used again.
            waiting.extend(item.values() if isinstance(item, dict) else item)
    return None
