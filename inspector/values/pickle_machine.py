"""Carrying out a pickle's opcodes, with inert stand-ins and within a budget of work.

Python's own unpickler has no such budget. It allocates whatever a length asks for, and hashes any
key: a deep tuple overflows the C stack, and one made of shared parts takes years.
"""

import codecs
import struct
from collections import Counter
from collections.abc import Iterable
from typing import Any

MOST_KEY_ITEMS = 100
TOO_LARGE = "it expands far beyond its size"

_BYTES_AN_ITEM = 16
# However often a shorter text is referred to, it stays within the allowance.
_LONG_TEXT = 256
_four = struct.Struct("<I").unpack_from
_SIZED = {  # An opcode's content, and how many bytes give its length.
    0x8C: ("text", 1),
    0x8D: ("text", 8),
    0x55: ("old text", 1),
    0x54: ("old text", 4),
    0x43: ("bytes", 1),
    0x42: ("bytes", 4),
    0x8E: ("bytes", 8),
    0x96: ("bytes", 8),
    0x8A: ("integer", 1),
    0x8B: ("integer", 4),
}
_NUMBERS = {0x4D: struct.Struct("<H"), 0x4A: struct.Struct("<i"), 0x47: struct.Struct(">d")}
_CONSTANTS = {0x4E: None, 0x88: True, 0x89: False, 0x29: ()}
_ENCODE = "_codecs", "encode"


class Named:
    """Stands for a class or a function that a pickle names."""

    __slots__ = ("origin",)

    def __init__(self, module: str, name: str) -> None:
        self.origin = "builtins" if module == "__builtin__" else module, name


class Instance:
    """Stands for what a class or a function would give, and notes what it was given."""

    __slots__ = ("args", "fields", "members", "origin", "state")

    def __init__(self, origin: tuple[str, str], args: tuple[Any, ...]) -> None:
        self.origin, self.args = origin, args
        self.fields: dict[Any, Any] = {}
        self.members: list[Any] = []
        self.state: Any = None


def allowance(size: int) -> int:
    """Return how many items a pickle of that many bytes may unfold to."""
    return 100_000 + 20 * size


def load(data: bytes) -> Any:
    """Return a pickle's content, or raise `ValueError`. Nothing is imported or called."""
    try:
        return _Machine(data).run()
    except (IndexError, struct.error):
        raise ValueError("it is cut short, or makes no sense") from None
    except (KeyError, TypeError, AttributeError, OverflowError):
        raise ValueError("it makes no sense") from None


class _Machine:
    def __init__(self, data: bytes) -> None:
        self._data, self._room = data, allowance(len(data))
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: list[Any] = []
        self._shared: list[Any] = []
        """Each value, once for each time that the pickle refers to it again."""
        self._hashes = Counter[tuple[int, int]]()

    def run(self) -> Any:
        """Carry out the opcodes. The commonest are here, since a call would double their cost."""
        data, stack, memo, at = self._data, self._stack, self._memo, 0
        push, pop, share, keep = stack.append, stack.pop, self._shared.append, memo.append
        while True:
            code = data[at]
            if code == 0x72:  # LONG_BINPUT
                if (index := _four(data, at + 1)[0]) == len(memo):
                    keep(stack[-1])
                else:
                    self._put(index)
                at += 5
            elif code == 0x6A or code == 0x68:  # LONG_BINGET, BINGET
                push(value := memo[_four(data, at + 1)[0] if code == 0x6A else data[at + 1]])
                if type(value) is not str or len(value) > _LONG_TEXT:
                    share(value)
                at += 5 if code == 0x6A else 2
            elif code == 0x58:  # BINUNICODE
                start = at + 5
                at = start + _four(data, at + 1)[0]
                push(data[start:at].decode("utf-8", "surrogatepass"))
            elif code == 0x86:  # TUPLE2
                last = pop()
                stack[-1] = stack[-1], last
                at += 1
            elif code == 0x52:  # REDUCE
                last = pop()
                stack[-1] = self._call(stack[-1], last)
                at += 1
            elif code == 0x28:  # MARK
                self._marks.append(len(stack))
                at += 1
            elif code == 0x74:  # TUPLE
                start = self._marks.pop()
                stack[start:] = [tuple(stack[start:])]
                at += 1
            elif code == 0x7D:  # EMPTY_DICT
                push({})
                at += 1
            elif code == 0x75:  # SETITEMS
                self._set_items(self._marked())
                at += 1
            elif code in _CONSTANTS:  # NONE, NEWTRUE, NEWFALSE, EMPTY_TUPLE
                push(_CONSTANTS[code])
                at += 1
            elif code == 0x4B:  # BININT1
                push(data[at + 1])
                at += 2
            elif code == 0x94:  # MEMOIZE
                keep(stack[-1])
                at += 1
            elif code == 0x2E:  # STOP
                self._check_unfolded_size()
                return pop()
            elif self._without_argument(code):
                at += 1
            else:
                at = self._with_argument(code, at + 1)

    def _without_argument(self, code: int) -> bool:
        """Carry out an opcode that is one byte, or return False."""
        stack = self._stack
        match code:
            case 0x85 | 0x87:  # TUPLE1, TUPLE3
                stack.append(tuple(self._top(code - 0x84)))
            case 0x62:  # BUILD
                state = stack.pop()
                if type(stack[-1]) is Instance:
                    stack[-1].state = state
            case 0x81:  # NEWOBJ
                stack.append(self._call(*self._top(2)))
            case 0x73:  # SETITEM
                self._set_items(self._top(2))
            case 0x5D | 0x6C:  # EMPTY_LIST, LIST
                stack.append([] if code == 0x5D else self._marked())
            case 0x61 | 0x65:  # APPEND, APPENDS
                items = self._top(1) if code == 0x61 else self._marked()
                list.extend(stack[-1].members if type(stack[-1]) is Instance else stack[-1], items)
            case 0x93:  # STACK_GLOBAL
                stack.append(Named(*map(str.__str__, self._top(2))))
            case 0x92:  # NEWOBJ_EX
                named, args, fields = self._top(3)
                stack.append(self._call(named, args))
                self._set_items([part for pair in dict.items(fields) for part in pair])
                self._spend(len(fields))
            case 0x6F:  # OBJ
                named, *args = self._marked()
                stack.append(self._call(named, tuple(args)))
            case 0x64:  # DICT
                items = self._marked()
                stack.append({})
                self._set_items(items)
            case 0x8F | 0x90 | 0x91:  # EMPTY_SET, ADDITEMS, FROZENSET
                items = [] if code == 0x8F else self._marked()
                if code != 0x90:
                    stack.append(
                        Instance(("builtins", "set" if code == 0x8F else "frozenset"), ([],))
                    )
                    self._spend(_BYTES_AN_ITEM)
                list.extend(stack[-1].args[0], items)
            case 0x30 if self._marks[-1:] == [len(stack)]:  # POP, of a mark
                self._marks.pop()
            case 0x30 | 0x31:  # POP, POP_MARK
                self._top(1) if code == 0x30 else self._marked()
            case 0x32:  # DUP
                self._again(stack[-1])
            case _:
                return code == 0x98  # READONLY_BUFFER
        return True

    def _with_argument(self, code: int, at: int) -> int:
        """Carry out an opcode whose argument begins at `at`, and return where it ends."""
        data, stack = self._data, self._stack
        if code in _SIZED:
            kind, width = _SIZED[code]
            end = at + width + int.from_bytes(data[at : at + width], "little")
            content = data[at + width : end]
            if kind == "integer":
                stack.append(int.from_bytes(content, "little", signed=True))
            else:
                stack.append(
                    content if kind == "bytes" else content.decode("utf-8", "surrogatepass")
                )
            return end
        if number := _NUMBERS.get(code):
            stack.append(number.unpack_from(data, at)[0])
            return at + number.size
        if code == 0x71:  # BINPUT
            self._put(data[at])
        if code in (0x71, 0x80, 0x95):  # And PROTO, and FRAME, which is only a hint.
            return at + (8 if code == 0x95 else 1)
        if code not in b"cigpILFSV":
            raise ValueError(f"byte {at - 1:,} makes no sense")
        end = data.index(b"\n", at)
        if code in b"ci":  # GLOBAL, INST
            module, at, end = data[at:end].decode(), end + 1, data.index(b"\n", end + 1)
            named = Named(module, data[at:end].decode())
            stack.append(named if code == 0x63 else self._call(named, tuple(self._marked())))
        else:
            self._with_line(chr(code), data[at:end])
        return end + 1

    def _with_line(self, opcode: str, line: bytes) -> None:
        """Carry out an opcode of the oldest protocol, which is text."""
        stack = self._stack
        if opcode == "g":
            self._again(self._memo[int(line)])
        elif opcode == "p":
            self._put(int(line))
        elif opcode in "IL":
            stack.append(line == b"01" if line in (b"00", b"01") else int(line.rstrip(b"L")))
        elif opcode == "F":
            stack.append(float(line))
        else:
            stack.append(codecs.decode(line if opcode == "V" else line[1:-1], "raw_unicode_escape"))

    def _put(self, index: int) -> None:
        if not 0 <= index <= len(self._data):
            raise IndexError
        self._memo += [None] * (index + 1 - len(self._memo))
        self._memo[index] = self._stack[-1]

    def _top(self, count: int) -> list[Any]:
        if len(self._stack) < count:
            raise IndexError
        items = self._stack[-count:]
        del self._stack[-count:]
        return items

    def _marked(self) -> list[Any]:
        start = self._marks.pop()
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _again(self, value: Any) -> None:
        self._stack.append(value)
        self._shared.append(value)

    def _spend(self, items: int) -> None:
        self._room -= items
        if self._room < 0:
            raise ValueError(TOO_LARGE)

    def _call(self, called: Any, args: Any) -> Any:
        origin = called.origin
        if type(args) is not tuple:
            raise TypeError
        if origin == _ENCODE and args[1:] == ("latin1",):  # How protocol 2 spells bytes.
            self._spend(len(args[0]))
            return str.encode(args[0], "latin-1")
        if type(called) is Instance:  # A class method, such as ZoneInfo._unpickle.
            self._spend(len(called.args) + len(args))
            return Instance(origin, called.args + args)
        if origin == ("collections", "defaultdict"):
            return {}
        return b"" if origin == ("builtins", "bytes") and not args else Instance(origin, args)

    def _set_items(self, items: list[Any]) -> None:
        target = self._stack[-1]
        target = target.fields if type(target) is Instance else target
        for key in (keys := items[::2]):
            # Texts have a hash that no file can foresee, and a saver's keys are a few of them.
            if type(key) is str:
                if len(key) > _LONG_TEXT:
                    self._spend(len(key) // _BYTES_AN_ITEM)
            elif not (type(key) is tuple and _is_plain(key)):
                self._check_key(key, target)
        dict.update(target, zip(keys, items[1::2], strict=True))

    def _check_key(self, key: Any, target: Any) -> None:
        parts = [key]
        for part in parts:  # Grows as it goes.
            parts += part[:MOST_KEY_ITEMS] if type(part) is tuple else ()
            if len(parts) > MOST_KEY_ITEMS:
                raise ValueError(f"a key in it is made of more than {MOST_KEY_ITEMS} items")
            self._spend(_own_size(part) + _BYTES_AN_ITEM // 4)
        # Numbers can be chosen so that all have one hash, and each is then compared with all.
        self._hashes[alike := (id(target), hash(key))] += 1
        self._spend(self._hashes[alike] * len(parts))

    def _check_unfolded_size(self) -> None:
        """Refuse a pickle whose shared references would unfold to too many items."""
        values = dict(zip(map(id, self._shared), self._shared, strict=True))
        sizes: dict[int, int] = {}
        for place, times in Counter(map(id, self._shared)).items():
            self._spend(times * self._unfolded_size(values[place], sizes))

    def _unfolded_size(self, top: Any, sizes: dict[int, int]) -> int:
        waiting = [(top, False)] if type(top) in _CONTAINERS else []
        while waiting:
            value, is_due = waiting.pop()
            if is_due:
                inner = (sizes.get(id(part)) or _own_size(part) for part in _parts(value))
                sizes[id(value)] = min(1 + sum(inner), self._room + 1)
            elif id(value) not in sizes:
                sizes[id(value)] = 1  # Until it is known, which is what a cycle counts for.
                waiting.append((value, True))
                waiting += [(part, False) for part in _parts(value) if type(part) in _CONTAINERS]
        return sizes.get(id(top)) or _own_size(top)


_CONTAINERS = frozenset({list, tuple, dict, Instance})


def _is_plain(key: tuple[Any, ...]) -> bool:
    """Return whether a key is a few short texts, with at most a small number at its end."""
    if not 0 < len(key) <= 4:
        return False
    for part in key[:-1]:
        if type(part) is not str or len(part) > _LONG_TEXT:
            return False
    last = key[-1]
    return (
        len(last) <= _LONG_TEXT if type(last) is str else type(last) is int and abs(last) < 1 << 32
    )


def _own_size(value: Any) -> int:
    if type(value) is str or type(value) is bytes:
        return 1 + len(value) // _BYTES_AN_ITEM
    if type(value) is Named:
        return 1 + sum(map(len, value.origin)) // _BYTES_AN_ITEM
    return 1 + value.bit_length() // 64 if type(value) is int else 1


def _parts(value: Any) -> Iterable[Any]:
    if type(value) is Instance:
        return value.args, value.fields, value.members, value.state
    return [*value, *value.values()] if type(value) is dict else value
