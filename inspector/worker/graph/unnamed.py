"""Classes that their module has no name for: generic, nested, or defined in a function."""

import ast
import builtins
import sys
import typing
from collections.abc import Iterator
from types import ModuleType
from typing import Any


def unnamed_class(module: ModuleType, name: str) -> type | None:
    """LangGraph stores a class's module and bare name, such as `Page[int]`."""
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
    """The name comes from the database, so nothing in it is called."""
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
