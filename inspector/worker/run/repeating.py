"""Telling a question that is asked again and again from one that has changed its place."""

import ast
import linecache
import traceback
from contextlib import suppress

from ..graph.ownership import is_users


def is_asked_in_a_loop() -> bool:
    """Return whether the user's line that asks now is in a loop that can repeat its question."""
    for frame, line in traceback.walk_stack(None):
        if is_users(file := frame.f_code.co_filename):
            linecache.checkcache(file)
            with suppress(SyntaxError):
                tree = ast.parse("".join(linecache.getlines(file)))
                if any(_repeats(node, line) for node in ast.walk(tree)):
                    return True
    return False


def _repeats(loop: ast.AST, line: int) -> bool:
    """A loop over a list of questions does not: that list may be in another order today."""
    if not isinstance(loop, ast.While | ast.For):
        return False
    can_repeat = isinstance(loop, ast.While) or ast.unparse(loop.iter).startswith("range(")
    return can_repeat and loop.lineno <= line <= (loop.end_lineno or 0)
