"""Making sure that stored objects come back as what they were.

LangGraph calls whatever a blob names, and turns an object that it cannot rebuild into a dict
without a word. Both are checked here first.
"""

import ast
import builtins
import dataclasses
import datetime
import decimal
import enum
import importlib
import importlib.util
import os
import sys
import typing
import uuid
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from types import ModuleType
from typing import Any

from ...protocol.channels import UNRECORDED
from ...protocol.refusal import Refusal, Remedy
from . import inert
from .loading import Loaded
from .ownership import users_modules

Blob = tuple[str, bytes]

_DATA_CLASSES = (
    *(enum.Enum, PurePath, uuid.UUID, decimal.Decimal, set, frozenset, deque),
    *(datetime.date, datetime.time, datetime.timedelta, datetime.tzinfo),
)
_DATA_METHODS = ("model_dump", "get_secret_value", "dict", "_asdict")

stored_classes: dict[str, type] = {}
"""The classes met in blobs so far, by name."""
_unnamed: set[tuple[str, str]] = set()


def adopt_classes(blobs: Iterable[Blob], serde: Any, loaded: Loaded) -> None:
    """Make each class that these blobs name importable, and refuse anything that is not data."""
    named: set[tuple[str, str, str]] = set()
    for blob in blobs:
        named |= _named_in(blob, serde)
    for module, name, method in sorted(named):
        if (module, name) == ("re", "compile"):
            continue
        found = _find(module, name, loaded.module)
        if found is not None and not (_is_data(found) and method in ("", "fromisoformat")):
            raise Refusal(
                f"The checkpoint asks to call {module}.{name}, which is no class of data.",
                "LangGraph does not write that. Run code only on a database that you trust.",
            )
        if found is not None:
            stored_classes[name] = found


def check_round_trip(blob: Blob, serde: Any, replaced: Sequence[str] = ()) -> None:
    """Refuse a blob whose objects would lose their classes, but for the `replaced` channels."""
    if replaced and (plain := _plain(blob, serde))[0] == "msgpack":
        checkpoint = inert.unpack(plain[1])
        for channel in replaced:
            checkpoint["channel_values"].pop(channel, None)
        blob = inert.InertSerializer().dumps_typed(checkpoint)
    if not (before := _named_in(blob, serde)):
        return
    again = serde.dumps_typed(serde.loads_typed(blob))
    if any((module, name) == UNRECORDED for module, name, _ in before):
        raise Refusal(
            "The checkpoint holds a value that could not be recorded, such as a lock or a client.",
            "Set its whole channel, or start from an earlier step.",
            Remedy("set"),
            Remedy("at"),
        )
    after = {name.partition("[")[0] for _, name, _ in _named_in(again, serde)}
    if lost := sorted(
        f"{m}.{name}" for m, name, _ in before if name.partition("[")[0] not in after
    ):
        raise Refusal(
            f"The checkpoint holds {', '.join(lost)}, which today's code cannot rebuild:"
            " it would become a plain dict.",
            "The class may have been renamed, moved or blocked by the serializer, or take other"
            " arguments now. Restore it, set its whole channel, or start from an earlier step.",
            Remedy("set"),
            Remedy("at"),
        )


def _plain(blob: Blob, serde: Any) -> Blob:
    kind, data = blob
    if "+" in kind:
        kind, _, cipher = kind.partition("+")
        try:
            data = serde.cipher.decrypt(cipher, data)
        except ValueError:
            raise Refusal(
                "The graph's key does not decrypt this thread.",
                "Set LANGGRAPH_AES_KEY to the key that it was recorded with.",
            ) from None
    return kind, data


def _named_in(blob: Blob, serde: Any) -> set[tuple[str, str, str]]:
    kind, data = _plain(blob, serde)
    if kind == "pickle" and not getattr(getattr(serde, "serde", serde), "pickle_fallback", False):
        raise Refusal(
            "The checkpoint is a pickle, and loading one can run any code.",
            "If you trust it, name a graph whose checkpointer has"
            " JsonPlusSerializer(pickle_fallback=True), or set checkpointer.serde.pickle_fallback"
            " in langgraph.json.",
        )
    named: set[tuple[str, str, str]] = set()

    def note(code: int, body: Any) -> int:
        if code in inert.NAMES_A_CLASS:
            named.add((body[0], body[1], body[3] if code == inert.METHOD else ""))
        return code

    try:
        if kind == "msgpack":
            inert.unpack(data, note)
    except ValueError as error:
        raise Refusal(
            f"A stored value is damaged ({error}).", "Start from another checkpoint."
        ) from None
    return named


def _is_data(found: Any) -> bool:
    return isinstance(found, type) and (
        dataclasses.is_dataclass(found)
        or issubclass(found, _DATA_CLASSES)
        or any(hasattr(found, method) for method in _DATA_METHODS)
        or found.__module__.startswith(("ipaddress", "langgraph.types", "langgraph.store"))
    )


def _find(module: str, name: str, home: ModuleType) -> Any:
    bare = name.partition("[")[0]
    if module == "__main__":
        _pose_as_script(home, bare)
    elif module.endswith(".__main__") and module not in sys.modules:
        return None  # Importing it would run a program.
    elif module not in sys.modules:
        _alias_or_import(module, bare, home)
    owner = sys.modules.get(module)
    if (module, name) in _unnamed or not hasattr(owner, name):
        _give_name(module, name, home)
    return getattr(sys.modules.get(module), name, None)


def _give_name(module: str, name: str, home: ModuleType) -> None:
    """Put a class in its module under its name, or LangGraph would make do with a dict."""
    owner = sys.modules.get(module, home)
    found = unnamed_class(owner, name)
    if found is None and module == "__main__":
        found = unnamed_class(home, name)
    if found is not None and _is_data(found):
        if module == "__main__":
            found.__module__ = module
        setattr(sys.modules.setdefault(module, owner), name, found)
        _unnamed.add((module, name))


def _pose_as_script(home: ModuleType, name: str) -> None:
    """Make `__main__` hold the classes of an app that ran as a script, and stored them so."""
    script = next((m for m in (home, *users_modules()) if name in vars(m)), None)
    if script is None or script.__name__ == "__main__":
        return
    earlier = vars(sys.modules["__main__"])
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update({key: earlier[key] for module, key in _unnamed if module == "__main__"})
    vars(main).update({key: item for key, item in vars(script).items() if key[:2] != "__"})
    for item in vars(script).values():
        if isinstance(item, type) and item.__module__ == script.__name__:
            item.__module__ = "__main__"


def _alias_or_import(module: str, name: str, home: ModuleType) -> None:
    """Find a module under the name that the app knew, since a second import doubles classes."""
    try:
        spec = importlib.util.find_spec(module)
    except (ImportError, ValueError):
        spec = None
    if spec is None:
        owners = [m for m in (home, *users_modules()) if isinstance(vars(m).get(name), type)]
    else:
        file = os.path.realpath(spec.origin or "")
        owners = [m for m in users_modules() if os.path.realpath(m.__file__ or "") == file]
    if owners:
        sys.modules[module] = owners[0]
    elif spec is not None:
        importlib.import_module(module)


def unnamed_class(module: ModuleType, name: str) -> type | None:
    """Find a generic, nested or local class by its bare name, such as `Page[int]`."""
    if "[" in name:
        return _parametrized(module, name)
    named = (kind for kind in _all_classes() if kind.__name__ == name)
    found = [kind for kind in named if kind.__module__ == module.__name__]
    # A factory defines its classes anew at each call.
    return found[-1] if len({kind.__qualname__ for kind in found}) == 1 else None


def _all_classes() -> Iterator[type]:
    found: list[type] = [object]
    seen = {id(object)}
    for kind in found:
        yield kind
        below: list[type] = type.__subclasses__(kind)
        new = [sub for sub in below if id(sub) not in seen]
        seen.update(map(id, new))
        found += new


def _parametrized(module: ModuleType, name: str) -> type | None:
    bare = name.partition("[")[0]
    origin: Any = vars(module).get(bare) or unnamed_class(module, bare)
    if not hasattr(origin, "model_fields"):
        return None
    made: list[type] = [kind for kind in origin.__subclasses__() if kind.__name__ == name]
    if made:
        return made[-1]
    try:
        written: Any = ast.parse(name, mode="eval").body
        kind: type = origin[_type(written.slice, module)]
    except Exception:  # An argument is not to be found: the fields still hold their values.
        kind = origin
    return kind


def _type(node: ast.expr, module: ModuleType) -> Any:
    """Return the type that a name spells. It comes from the database, so nothing is called."""
    if isinstance(node, ast.Tuple):
        return tuple(_type(each, module) for each in node.elts)
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str):  # It would be evaluated, as a forward reference.
            raise TypeError(node.value)
        return node.value
    if isinstance(node, ast.Subscript):
        return _type(node.value, module)[_type(node.slice, module)]
    if isinstance(node, ast.BinOp):
        return _type(node.left, module) | _type(node.right, module)
    home, _, name = ast.unparse(node).rpartition(".")
    places = [sys.modules[home]] if home else [module, builtins, typing]
    found = (
        type(None) if name == "NoneType" else next(vars(m)[name] for m in places if name in vars(m))
    )
    if not isinstance(found, type) and type(found).__module__ != "typing":
        raise TypeError(name)
    return found
