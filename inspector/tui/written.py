"""Values as the user writes them in a dialog."""

import json
from typing import Any

from inspector.errors import Refusal


def read_json(text: str) -> Any:
    from inspector.values.typed import strict_json

    try:
        return strict_json(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"That is not JSON ({error}).", "Put text in double quotes.") from None


def pretty(value: Any) -> str:
    short = json.dumps(value, ensure_ascii=False)
    return short if len(short) <= 60 else json.dumps(value, ensure_ascii=False, indent=2)


def read_written(written: str, started_as: str) -> Any:
    """A slip in a list or a map must not turn the whole of it into text."""
    try:
        return read_json(written)
    except Refusal:
        if started_as.startswith(("{", "[")) or written.startswith(("{", "[")):
            raise
        return written
