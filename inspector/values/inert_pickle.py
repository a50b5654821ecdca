"""Reading a pickle without importing or calling anything that it names."""

from typing import Any
from uuid import UUID

from inspector.values.model import DAMAGE, MAX_DEPTH, TOO_DEEP, Items, Obj, Text, Unreadable, Value
from inspector.values.objects import SNAPSHOT, array, construct
from inspector.values.pickle_machine import TOO_LARGE, Instance, Named, allowance, load
from inspector.values.secrets import conceal

# Python refuses to write a much longer integer as text.
_MOST_BITS = 14_000
_DEAD_END = 100


class Unpickled:
    """What a pickle holds, read without running any of it.

    `root` is made of Python's own containers, with a stand-in for every other object.
    """

    def __init__(self, data: bytes) -> None:
        self._size = len(data)
        self.root = load(data)

    def value(self, part: Any) -> Value:
        try:
            if isinstance(part, Instance) and part.origin == ("uuid", "UUID"):  # There are many.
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
        # Cycles let a small pickle describe an enormous tree, which no count beforehand shows.
        self._allowance = allowance(size)
        self._enclosing: set[int] = set()

    def convert(self, value: Any, depth: int) -> Value:
        self._allowance -= 1
        if self._allowance < 0:
            raise ValueError(TOO_LARGE)
        if isinstance(value, int) and value.bit_length() > _MOST_BITS:
            return Unreadable(f"an integer of more than {_MOST_BITS:,} bits")
        if value is None or isinstance(value, str | int | float | bytes):
            return value
        if depth > MAX_DEPTH // 2:
            self._allowance -= _DEAD_END
            return TOO_DEEP
        if id(value) in self._enclosing:
            self._allowance -= _DEAD_END
            return Unreadable("it contains itself")
        self._enclosing.add(id(value))
        try:
            return self._container(value, depth + 1)
        finally:
            self._enclosing.discard(id(value))

    def _container(self, value: Any, depth: int) -> Value:
        if isinstance(value, Named):
            return Text("class", ".".join(value.origin))
        if isinstance(value, dict):
            return {self._key(k, depth): self.convert(v, depth) for k, v in value.items()}
        if isinstance(value, Instance):
            return self._instance(value, depth)
        return [self.convert(item, depth) for item in value]

    def _key(self, key: Any, depth: int) -> Any:
        converted = self.convert(key, depth)
        if not isinstance(converted, list | dict):
            return converted
        text = repr(converted)  # A key within a key doubles the backslashes.
        self._allowance -= len(text)
        return text

    def _instance(self, stub: Instance, depth: int) -> Value:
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
        """Return an array or a scalar of plain numbers; None for anything else."""
        if name == "_reconstruct":
            _, shape, dtype, by_column, data = state
        elif name == "_frombuffer":
            data, dtype, shape, by_column = *args[:3], args[3] == "F"
        elif name == "scalar":
            dtype, data, shape, by_column = *args[:2], (), False
        else:
            return None
        if not isinstance(data, bytes):
            return None
        code, order = f"{dtype.state[1]}{dtype.args[0]}", "F" if by_column else "C"
        return array(code, self.convert(shape, depth), order, bytes(data))
