"""An exception as the parent gets it: where it was raised, and whose fault it is."""

import os
import sysconfig
import traceback

from ...protocol.reports import Failure, Frame
from ..graph.ownership import is_users
from ..values.inert import without_keys

_OURS = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__)))) + os.sep
_STANDARD_LIBRARY = os.path.realpath(sysconfig.get_path("stdlib"))


def failure(error: BaseException, node: str | None = None) -> Failure:
    frames = traceback.extract_tb(error.__traceback__)
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(
            traceback.FrameSummary(error.filename, error.lineno, "<module>", line=error.text)
        )
    return Failure(
        type=type(error).__name__,
        message=without_keys(str(error)),
        node=node,
        traceback=without_keys("".join(traceback.format_exception(error))),
        frames=[
            Frame(f.filename, f.lineno or 0, f.name, f.line or "", is_users(f.filename))
            for f in frames
            if not f.filename.startswith((_OURS, "<frozen importlib"))
        ],
        causes=[without_keys(f"{type(cause).__name__}: {cause}") for cause in _causes(error)],
        ours=_raised_by_us(frames),
    )


def _raised_by_us(frames: list[traceback.FrameSummary]) -> bool:
    """Return whether the worker raised it, or Python on its behalf, outside the user's code."""
    files = [os.path.realpath(f.filename) for f in frames if not f.filename.startswith("<")]
    beyond_python = [f for f in files if not f.startswith(_STANDARD_LIBRARY) or "-packages" in f]
    return bool(beyond_python and beyond_python[-1].startswith(_OURS)) and not any(
        is_users(frame.filename) for frame in frames
    )


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while cause := chain[-1].__cause__ or (
        None if chain[-1].__suppress_context__ else chain[-1].__context__
    ):
        if cause in chain:
            break
        chain.append(cause)
    return chain[1:]
