"""Stored bytes with secrets taken out, in a form that LangGraph still reads."""

import json
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

from msgspec import Raw, msgpack

from inspector.errors import Refusal
from inspector.values.decode import decode
from inspector.values.model import DAMAGE, Secret, Value
from inspector.values.redaction import Redactor
from inspector.values.secrets import SECRET_CLASS, WITHHELD, always_masked, is_revealed, masked

_STRINGS = {*range(0xA0, 0xC0), 0xD9, 0xDA, 0xDB}
_BYTES = {0xC4, 0xC5, 0xC6}
_ARRAYS = {*range(0x90, 0xA0), 0xDC, 0xDD}
_MAPS = {*range(0x80, 0x90), 0xDE, 0xDF}
_EXTENSIONS = {0xC7, 0xC8, 0xC9, *range(0xD4, 0xD9)}
_NUMPY, _SNAPSHOT = 6, 7
# What holds LangGraph's and LangChain's own objects together is no one's data.
_STRUCTURE = {"id", "type", "tool_call_id", "node"}
_items = msgpack.Decoder(list[Raw]).decode


class Masker:
    """Masks each remembered secret, and redacts each match of `redact`. The rest stays as it is."""

    def __init__(
        self,
        redact: Redactor | None = None,
        *,
        keeps_names: bool = False,
        only: Collection[str] | None = None,
    ) -> None:
        """With `keeps_names`, a key that is a lower-case identifier is never redacted.

        With `only`, just those texts are masked, and a `SecretStr` stays as it is.
        """
        self._only = None if only is None else sorted(only, key=len, reverse=True)
        self._masks_typed = only is None and not is_revealed()
        self.redact, self._keeps_names = redact or Redactor(), keeps_names
        self.has_withheld = False
        # Each checkpoint holds the messages of the one before.
        self._extension = lru_cache(maxsize=4096)(self._masked_extension)

    def value(self, tag: str, data: bytes) -> bytes:
        """Return the bytes of one value, which is not encrypted."""
        return self._blob(tag, data, is_checkpoint=False)

    def checkpoint(self, tag: str, data: bytes) -> bytes:
        """Return the bytes of a whole checkpoint, whose ids, versions and names stay."""
        return self._blob(tag, data, is_checkpoint=True)

    def _blob(self, tag: str, data: bytes, *, is_checkpoint: bool) -> bytes:
        if not self._may_change(data):
            return data
        try:
            if tag == "msgpack":
                return self._msgpack_checkpoint(data) if is_checkpoint else self._msgpack(data)
            if tag == "json":
                value = json.loads(data)
                changed = self._json_checkpoint(value) if is_checkpoint else self.json(value)
                return data if changed == value else _dumped(changed)
            if tag == "pickle":
                return self._pickle(data)
        except RecursionError:
            raise Refusal("A value is nested too deeply to take secrets out of it.") from None
        except DAMAGE:
            pass  # It can be read no less for what follows.
        return self._raw(data)

    def _may_change(self, data: bytes) -> bool:
        if self.redact or (self._masks_typed and SECRET_CLASS.search(data)):
            return True
        return self._raw(data) != data

    def _text(self, text: str) -> str:
        changed = masked(text, WITHHELD) if self._only is None else text
        for secret in self._only or ():
            changed = changed.replace(secret, WITHHELD)
        self.has_withheld |= changed != text
        return self.redact(changed) if self.redact else changed

    def _key(self, key: str) -> str:
        return (
            key if self._keeps_names and key.isidentifier() and key.islower() else self._text(key)
        )

    def _withheld(self, *, as_bytes: bool = False) -> Any:
        self.has_withheld = True
        return WITHHELD.encode() if as_bytes else WITHHELD

    @staticmethod
    def is_wiring(channel: object) -> bool:
        """Return whether a channel only says which node is next."""
        return isinstance(channel, str) and channel.startswith(("branch:", "join:", "start:"))

    def _raw(self, data: bytes) -> bytes:
        text = data.decode(errors="surrogateescape")
        changed = self._text(text)
        return data if changed is text else changed.encode(errors="surrogateescape")

    def _msgpack_checkpoint(self, data: bytes) -> bytes:
        def channels(stored: bytes) -> bytes:
            return self._map(stored, lambda name: not self.is_wiring(name), keys=False)

        head, items = _opened(data)
        for at in range(0, len(items), 2):
            if (key := msgpack.decode(items[at])) == "channel_values":
                items[at + 1] = channels(items[at + 1])
            elif key == "pending_sends":
                items[at + 1] = self._msgpack(items[at + 1])
        return head + b"".join(items)

    def _msgpack(self, data: bytes) -> bytes:
        kind = data[0]
        if kind in _STRINGS:
            return msgpack.encode(self._text(msgpack.decode(data)))
        if kind in _BYTES:
            return msgpack.encode(self._raw(msgpack.decode(data)))
        if kind in _EXTENSIONS:
            return self._extension(data)
        if kind in _ARRAYS and self._may_change(data):
            head, items = _opened(data)
            return head + b"".join(map(self._msgpack, items))
        if kind in _MAPS and self._may_change(data):
            is_call = b"\xa4type\xa9tool_call" in _own_pairs(data)
            return self._map(data, lambda key: not (is_call and key in _STRUCTURE), keys=True)
        return data

    def _map(self, data: bytes, is_data: Callable[[object], bool], *, keys: bool) -> bytes:
        head, items = _opened(data)
        for at in range(0, len(items), 2):
            key = msgpack.decode(items[at]) if items[at][0] in _STRINGS else None
            if is_data(key):
                items[at + 1] = self._msgpack(items[at + 1])
            if keys and key:
                items[at] = msgpack.encode(self._key(key))
        return head + b"".join(items)

    def _masked_extension(self, data: bytes) -> bytes:
        extension = msgpack.decode(data)
        code, body = extension.code, bytes(extension.data)
        if code == _NUMPY or code > _SNAPSHOT or not self._may_change(body):
            return data
        if code == _SNAPSHOT:
            return msgpack.encode(msgpack.Ext(code, self._msgpack(body)))
        head, (module, name, payload, *rest) = _opened(body)
        is_theirs = str(msgpack.decode(module)).startswith(("langchain", "langgraph"))
        if code == 0 and SECRET_CLASS.search(name) and self._masks_typed:
            payload = msgpack.encode(self._withheld(as_bytes=payload[0] in _BYTES))
        elif payload[0] in _MAPS:
            payload = self._map(payload, lambda k: not (is_theirs and k in _STRUCTURE), keys=False)
        elif msgpack.decode(name) == "Send":
            start, (node, *others) = _opened(payload)
            payload = b"".join([start, node, *map(self._msgpack, others)])
        else:
            payload = self._msgpack(payload)
        return msgpack.encode(msgpack.Ext(code, b"".join([head, module, name, payload, *rest])))

    def _json_checkpoint(self, checkpoint: dict[str, Any]) -> dict[str, Any]:
        changed = dict(checkpoint)
        if "channel_values" in changed:
            changed["channel_values"] = {
                name: value if self.is_wiring(name) else self.json(value)
                for name, value in changed["channel_values"].items()
            }
        if "pending_sends" in changed:
            changed["pending_sends"] = self.json(changed["pending_sends"])
        return changed

    def json(self, value: Any, *, fields: bool = False, is_theirs: bool = False) -> Any:
        """Return JSON data as LangGraph writes it, masked. With `fields`, its own keys stay."""
        if isinstance(value, list):
            return [self.json(item) for item in value]
        if not isinstance(value, dict):
            return self._text(value) if isinstance(value, str) else value
        if "lc" in value and isinstance(path := value.get("id"), list):
            if SECRET_CLASS.search(repr(path[-1:]).encode()) and self._masks_typed:
                return {**value, "args": [self._withheld()]}
            is_theirs = str(path[:1]).startswith("['lang")
            given = [key for key in ("args", "kwargs") if key in value]
            return {
                **value,
                **{key: self.json(value[key], fields=True, is_theirs=is_theirs) for key in given},
            }
        is_theirs = is_theirs or value.get("type") == "tool_call"
        return {
            key if fields else self._key(key): (
                item if is_theirs and key in _STRUCTURE else self.json(item)
            )
            for key, item in value.items()
        }

    def _pickle(self, data: bytes) -> bytes:
        import pickletools

        if self.redact:
            raise Refusal(
                "The thread holds a pickled value, in which nothing can be redacted.",
                "Export it as a page or a report instead.",
            )
        with always_masked():
            typed = set(_hidden_in(decode("pickle", data)) if self._masks_typed else ())
        opcodes: list[Any] = list(pickletools.genops(data))
        ends = [*(at for _, _, at in opcodes[1:]), len(data)]
        pieces = []
        for (opcode, given, at), end in zip(opcodes, ends, strict=True):
            piece = b"" if opcode.name == "FRAME" else data[at:end]  # Its length would be wrong.
            if "UNICODE" in opcode.name or "BYTES" in opcode.name:
                is_text = isinstance(given, str)
                old = given.encode(errors="surrogatepass") if is_text else given
                new = self._withheld(as_bytes=True) if given in typed else self._raw(old)
                if new != old:
                    piece = (b"X" if is_text else b"B") + len(new).to_bytes(4, "little") + new
            pieces.append(piece)
        return b"".join(pieces)


def _opened(data: bytes) -> tuple[bytes, list[bytes]]:
    """Split an array or a map into its header and its items. A map's are key, value, key, value."""
    kind = data[0]
    if kind not in _ARRAYS and kind not in _MAPS:
        raise ValueError("it is no array or map")
    width = 1 if kind < 0xA0 else 3 if kind in (0xDC, 0xDE) else 5
    count = kind & 0xF if width == 1 else int.from_bytes(data[1:width])
    count *= 2 if kind in _MAPS else 1
    return data[:width], [*map(bytes, _items(b"\xdd" + count.to_bytes(4) + data[width:]))]


def _own_pairs(data: bytes) -> list[bytes]:
    items = _opened(data)[1]
    return [key + value[:16] for key, value in zip(items[::2], items[1::2], strict=True)]


def _dumped(value: Any) -> bytes:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return text.encode(errors="backslashreplace")


def _hidden_in(value: Value) -> Iterator[Value]:
    if isinstance(value, Secret) and isinstance(value.hidden, str | bytes) and value.hidden:
        yield value.hidden
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _hidden_in(item)
