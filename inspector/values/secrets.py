"""What is secret, and masking it wherever it is quoted, until the user asks to see it.

`secret_parts` is the one decision. Each secret that this process meets is remembered, so that
`masked` finds it again in an error, a message or a request. Values stay whole in memory, since a
node must never be handed a mask: whatever prints or copies them calls `masked`.
"""

import json
import os
import re
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from inspector.values.model import MAX_DEPTH, Obj, Secret, Value

T = TypeVar("T")

WITHHELD = "[withheld secret]"
"""Stands for a secret in what is stored. No run starts from a value that holds it."""
SECRET_CLASS = re.compile(rb"Secret(?:Str|Bytes|\[)|_secret_value")
"""Finds the names under which LangGraph stores pydantic's secrets."""

_SECRET_NAME = re.compile(
    r"secret|passw(or)?d|passphrase|credential|authorization|cookie|bearer|token(?!s|iz)"
    r"|(api|access|private|signing|encryption|license|subscription|aes)_?key|(^|_)(auth|jwt|dsn)$"
    r"|_pwd$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(name|type|path|file|dir|url|limit|count|budget|usage|env|var|field|mode|method|provider)$"
    r"|(^|_)(max|min|stop|eos|bos|pad|page)_token"
)
_KEY_NAME = re.compile(r"(^|_)(key|pwd)$")
_KEY_OF_DATA = re.compile(
    r"(sort|partition|primary|foreign|cache|idempotency|public|object|s3|input|output|state"
    r"|messages?|routing|group|row|dedupe?|lookup|issue|project|thread|session|by)_key$"
)
_WORDS = re.compile(r"-?[A-Za-z]{1,15}([_. ][A-Za-z]{1,15}){0,3}")
# A group, where there is one, is the secret part.
_SECRET_TEXT = re.compile(
    r"\b(?:sk[-_][\w-]{16,}|gh[pousr]_\w{20,}|github_pat_\w+|xox[a-z]-[\w-]+|AKIA[A-Z0-9]{16}"
    r"|AIza[\w-]{30,}|(?:lsv2|hf|gsk)_\w{20,}|eyJ[\w-]{8,200}\.eyJ[\w.-]*|Bearer ([^\s'\"]+)"
    r"|(?i:password|api[-_]?key|(?:access_|auth_)?token|client_secret)=['\"]?([^\s&'\",;)]+))"
    r"|://[^/@\s:]{0,200}:(?!\d+/)([^@\s]{1,200})@|PRIVATE KEY-----\s*([^-]*[^-\s])"
)
# Every such name and text has one of these in it, in lower case.
_HINT = re.compile(
    rb"key|token(?!s)|secret|passw|passph|credential|auth|cookie|bearer|jwt|dsn|pwd|://|sk[-_]"
    rb"|gh[pousr]_|github_pat_|xox|akia|aiza|lsv2_|hf_|eyj"
)
# Masking a word, a short number or a stand-in wherever it occurs would spoil what is around it.
_LIKE_ANY_TEXT = re.compile(r".{0,5}|[^\W\d_]{0,11}|[\d.]{0,7}|[*x.…]*|[\[<{$].*[\]>}]", re.DOTALL)
_START = 6
_SHORTEST_IN_STATE = 12
_FEW = 64

_known: set[str] = set()
_lengths: dict[str, list[int]] = {}
"""By their first characters, how long the known secrets are, longest first."""
_revealed = False
_this_thread = threading.local()


def secret_parts(name: str, text: str) -> list[str]:
    """Return what is secret in a setting: its whole text, parts of it, or nothing.

    Give an empty `name` for prose, which is judged by its shape alone.
    """
    parts = []
    for found in _SECRET_TEXT.finditer(text):
        part = found[found.lastindex or 0]
        if found[0].startswith("://"):
            parts.append(found[0][3:] if _LIKE_ANY_TEXT.fullmatch(part) else part)
        elif name or not _WORDS.fullmatch(part):  # Prose says `api_key=settings.api_key`, too.
            parts.append(part)
    is_secret, is_key = _kind_of_name(name)
    whole = is_secret or (is_key and not _WORDS.fullmatch(text))
    return [text, *parts] if whole and text else parts


@lru_cache(maxsize=1024)
def _kind_of_name(name: str) -> tuple[bool, bool]:
    """Return whether the name is that of a secret, and whether it is that of some other key."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name).lower()
    if _ABOUT_A_SECRET.search(name):
        return False, False
    is_key = _KEY_NAME.search(name) and not _KEY_OF_DATA.search(name)
    return bool(_SECRET_NAME.search(name)), bool(is_key)


def reveal(on: bool = True) -> None:
    """Decide, for this process and before anything is decoded, whether secrets are shown."""
    global _revealed
    _revealed = on


def is_revealed() -> bool:
    return _revealed and not getattr(_this_thread, "masks", False)


@contextmanager
def always_masked() -> Iterator[None]:
    """Mask on this thread whatever `reveal` says. It is for decoding what is to be stored."""
    before, _this_thread.masks = getattr(_this_thread, "masks", False), True
    try:
        yield
    finally:
        _this_thread.masks = before


def remember(secrets: Iterable[str]) -> None:
    """Have these texts masked wherever they are quoted, also as JSON, a repr or in an address."""
    for secret in secrets:
        for spelled in () if secret in _known else spellings(secret):
            start = spelled[:_START]
            _known.add(spelled)
            _lengths[start] = sorted({len(spelled), *_lengths.get(start, ())}, reverse=True)


def spellings(secret: str) -> set[str]:
    """Return the ways in which a secret may be quoted, or none if it reads like any other text."""
    if _LIKE_ANY_TEXT.fullmatch(secret):
        return set()
    in_address = quote(secret, safe="", errors="replace"), unquote(secret)
    # An error's repr, for one, is escaped again as it goes into JSON.
    return {text for text in _escaped(_escaped({secret})).union(in_address) if len(text) >= _START}


def _escaped(texts: set[str]) -> set[str]:
    ways = json.dumps, partial(json.dumps, ensure_ascii=False), repr
    return texts | {way(text)[1:-1] for text in texts for way in ways}


def known_secrets() -> set[str]:
    """Return a copy of what is remembered, for another process of ours to `remember`."""
    return set(_known)


def conceal(value: Value) -> Value:
    """Wrap a value that its type marks as a secret, and remember it."""
    if isinstance(value, str | bytes):
        remember([value if isinstance(value, str) else value.decode(errors="replace")])
    return value if is_revealed() else Secret(value)


def mask_config(value: Value, name: str = "", depth: int = 0) -> Value:
    """Return settings with each secret text concealed, and remember those. `name` is their own."""
    if isinstance(value, str):
        remember(parts := secret_parts(name, value))
        return Secret(value) if parts and not is_revealed() else value
    if depth < MAX_DEPTH and isinstance(value, dict):
        is_secret = _kind_of_name(name)[0]
        shown = {
            key: mask_config(item, name if is_secret else str(key), depth + 1)
            for key, item in value.items()
        }
        return Obj(value.type, shown) if isinstance(value, Obj) else shown
    if depth < MAX_DEPTH and isinstance(value, list):
        return [mask_config(item, name, depth + 1) for item in value]
    return value


@lru_cache(maxsize=256)
def remember_setting(name: str, as_json: bytes) -> None:
    """Remember the secrets in one setting. A thread's checkpoints all have the same few."""
    if may_hold_a_secret(name, as_json):
        mask_config(json.loads(as_json), name)


def may_hold_a_secret(name: str, stored: bytes) -> bool:
    """Return False for stored bytes in which `secret_parts` would plainly find nothing."""
    return any(_kind_of_name(name)) or _HINT.search(stored.lower()) is not None


def may_name_a_secret(name: str) -> bool:
    return _kind_of_name(name)[0]


def remember_in_state(value: Value, name: str, opened: Callable[[Value], Value]) -> None:
    """Remember the secrets among the fields of a state. Inside a list, only their names count.

    A state is data, in which `token` or `cookie` may mean anything. So a short text or a few words
    are not taken for a secret here, and nor is what is only called a key.
    """
    waiting = [(name, value, False)]
    for name, item, is_listed in waiting:  # Grows as it goes.
        if isinstance(item := opened(item), dict):
            waiting += [(str(key), inner, is_listed) for key, inner in item.items()]
        elif isinstance(item, list):
            waiting += [("", inner, True) for inner in item]
        elif isinstance(item, str) and len(item) >= _SHORTEST_IN_STATE:
            is_named = may_name_a_secret(name) and not _WORDS.fullmatch(item) and " " not in item
            if is_named or not is_listed:  # A conversation may speak of keys that are none.
                remember(secret_parts(name if is_named else "", item))


def split_secrets(config: dict[str, Any]) -> tuple[dict[str, Any], list[list[str]]]:
    """Return the settings that may be stored, and the paths of those that are left out."""
    withheld: list[list[str]] = []

    def kept(given: dict[str, Any], shown: dict[str, Any], above: list[str]) -> dict[str, Any]:
        rest = {}
        for key, value in given.items():
            if isinstance(value, dict):
                rest[key] = kept(value, shown[key], [*above, key])
            elif shown[key] == value or shown[key] is value:
                rest[key] = value
            else:
                withheld.append([*above, key])
        return rest

    with always_masked():
        return kept(config, mask_config(config), []), withheld


def masked_error(text: str) -> str:
    """Mask an error's text, in which a key that we have not met before shows by its shape."""
    remember(secret_parts("", text))
    return masked(text)


def masked(value: T, mask: str = Secret.MASK) -> T:
    """Return a text or JSON data with each remembered secret in it replaced by the mask."""
    result: T = _masked(value, mask) if _known and not is_revealed() else value
    return result


def may_quote_a_secret(text: str) -> bool:
    """Return False for a text, also of JSON, in which `masked` would plainly change nothing."""
    return not is_revealed() and bool(_starts_in(text))


def _masked(value: Any, mask: str) -> Any:
    if isinstance(value, str):
        return _replaced(value, lambda _: mask)
    if isinstance(value, dict):
        return {_masked(key, mask): _masked(item, mask) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item, mask) for item in value]
    return value


def masked_for_editing(text: str) -> tuple[str, Callable[[str], str]]:
    """Return a text with a stand-in for each secret, and the function that puts those back."""
    stand_ins: dict[str, str] = {}

    def stand_in(secret: str) -> str:
        return stand_ins.setdefault(secret, f"[secret {len(stand_ins) + 1}]")

    def restored(written: str) -> str:
        for secret, mark in stand_ins.items():
            written = written.replace(mark, secret)
        return written

    return text if is_revealed() else _replaced(text, stand_in), restored


def _starts_in(text: str) -> Collection[str]:
    if len(_lengths) <= _FEW:
        return [start for start in tuple(_lengths) if start in text]
    return {text[at : at + _START] for at in range(len(text))} & _lengths.keys()


def _replaced(text: str, mask: Callable[[str], str]) -> str:
    if not (starts := _starts_in(text)):
        return text
    pieces: list[str] = []
    done = 0
    for begin, end in sorted(span for start in starts for span in _quotations(text, start)):
        if end > done:
            pieces += text[done:begin], mask(text[max(begin, done) : end])
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def _quotations(text: str, start: str) -> Iterator[tuple[int, int]]:
    """Yield where each secret with that start lies in the text, whole or cut short by a `…`."""
    lengths, at = _lengths.get(start, [0]), -1
    while (at := text.find(start, at + 1)) >= 0:
        if size := next((size for size in lengths if text[at : at + size] in _known), 0):
            yield at, at + size
        elif (cut := text.find("…", at + _START, at + lengths[0])) > 0 and any(
            secret.startswith(text[at:cut]) for secret in tuple(_known)
        ):
            yield at, cut


def start_afresh() -> None:
    """Remember only the environment's secrets, which an app quotes in errors like any other."""
    _known.clear()
    _lengths.clear()
    remember_setting.cache_clear()
    for name, text in (*os.environ.items(), *_env_file()):
        if any(_kind_of_name(name)) and not os.path.isabs(text) and not text.startswith("~"):
            remember(secret_parts(name, text))
        elif "://" in text:
            remember(secret_parts("", text))


def _env_file() -> list[tuple[str, str]]:
    """Return what an app in this folder would load for itself."""
    if not os.path.isfile(".env"):
        return []
    from dotenv.parser import parse_stream  # Unlike `dotenv_values`, it warns of no line.

    try:
        with open(".env", encoding="utf-8-sig", errors="replace") as file:
            return [(key, value) for key, value, *_ in parse_stream(file) if key and value]
    except OSError:
        return []


start_afresh()
