"""The protocol as a JSON Schema, for workers in other languages.

`python -m inspector.protocol.schema` writes `schema.json` anew.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from .codec import ANY_MESSAGE, Record, result_codec
from .handshake import PROTOCOL_VERSION
from .rows import Json

SCHEMA_FILE = Path(__file__).with_name("schema.json")
_BYTES = {
    "description": "Where the bytes start and end, among the blobs that follow the header.",
    "type": "array",
    "prefixItems": [{"type": "integer"}, {"type": "integer"}],
}


def schema_text() -> str:
    """Return the schema with one class on each line, so that a change to one is a small diff."""
    definitions = {name: _definition(record) for name, record in ANY_MESSAGE.records.items()}
    lines = (f'"{n}": {json.dumps(d)}' for n, d in {"bytes": _BYTES, **definitions}.items())
    return (
        '{"$schema": "https://json-schema.org/draft/2020-12/schema",\n'
        f'"version": {PROTOCOL_VERSION},\n'
        '"$defs": {\n\n' + ",\n\n".join(lines) + "\n\n}}\n"
    )


def _definition(record: Record) -> Json:
    kind, optional = record.python, _fields_with_defaults(record.python)
    definition: Json = {
        "type": "object",
        "properties": {name: codec.schema() for name, codec in record.fields.items()},
        "required": [name for name in record.fields if name not in optional],
    }
    if not issubclass(kind, tuple) and "__orig_bases__" in vars(kind):
        definition["returns"] = result_codec(kind.__name__).schema()
    return definition


def _fields_with_defaults(kind: Any) -> set[str]:
    if not dataclasses.is_dataclass(kind):
        return set(getattr(kind, "_field_defaults", ()))
    unset = (dataclasses.MISSING, dataclasses.MISSING)
    return {f.name for f in dataclasses.fields(kind) if (f.default, f.default_factory) != unset}


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text(), encoding="utf-8", newline="\n")
