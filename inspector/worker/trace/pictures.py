"""A bounded copy of a value, which stays as it is while the node goes on."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .members import Form, kind_of, members, size_of
from .reprs import Reprs, error_text, plain_repr

_LONGEST_TEXT = 2000
_LARGEST_NUMBER = 1 << 2000
_DEEPEST = 10
_FEW, _MOST = 24, 200
_REPR_COST = 20
_LEAVES = frozenset({float, bool, complex, type(None)})
_BRACKETS = {"list": ("[", "]"), "tuple": ("(", ")"), "dict": ("{", "}"), "set": ("{", "}")}


class Picture(NamedTuple):
    """A number, a short text and the like need none: they stand for themselves."""

    type: str
    form: Form
    size: int = 0
    kept: Mapping[int, tuple[Any, Any]] = {}
    """By position, the pictures of a member's key and of its value."""
    text: str | None = None


class Camera:
    def __init__(self) -> None:
        self.reprs = Reprs()
        self.work = 0
        """How many values it has taken. This measures both time and memory."""

    def frame(self, variables: Mapping[str, Any], each: int) -> Picture:
        """Return a picture of a frame's locals.

        `each` is how many values one local may take, unless there are many.
        """
        found = list(variables.items())
        share = min(each, 4 * each // (len(found) or 1))
        kept = {at: (name, self.take(value, share)) for at, (name, value) in enumerate(found)}
        return Picture("", "object", len(found), kept)

    def take(self, value: Any, budget: int, depth: int = 0) -> Any:
        self.work += 1
        cls = type(value)
        try:
            if cls is str or cls is bytes:
                if len(value) <= _LONGEST_TEXT:
                    return value
                return Picture(cls.__name__, "opaque", text=f"{value[:_LONGEST_TEXT]!r}"[:-1] + "…")
            if cls is int:
                if abs(value) < _LARGEST_NUMBER:
                    return value
                return Picture("int", "opaque", text=f"<a number of {value.bit_length():,} bits>")
            return value if cls in _LEAVES else self._composite(value, budget, depth)
        except Exception as error:  # Such as a map that another thread is changing.
            return Picture(cls.__name__, "opaque", text=f"<cannot be read: {error_text(error)}>")

    def _composite(self, value: Any, budget: int, depth: int) -> Picture:
        kind, end, text = kind_of(value), self.work + budget, None
        if kind.repr == "quick":
            text = plain_repr(value)
        elif kind.repr == "unknown":
            text, self.work = self.reprs.of(value), self.work + _REPR_COST
        size = size_of(value, kind)
        count = size if size <= min(budget, _FEW) else min(size, budget // 6, _MOST)
        if count <= 0 or depth >= _DEEPEST:
            return Picture(type(value).__name__, kind.form, size, {}, text)
        # The newest of a list's items, such as messages, are at its end.
        tail = (count + 1) // 2 if count < size and kind.base in (list, tuple) else 0
        found = list(enumerate(members(value, kind, 0, count - tail)))
        found += enumerate(members(value, kind, size - tail, size) if tail else (), size - tail)
        kept = {}
        for done, (at, (key, member)) in enumerate(found):
            if kind.form == "map" and not (type(key) is str and len(key) <= _LONGEST_TEXT):
                key = self.take(key, 4, depth + 1)
            # Many members are single values, which leave their share to the others.
            share = (end - self.work) * 2 // (len(found) - done + 1)
            kept[at] = key, self.take(member, share - 1, depth + 1)
        return Picture(type(value).__name__, kind.form, size, kept, text)


def type_name(picture: Any) -> str:
    return picture.type if type(picture) is Picture else type(picture).__name__


def label(form: Form, key: Any) -> str:
    return summary(key, 80) if form == "map" else str(key)


def summary(picture: Any, width: int = 200) -> str:
    """Much as `repr` would give it. Wherever something is left out, there is a `…`."""
    text = ""
    for piece in _pieces(picture):
        text += piece
        if len(text) > width:
            return f"{text[: width - 1]}…"
    return text


def _pieces(picture: Any) -> Iterator[str]:
    if type(picture) is not Picture:
        yield repr(picture)
        return
    if picture.text is not None:
        yield picture.text
        return
    name, form, size, kept, _ = picture
    brackets = _BRACKETS.get(name) if form != "object" and (size or form != "set") else None
    opening, closing = brackets or ((f"{name}({{", "})") if form == "map" else (f"{name}(", ")"))
    yield opening
    expected = 0
    for at, (key, member) in kept.items():
        yield ", " * bool(expected) + "…, " * (at != expected)
        if form == "map":
            yield from _pieces(key)
            yield ": "
        elif form == "object":
            yield f"{key}="
        yield from _pieces(member)
        expected = at + 1
    if expected < size:
        yield ", …" if expected else "…"
    yield ",)" if name == "tuple" and size == expected == 1 else closing
