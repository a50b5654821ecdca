"""Whether the user's code would catch even the exception with which we stop a task."""

import ast
import asyncio
import contextlib
import linecache
import sys
import traceback
from collections.abc import Iterator
from functools import cache
from typing import Any

from ..graph.ownership import is_users


def would_be_caught() -> bool:
    """Return whether any waiting line of the user's, on any thread or task, catches everything."""
    places = {(frame.f_code.co_filename, frame.f_lineno) for frame in _waiting_frames()}
    return any(
        line in lines for file, line in places if is_users(file) for lines in _catch_alls(file)
    )


def _waiting_frames() -> Iterator[Any]:
    for innermost in sys._current_frames().values():
        yield from (frame for frame, _ in traceback.walk_stack(innermost))
    with contextlib.suppress(RuntimeError):  # No event loop runs on this thread.
        for task in asyncio.all_tasks():
            waiting: Any = task.get_coro()
            while frame := getattr(waiting, "cr_frame", None):
                yield frame
                waiting = waiting.cr_await


@cache
def _catch_alls(file: str) -> list[range]:
    """Return the lines under a bare `except`, or under anything that takes a `BaseException`."""
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):
        return []
    return [
        range(node.lineno, (node.end_lineno or node.lineno) + 1)
        for node in ast.walk(tree)
        if isinstance(node, ast.Try | ast.With | ast.Call) and _catches_all(node)
    ]


def _catches_all(node: ast.Try | ast.With | ast.Call) -> bool:
    if isinstance(node, ast.Call):
        return any(keyword.arg == "return_exceptions" for keyword in node.keywords)
    caught = node.items if isinstance(node, ast.With) else [each.type for each in node.handlers]
    return any(each is None or "BaseException" in ast.unparse(each) for each in caught)
