"""Finding the secrets that a thread holds, so that they are masked wherever it quotes them."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

import msgspec

from inspector.values import Cell, to_json
from inspector.values.decode import decode
from inspector.values.secrets import mask_config

if TYPE_CHECKING:
    from inspector.history.record import Record

_ONLY_BOOKKEEPING_BYTES = 50
_BOOKKEEPING = {"source", "step", "parents", "writes", "counters_since_delta_snapshot", "thread_id"}
_SECRET_CLASS = re.compile(rb"Secret(?:Str|Bytes|\[)|_secret_value")
# A secret has a channel to itself, or shares one with other settings. A conversation is larger.
_SMALL_BYTES = 4096
_settings = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def remember_settings(metadata: bytes) -> None:
    """Remember the secrets among the config values that LangGraph copied to a checkpoint."""
    if len(metadata) > _ONLY_BOOKKEEPING_BYTES:
        try:
            for name, stored in _settings(metadata).items():
                if name not in _BOOKKEEPING:
                    _remember_setting(name, bytes(stored))
        except (ValueError, RecursionError):  # Python writes NaN, which strict JSON lacks.
            if isinstance(whole := decode("json", metadata), dict):
                mask_config({name: whole[name] for name in whole.keys() - _BOOKKEEPING})


@lru_cache(maxsize=256)
def _remember_setting(name: str, stored: bytes) -> None:
    mask_config(decode("json", stored), name)


def remember_state(record: "Record", *, thoroughly: bool = False) -> None:
    """Remember each `SecretStr` in a checkpoint's small channels, or `thoroughly` in all."""
    for name, stored in record.held.items():
        is_cell = type(stored) is Cell
        wanted = thoroughly or (stored.size if is_cell else len(stored)) < _SMALL_BYTES
        if wanted and (is_cell or _SECRET_CLASS.search(stored)):
            remember_cell(record.cell(name))


def remember_cell(cell: Cell) -> None:
    """Remember each `SecretStr` in a stored value. Decoding one is what remembers it."""
    if (payload := cell.payload) and _SECRET_CLASS.search(payload[1]):
        with suppress(RecursionError):
            to_json(cell.value)
