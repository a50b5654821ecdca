"""Which values are masked, until the user asks to see them."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from inspector.values.model import MAX_DEPTH, Obj, Secret, Value

_SECRET_NAME = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authorization|cookie|bearer"
    r"|(api|access|private|signing|encryption|license)[-_ ]?key|token(?!s|iz)"
    r"|(^|[-_. ])(key|auth|jwt|pwd|dsn)$",
    re.IGNORECASE,
)
_SECRET_TEXT = re.compile(
    r"\b(sk[-_][\w-]{16}|Bearer \S|gh[pousr]_\w{20}|github_pat_|xox[a-z]-|AKIA[A-Z0-9]{16}"
    r"|AIza[\w-]{30}|(lsv2|hf|gsk)_\w{20}|eyJ[\w-]{8,200}\.eyJ|(?i:password|api_?key|token)=\S)"
    r"|://[^/@\s:]{0,200}:[^@\s]{1,200}@|PRIVATE KEY-----"
)

_revealed = False
_this_thread = threading.local()


def reveal(on: bool = True) -> None:
    """Decide, for this process and before anything is decoded, whether secrets are shown."""
    global _revealed
    _revealed = on


@contextmanager
def always_masked() -> Iterator[None]:
    """For decoding what is to be stored: `reveal` is only for the user's eyes."""
    _this_thread.masks = True
    try:
        yield
    finally:
        _this_thread.masks = False


def conceal(value: Value) -> Value:
    return value if _revealed and not getattr(_this_thread, "masks", False) else Secret(value)


def mask_config(value: Value, suspect: bool = False, depth: int = 0) -> Value:
    """Config values, with each text that looks like a secret by its name or its shape concealed."""
    if isinstance(value, str):
        return conceal(value) if value and (suspect or _SECRET_TEXT.search(value)) else value
    if depth < MAX_DEPTH and isinstance(value, dict):
        masked = {
            name: mask_config(item, suspect or bool(_SECRET_NAME.search(str(name))), depth + 1)
            for name, item in value.items()
        }
        return Obj(value.type, masked) if isinstance(value, Obj) else masked
    if depth < MAX_DEPTH and isinstance(value, list):
        return [mask_config(item, suspect, depth + 1) for item in value]
    return value


def without_secrets(config: dict[str, Any]) -> dict[str, Any]:
    """For storing: JSON data less each key whose value has anything that would be masked."""
    with always_masked():
        masked = mask_config(config)

    def kept(given: dict[str, Any], shown: dict[str, Any]) -> dict[str, Any]:
        return {
            key: kept(value, shown[key]) if isinstance(value, dict) else value
            for key, value in given.items()
            if isinstance(value, dict) or shown[key] == value
        }

    return kept(config, masked)
