"""Reading a pickle without importing or calling anything that it names."""

import io
import pickle
from types import FunctionType
from typing import Any, ClassVar, Self
from uuid import UUID

from inspector.values.decode import DAMAGE
from inspector.values.model import MAX_DEPTH, TOO_DEEP, Items, Obj, Text, Unreadable, Value
from inspector.values.objects import SNAPSHOT, array, construct
from inspector.values.pickle_check import checked
from inspector.values.secrets import conceal

# Python refuses to write a much longer integer as text.
_MOST_BITS = 14_000


class _Stub:
    """Takes the place of every class and function, and notes what it is given."""

    origin: ClassVar[tuple[str, str]]
    args: tuple[Any, ...]
    fields: dict[Any, Any]
    members: list[Any]
    state: Any

    def __new__(cls, *args: Any, **fields: Any) -> Self:
        self = super().__new__(cls)
        self.args, self.fields, self.members, self.state = args, fields, [], None
        return self

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        self.fields[key] = value

    def __call__(self, *args: Any) -> Self:  # A class method, such as ZoneInfo._unpickle.
        self.args += args
        return self

    def extend(self, members: Any) -> None:
        self.members.extend(members)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Each answer is a new object, since a pickle can set attributes on what it is given."""
        origin = "builtins" if module == "__builtin__" else module, name
        stub: Any = type("Stub", (_Stub,), {"origin": origin})
        if origin == ("_codecs", "encode"):  # How protocol 2 spells bytes.
            return lambda text, how=None: (
                str.encode(text, "latin-1") if how == "latin1" else stub(text, how)
            )
        if module == "__builtin__" and name == "bytes":
            return lambda *args: stub(*args) if args else b""
        if origin == ("collections", "defaultdict"):
            return lambda *_: {}
        return stub


class Unpickled:
    """`root` is made of Python's own containers, with a stand-in for every other object."""

    def __init__(self, data: bytes) -> None:
        self._size = len(data)
        try:
            self.root = _Unpickler(io.BytesIO(checked(data))).load()
        except (pickle.UnpicklingError, EOFError, BufferError, OverflowError) as error:
            raise ValueError(error) from None

    def value(self, part: Any) -> Value:
        try:
            if isinstance(part, _Stub) and part.origin == ("uuid", "UUID"):  # There are many.
                return Text("UUID", str(UUID(int=part.state["int"])))
            return _Converter(self._size).convert(part, 0)
        except RecursionError:
            return TOO_DEEP
        except DAMAGE as error:
            return Unreadable(f"damaged pickle ({error})")


def read_pickle(data: bytes) -> Value:
    loaded = Unpickled(data)
    return loaded.value(loaded.root)


class _Converter:
    def __init__(self, size: int) -> None:
        # Shared references let a small pickle describe an enormous tree.
        self._allowance = 100_000 + 20 * size
        self._enclosing: set[int] = set()

    def convert(self, value: Any, depth: int) -> Value:
        self._allowance -= 1
        if self._allowance < 0:
            raise ValueError("it expands far beyond its size")
        if isinstance(value, int) and value.bit_length() > _MOST_BITS:
            return Unreadable(f"an integer of more than {_MOST_BITS:,} bits")
        if value is None or isinstance(value, str | int | float | bytes):
            return value
        if depth > MAX_DEPTH // 2:
            return TOO_DEEP
        if id(value) in self._enclosing:
            return Unreadable("it contains itself")
        self._enclosing.add(id(value))
        try:
            return self._container(value, depth + 1)
        finally:
            self._enclosing.discard(id(value))

    def _container(self, value: Any, depth: int) -> Value:
        if isinstance(value, type | FunctionType):
            return Text("class", ".".join(getattr(value, "origin", ())))
        if isinstance(value, bytearray | memoryview):
            return bytes(value)
        if isinstance(value, dict):
            return {self._key(k, depth): self.convert(v, depth) for k, v in value.items()}
        if isinstance(value, _Stub):
            return self._instance(value, depth)
        items = [self.convert(item, depth) for item in value]
        if isinstance(value, set | frozenset):
            return construct("builtins", type(value).__name__, [items], {})
        return items

    def _key(self, key: Any, depth: int) -> Any:
        converted = self.convert(key, depth)
        return repr(converted) if isinstance(converted, list | dict) else converted

    def _instance(self, stub: _Stub, depth: int) -> Value:
        (module, name), args = stub.origin, stub.args
        if name == "_reconstructor" and args and hasattr(args[0], "origin"):
            (module, name), args = args[0].origin, ()
        if stub.members:
            return Items(name, self.convert(stub.members, depth))
        state = self.convert(stub.state, depth)
        if isinstance(stub.state, tuple) and len(state) == 2 and isinstance(state[1], dict):
            state = {**(state[0] or {}), **state[1]}  # A __dict__, and slots.
        if not isinstance(state, dict):
            state = {} if state is None else {"state": state}
        fields = {**self.convert(stub.fields, depth), **state.get("__dict__", state)}
        if name == "getattr" and args[1:2] == ("_unpickle",) and len(args) > 2:
            return construct("zoneinfo", "ZoneInfo", [self.convert(args[2], depth)], {})
        if module == "collections" and name in ("OrderedDict", "Counter"):
            return self.convert(args[0], depth) if name == "Counter" else fields
        if module.startswith("numpy") and (numbers := self._numpy(name, args, stub.state, depth)):
            return numbers
        if name == "UUID" and isinstance(fields.get("int"), int):
            return construct(module, name, [f"{fields['int']:032x}"], {})
        if "_secret_value" in fields:
            return conceal(fields["_secret_value"])
        if name == SNAPSHOT and args:
            return Obj(name, {"value": self.convert(args[0], depth)})
        return construct(module, name, self.convert(args, depth), fields)

    def _numpy(self, name: str, args: tuple[Any, ...], state: Any, depth: int) -> Value:
        """An array or a scalar of plain numbers; None for anything else."""
        if name == "_reconstruct":
            _, shape, dtype, by_column, data = state
        elif name == "_frombuffer":
            data, dtype, shape, by_column = *args[:3], args[3] == "F"
        elif name == "scalar":
            dtype, data, shape, by_column = *args[:2], (), False
        else:
            return None
        if not isinstance(data, bytes | bytearray):
            return None
        code, order = f"{dtype.state[1]}{dtype.args[0]}", "F" if by_column else "C"
        return array(code, self.convert(shape, depth), order, bytes(data))
