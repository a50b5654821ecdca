"""The protocol as a JSON Schema, for workers in other languages.

`python -m inspector.protocol.schema` writes `schema.json` anew, and the Node worker's types.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any

from .abilities import OF_NODE_WORKER
from .calls import ENDPOINTS
from .codec import ANY_MESSAGE, RecordCodec, result_codec
from .handshake import PROTOCOL_VERSION
from .questions import Question
from .requests import Request
from .rows import Json

SCHEMA_FILE = Path(__file__).with_name("schema.json")
TYPES_FILE = Path(__file__).parents[1] / "worker_node" / "protocol.d.ts"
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
        f'"node_takes": {json.dumps(sorted(OF_NODE_WORKER))},\n'
        f'"endpoints": {json.dumps(ENDPOINTS)},\n'
        '"$defs": {\n\n' + ",\n\n".join(lines) + "\n\n}}\n"
    )


def _definition(record: RecordCodec) -> Json:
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


def types_text() -> str:
    """Return the schema as TypeScript, so that `tsc` checks the Node worker against it."""
    definitions = json.loads(schema_text())["$defs"]
    del definitions["bytes"]
    parts = ["// Made by `python -m inspector.protocol.schema`."]
    parts += [f"export type {name} = {_typescript(each)};" for name, each in definitions.items()]
    for base in (Request, Question):
        names = sorted(kind.__name__ for kind in base.__subclasses__())
        pairs = (f"  {n}: [{n}, {_typescript(definitions[n]['returns'])}];\n" for n in names)
        parts.append(f"export type {base.__name__}s = {{\n{''.join(pairs)}}};")
    return "\n\n".join(parts) + "\n"


def _typescript(schema: Json) -> str:
    match schema:
        case {"$ref": reference, "properties": {"type": {"const": name}}}:
            return f'({name} & {{ type: "{name}" }})'
        case {"$ref": reference}:
            return str(reference).rpartition("/")[2].replace("bytes", "Uint8Array")
        case {"oneOf": choices} | {"anyOf": choices}:
            return " | ".join(map(_typescript, choices))
        case {"enum": choices}:
            return " | ".join(map(json.dumps, choices))
        case {"prefixItems": items}:
            return f"[{', '.join(map(_typescript, items))}]"
        case {"items": item}:
            return f"Array<{_typescript(item)}>"
        case {"additionalProperties": item}:
            return f"Record<string, {_typescript(item)}>"
        case {"properties": fields, "required": required}:
            named = (f"{n}{'?' * (n not in required)}: {_typescript(f)}" for n, f in fields.items())
            return f"{{ {'; '.join(named)} }}"
    return str(schema.get("type", "any")).replace("integer", "number")


if __name__ == "__main__":
    SCHEMA_FILE.write_text(schema_text(), encoding="utf-8", newline="\n")
    TYPES_FILE.write_text(types_text(), encoding="utf-8", newline="\n")
