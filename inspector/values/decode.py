"""Tagged bytes to values. Bad bytes give an `Unreadable`, never an exception."""

import json
import os
from typing import Any

import msgspec

from inspector.protocol.losses import LOST
from inspector.storage.database import MAX_BYTES, OVERSIZED, UNKNOWN
from inspector.values.model import (
    DAMAGE,
    MISSING,
    TOO_DEEP,
    Lost,
    Obj,
    Packed,
    Unknown,
    Unreadable,
    Value,
)
from inspector.values.objects import MESSAGE_TYPES, SNAPSHOT, array, construct
from inspector.values.secrets import conceal
from inspector.values.traces import EXPECTED

Bytes = bytes | msgspec.Raw

KEY_VARIABLE = "LANGGRAPH_AES_KEY"

UNSERIALIZED = Unreadable("LangGraph.js could not serialize it, and stored only a note of that")
_GAVE_UP = "[unable to serialize, circular reference is too complex to analyze]"

_TAGS = frozenset({"msgpack", "json", "pickle", "bytes", "bytearray", "null"})
_unpack = msgspec.msgpack.Decoder().decode
# A blob does not say which it was. The one that last worked comes first, and encrypts.
_aes_modes = ("EAX", "GCM")


def decode(tag: str, data: Bytes) -> Value:
    """Return the value of a blob that is not encrypted."""
    if len(data) > MAX_BYTES:
        return Unreadable(_above_the_limit(len(data)))
    if EXPECTED:
        EXPECTED.remember_those_in(bytes(data))
    try:
        if tag == "msgpack":
            return opened(_from_msgpack(data))
        if tag == "json":
            value = json.loads(bytes(data), object_hook=_from_json_object)
            return UNSERIALIZED if value == _GAVE_UP else value
        if tag == "pickle":
            from inspector.values.inert_pickle import read_pickle

            return read_pickle(bytes(data))
    except RecursionError:
        return TOO_DEEP
    except DAMAGE as error:
        return Unreadable(f"damaged {tag} ({error})")
    if tag in ("bytes", "bytearray"):
        return bytes(data)
    if tag.startswith(UNKNOWN):
        return Unknown(tag.removeprefix(UNKNOWN))
    return None if tag == "null" else Unreadable(_no_such_type(tag))


def _above_the_limit(size: int) -> str:
    return f"{size >> 20} MB, above the limit of {MAX_BYTES >> 20} MB"


def _no_such_type(tag: str) -> str:
    if tag.startswith(OVERSIZED) and (size := tag.removeprefix(OVERSIZED)).isdecimal():
        return _above_the_limit(int(size))
    return f"unknown type tag {tag!r}"


def tag_problem(tag: str) -> str | None:
    """Return why no blob with this tag can be read, if that is clear without its bytes."""
    if tag in _TAGS:
        return None
    if tag.startswith(UNKNOWN):
        return f"a value is unknown: {tag.removeprefix(UNKNOWN)}"
    inner, plus, cipher = tag.partition("+")
    if not plus:
        return _no_such_type(tag)
    if cipher != "aes":
        return f"encrypted with the unknown cipher {cipher!r}"
    return tag_problem(inner) if os.environ.get(KEY_VARIABLE) else f"encrypted: set {KEY_VARIABLE}"


def decrypt(tag: str, data: bytes) -> tuple[str, bytes] | Unreadable:
    """Return the tag and bytes inside a blob tagged `<tag>+<cipher>`."""
    if problem := tag_problem(tag):
        return Unreadable(problem)
    global _aes_modes
    for mode in (modes := _aes_modes):
        try:
            plain = _aes(mode, nonce=data[:16]).decrypt_and_verify(data[32:], data[16:32])
        except ImportError:
            return Unreadable("encrypted: install the inspector with its `encrypted` extra")
        except ValueError:
            continue
        _aes_modes = modes if mode == modes[0] else modes[::-1]
        return tag.partition("+")[0], plain
    return Unreadable(f"encrypted: {KEY_VARIABLE} is not its key, or it is damaged")


def aes_mode() -> str:
    """Return the AES mode of the blob that `decrypt` last opened."""
    return _aes_modes[0]


def encrypt(tag: str, data: bytes) -> tuple[str, bytes]:
    """Encrypt a blob as LangGraph's EncryptedSerializer does. The key must be set."""
    cipher = _aes(aes_mode())
    text, digest = cipher.encrypt_and_digest(data)
    return f"{tag}+aes", bytes(cipher.nonce) + digest + text


def _aes(mode: str, **nonce: Any) -> Any:
    from Crypto.Cipher import AES

    return AES.new(os.fsencode(os.environ[KEY_VARIABLE]), getattr(AES, f"MODE_{mode}"), **nonce)


def opened(value: Value) -> Value:
    """Return `value`, decoded one level if it is still packed."""
    if type(value) is not Packed:
        return value
    try:
        return _from_extension(value.code, value.data)
    except RecursionError:
        return TOO_DEEP
    except DAMAGE as error:
        return Unreadable(f"damaged object ({error})")


def _from_msgpack(data: Any) -> Value:
    try:
        return _unpack(data)
    except msgspec.DecodeError as error:
        if "key" not in str(error):
            raise
    # An object that is a map's key cannot stay packed.
    return msgspec.msgpack.decode(data, ext_hook=_from_extension)


def _from_extension(code: int, data: Any) -> Value:
    if code == LOST:
        return Lost(*map(str, _unpack(data)))
    if not 0 <= code <= 7:
        return Unreadable(f"unknown extension code {code}")
    body = _from_msgpack(data)
    if code == 7:
        return Obj(SNAPSHOT, {"value": body})
    if code == 6:
        return array(*body)
    module, name, payload = body[:3]
    is_message = code == 5 and name in MESSAGE_TYPES and type(payload) is dict and "id" in payload
    if is_message and payload.get("type") == MESSAGE_TYPES[name] and "content" in payload:
        return Obj(name, payload)  # The short way, for most of a database's objects.
    if not isinstance(name, str):
        raise TypeError("its class has no name")
    if code in (0, 3):
        return construct(module, name, [payload], {})
    if code == 1:
        return construct(module, name, [opened(arg) for arg in payload], {})
    if not isinstance(payload, dict):  # A pydantic RootModel.
        return Obj(name, {"root": payload})
    if module == "datetime":
        payload["tzinfo"] = opened(payload.get("tzinfo"))
    return construct(module, name, (), payload)


def _from_json_object(item: dict[str, Any]) -> Value:
    if "lc" not in item or item["lc"] not in (1, 2):
        return item
    kind, path = item.get("type"), item.get("id")
    if kind == "undefined":
        return MISSING
    if kind == "delta_snapshot":
        return Obj(SNAPSHOT, {"value": item.get("value")})
    if kind == "secret":
        return conceal(path)
    args, fields = item.get("args") or [], item.get("kwargs") or {}
    if kind == "constructor" and isinstance(path, list) and path and isinstance(fields, dict):
        fields = _without_undefined(fields)
        module = ".".join(map(str, path[:-1]))
        return construct(module, str(path[-1]), args if isinstance(args, list) else [args], fields)
    return item


def _without_undefined(value: Any) -> Any:
    """Return a value without its undefined keys.

    As LangChain.js loads an object. Kept, such keys would show as a change at the next turn.
    """
    if type(value) is dict:
        return {key: _without_undefined(item) for key, item in value.items() if item is not MISSING}
    return [_without_undefined(item) for item in value] if type(value) is list else value
