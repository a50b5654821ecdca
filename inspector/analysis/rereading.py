"""Reading one channel at many checkpoints."""

from inspector.history import Checkpoint, History
from inspector.history.record import version_number
from inspector.values import MISSING, Cell, Unknown, Value
from inspector.values.decode import decode

# msgpack's markers of an array, whose length follows in two bytes or in four.
_ARRAY_16, _ARRAY_32 = 0xDC, 0xDD
_HEADER_SIZES = {_ARRAY_16: 3, _ARRAY_32: 5}


def channel_at(history: History, checkpoint: Checkpoint | None, name: str) -> Cell | None:
    """As `History.cell`, but a value that cannot be rebuilt differs once it has been written."""
    cell = history.cell(checkpoint, name) if checkpoint else None
    if checkpoint and cell and not cell.size and isinstance(cell.value, Unknown):
        version = version_number(history.record(checkpoint).versions.get(name))
        return Cell.of(Unknown(f"{cell.value.reason} (version {version})"))
    return cell


class Rereader:
    """Decodes only the items that the last list lacked. Its lists share the other items."""

    def __init__(self) -> None:
        self._body = b""
        self._items: list[Value] = []

    def value(self, cell: Cell | None) -> Value:
        if cell is None:
            return MISSING
        payload = cell.payload
        data = memoryview(payload[1] if payload and payload[0] == "msgpack" else b"")
        if not data or not (start := _HEADER_SIZES.get(data[0])):
            return cell.value
        count, body = int.from_bytes(data[1:start]), data[start:].tobytes()
        known = len(self._items)
        if 0 < count <= known and self._body.startswith(body):
            items = self._items[:count]
        elif count > known > 0 and body.startswith(self._body):
            header = bytes([_ARRAY_32]) + (count - known).to_bytes(4)
            added = decode("msgpack", header + body[len(self._body) :])
            items = self._items + added if type(added) is list else cell.value
        else:
            items = cell.value
        if type(items) is list:
            self._body, self._items = body, items
        return items
