"""Making a line breakpoint where the user points."""

import ast
from importlib.util import decode_source

from inspector.debugger.source import Place
from inspector.errors import Refusal
from inspector.protocol.tracing import LineBreak

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


def line_break(source: bytes, place: Place, condition: str = "") -> LineBreak:
    """On a line that runs: from a `def`, a comment or a blank line, it moves down to one."""
    try:
        compile(condition.strip() or "0", "<condition>", "eval")
    except (SyntaxError, ValueError) as error:
        raise Refusal(f"That is no Python expression: {error.args[0]}.") from None
    try:
        tree = ast.parse(decode_source(source))
    except (SyntaxError, ValueError):  # The graph's Python may be newer than ours.
        return LineBreak(*place, condition.strip())
    functions = [node for node in ast.walk(tree) if isinstance(node, _Function)]
    for function in reversed([each for each in functions if place.line in _lines(each)]):
        if (line := _next_to_run(function, place.line)) is not None:
            return LineBreak(place.file, line, condition.strip())
    raise Refusal("No function runs that line.")


def _lines(node: ast.stmt | ast.expr) -> range:
    first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
    return range(first, (node.end_lineno or first) + 1)


def _next_to_run(function: _Function, line: int) -> int | None:
    if isinstance(function, ast.Lambda):
        return function.body.lineno
    inner = (node for part in function.body for node in ast.walk(part))
    statements = [node for node in inner if isinstance(node, ast.stmt) and _runs(node)]
    holding = (s for s in statements if line in _lines(s) and not hasattr(s, "body"))
    following = (s for s in statements if s.lineno >= line)
    return min((s.lineno for s in (*holding, *following)), default=None)


def _runs(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr):
        return not isinstance(statement.value, ast.Constant)
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    return not isinstance(statement, ast.Global | ast.Nonlocal)
