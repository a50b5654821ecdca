"""The standard streams: UTF-8 in a pipe or a file, and no traceback if they take no more."""

import errno
import io
import os
import sys
from typing import Any, TextIO

# Windows gives EINVAL for a pipe whose reader has left.
_READER_LEFT = (errno.EPIPE, errno.EINVAL)


class _Redirected(io.FileIO):
    _failed = False

    def write(self, data: Any) -> int:
        if self._failed:
            return len(data)
        try:
            return super().write(data)
        except OSError as error:
            self._failed = True
            if self.fileno() != 2 and error.errno not in _READER_LEFT:
                sys.stderr.write(f"Standard output cannot be written: {error.strerror}.\n")
            # Not 2, which says that nothing was stored.
            raise SystemExit(1) from None


def prepare_streams() -> None:
    # One that was closed gets its number back, which a database would otherwise take.
    sys.stdin = sys.stdin or open(os.devnull, encoding="utf-8")  # noqa: SIM115
    sys.stdout = _prepared(sys.stdout, closed_as=os.O_RDONLY, by_line=False)
    sys.stderr = _prepared(sys.stderr, closed_as=os.O_WRONLY, by_line=True)


def _prepared(stream: TextIO | None, *, closed_as: int, by_line: bool) -> TextIO:
    if isinstance(stream, io.TextIOWrapper) and stream.isatty():
        stream.reconfigure(errors="backslashreplace")
        return stream
    descriptor = stream.fileno() if stream else os.open(os.devnull, closed_as)
    return io.TextIOWrapper(
        io.BufferedWriter(_Redirected(descriptor, "w", closefd=False)),
        encoding=stream.encoding if stream and "PYTHONIOENCODING" in os.environ else "utf-8",
        errors="backslashreplace",
        line_buffering=by_line or getattr(stream, "write_through", False),
    )
