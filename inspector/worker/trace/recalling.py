"""An expression's value on a past line, from its picture. None of the user's code runs."""

import ast
import builtins
from typing import Any

from .pictures import Picture

_PLAIN = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}
_PURE = "abs all any bool dict enumerate float int len list max min range round set sorted str sum"
_FUNCTIONS = {name: getattr(builtins, name) for name in (*_PURE.split(), "tuple", "zip")}


class NotKept(Exception):
    """The picture cannot tell."""


def recall(source: str, frame: Picture | None) -> Any:
    """Evaluate an expression in a past frame.

    The result is a picture if the expression names a part of one, and otherwise a plain value.
    """
    if frame is None:
        raise NotKept("This frame's locals were not kept")
    tree = ast.parse(source.strip(), mode="eval")
    reader = _Reader(frame, tree)
    if found := reader.named(tree.body):
        return found[0]
    code = compile(ast.fix_missing_locations(reader.visit(tree)), "<expression>", "eval")
    return eval(code, {"__builtins__": _FUNCTIONS, **reader.values})


class _Reader(ast.NodeTransformer):
    """Puts a plain copy in the place of each part that is named, if all of it was kept."""

    def __init__(self, frame: Picture, tree: ast.AST) -> None:
        parts = list(ast.walk(tree))
        self._locals = dict(frame.kept.values())
        self.values: dict[str, Any] = {}
        bound = {p.arg for p in parts if isinstance(p, ast.arg)}
        bound |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        self._bound = bound

    def named(self, node: ast.AST) -> list[Any]:
        """Return the picture that a name stands for, with its attributes and subscripts."""
        if isinstance(node, ast.Name):
            return [self._locals[node.id]] if node.id in self._locals else []
        if not isinstance(node, (ast.Attribute, ast.Subscript)):
            return []
        [owner] = self.named(node.value) or [None]
        if type(owner) is not Picture:
            return []
        key: Any
        if isinstance(node, ast.Attribute):
            key, fits = node.attr, owner.form == "object"
        else:
            try:
                key, fits = ast.literal_eval(node.slice), owner.form in ("list", "map")
            except ValueError:
                return []
            if owner.form == "list" and isinstance(key, int) and key < 0:
                key += owner.size
        return [member for name, member in owner.kept.values() if fits and name == key]

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name) and node.id in self._bound:
            if node.id in self._locals:
                raise NotKept(f"{node.id} is a local too. Use another name in the expression")
            return node
        if found := self.named(node):
            return self._constant(_plain(found[0], node))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "len" and len(node.args) == 1:
            [counted] = self.named(node.args[0]) or [None]
            if type(counted) is Picture and counted.form in ("list", "set", "map"):
                return self._constant(counted.size)
        if isinstance(node, ast.Attribute) and node.attr.startswith("_"):
            raise NotKept(f"{ast.unparse(node)} was not kept")
        return self.generic_visit(node)

    def _constant(self, value: Any) -> ast.Name:
        name = f"<{len(self.values)}>"
        self.values[name] = value
        return ast.Name(name, ast.Load())


def _plain(picture: Any, node: ast.AST) -> Any:
    if type(picture) is not Picture:
        return picture
    if picture.type not in _PLAIN or picture.text or len(picture.kept) < picture.size:
        raise NotKept(f"Only a picture of {ast.unparse(node)} was kept")
    pairs = [(_plain(key, node), _plain(member, node)) for key, member in picture.kept.values()]
    return _PLAIN[picture.type](pairs if picture.form == "map" else (value for _, value in pairs))
