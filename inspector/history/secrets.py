"""Finding the secrets that a thread holds, so that they are masked wherever it quotes them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from inspector.history.channels import ERROR, INTERRUPT, SENDS, START
from inspector.protocol.rows import Json, WriteRow
from inspector.values import Cell, Secret, opened, to_json
from inspector.values.decode import decode
from inspector.values.secrets import (
    SECRET_CLASS,
    WITHHELD,
    mask_config,
    masked_error,
    may_hold_a_secret,
    may_name_a_secret,
    remember_in_state,
    remember_setting,
    split_secrets,
)

if TYPE_CHECKING:
    from inspector.history.record import Record

BOOKKEEPING = {"source", "step", "parents", "writes", "counters_since_delta_snapshot", "thread_id"}
"""The keys of a checkpoint's metadata that are no setting of the user's."""

_ONLY_BOOKKEEPING_BYTES = 50
# A secret has a channel to itself, or shares one with other settings. A conversation is larger.
_SMALL_BYTES = 4096
_LISTS = {*range(0x90, 0xA0), 0xDC, 0xDD, ord("[")}
_settings = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def remember_settings(metadata: bytes) -> None:
    """Remember the secrets among the config values that LangGraph copied to a checkpoint."""
    if len(metadata) > _ONLY_BOOKKEEPING_BYTES:
        try:
            for name, stored in _settings(metadata).items():
                if name not in BOOKKEEPING:
                    remember_setting(name, bytes(stored))
        except (ValueError, RecursionError):  # Python writes NaN, which strict JSON lacks.
            if isinstance(whole := decode("json", metadata), dict):
                mask_config({name: whole[name] for name in whole.keys() - BOOKKEEPING})


def remember_state(record: "Record", *, nested: bool = False, large: bool = False) -> None:
    """Remember the secrets that a checkpoint's small channels hold, by their type or their name.

    With `nested`, the names inside each value count too, and with `large`, every channel.
    """
    for name, stored in record.held.items():
        is_cell = type(stored) is Cell
        if not large and (stored.size if is_cell else len(stored)) >= _SMALL_BYTES:
            continue
        by_name = nested or name in (START, SENDS) or may_name_a_secret(name)
        if by_name and (payload := stored.payload if is_cell else ("", stored)):
            by_name = _may_have_a_secret_field(name, bytes(payload[1]))
        if by_name or is_cell or SECRET_CLASS.search(stored):
            remember_cell(record.cell(name), name, by_name=by_name)


def remember_write(row: WriteRow) -> None:
    """Remember the secrets in a small write. Later steps may quote one that no state holds."""
    if len(row.value) < _SMALL_BYTES and _may_have_a_secret_field(row.channel, bytes(row.value)):
        remember_cell(Cell(row.type, row.value), row.channel, by_name=True)


def _may_have_a_secret_field(name: str, data: bytes) -> bool:
    is_conversation = b"content" in data and data[0] in _LISTS
    return not is_conversation and may_hold_a_secret(name, data)


def remember_cell(cell: Cell, name: str, *, by_name: bool) -> None:
    """Remember the secrets in one value by their type, and with `by_name` by their name too."""
    if (payload := cell.payload) and SECRET_CLASS.search(payload[1]):
        with suppress(RecursionError):
            to_json(cell.value)  # Decoding one is what remembers it.
    if by_name and cell.size < _SMALL_BYTES:
        remember_in_state(cell.value, name, opened)


def remember_errors(writes: Iterable[WriteRow]) -> None:
    """Remember each key that shows by its shape in an error, or by its name in a question."""
    for row in writes:
        if row.channel == ERROR:
            masked_error(str(Cell(row.type, row.value).value))
        elif row.channel == INTERRUPT and may_hold_a_secret("", bytes(row.value)):
            remember_cell(Cell(row.type, row.value), "", by_name=True)


def storable_run(run: Json) -> Json:
    """Return what a run was given without its secrets, whose paths are added to `withheld`."""
    kept, withheld = split_secrets({key: run[key] for key in ("context", "config") if key in run})
    rest: dict[str, Any] = {key: run[key] for key in run if key not in ("context", "config")}
    return kept | rest | ({"withheld": [*run.get("withheld", ()), *withheld]} if withheld else {})


def withheld_channels(record: "Record", writes: Iterable[WriteRow]) -> dict[str, str]:
    """Return the channels in which an export has replaced a secret, each with that reason."""
    cells = [(name, record.cell(name)) for name in record.held]
    cells += [(w.channel, Cell(*w.blob)) for w in writes if w.channel not in (ERROR, INTERRUPT)]
    reason = "a secret in it was left out of this copy"
    return {name: reason for name, cell in cells if _holds_withheld(cell)}


def _holds_withheld(cell: Cell) -> bool:
    if payload := cell.payload:
        return WITHHELD.encode() in bytes(payload[1])
    waiting = [cell.value]  # Of a pickled checkpoint, a channel has no bytes of its own.
    for item in waiting:  # Grows as it goes.
        if isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item
        elif WITHHELD in str(item.hidden if isinstance(item, Secret) else item):
            return True
    return False
