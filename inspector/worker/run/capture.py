"""What the user's code says: prints, logs and its models' text, each with its node."""

import io
import logging
import os
import sys
import threading
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler

from ...protocol.refusal import Remedy
from ...protocol.reports import Output
from ..link import Link

running_node: ContextVar[str | None] = ContextVar("running_node", default=None)

_LONGEST_LINE = 1 << 16


class _Stream(io.TextIOWrapper):
    """Sends lines with their node. Bytes, and other processes' output, take the real descriptor."""

    def __init__(self, link: Link, name: str, descriptor: int) -> None:
        super().__init__(io.FileIO(descriptor, "w", closefd=False), encoding="utf-8")
        self._link, self._name, self._process = link, name, os.getpid()
        self._unended: dict[str | None, io.StringIO] = {}
        self._lock = threading.RLock()

    def write(self, text: str) -> int:
        if os.getpid() != self._process:
            self.buffer.write(text.encode(errors="replace"))
            return len(text)
        lines, newline, rest = str.rpartition(text, "\n")
        with self._lock:
            if newline:
                self._send(lines + newline)
            if rest:
                unended = self._unended.setdefault(running_node.get(), io.StringIO())
                unended.write(rest)
                if unended.tell() >= _LONGEST_LINE:
                    self._send("")
        return len(text)

    def flush(self) -> None:
        if os.getpid() == self._process:
            with self._lock:
                self._send("")

    def _send(self, ending: str) -> None:
        node = running_node.get()
        unended = self._unended.pop(node, None)
        if text := (unended.getvalue() if unended else "") + ending:
            self._link.send(Output(self._name, text, node))


_streams: list[_Stream] = []


def end_lines() -> None:
    """Send what the running node has printed without a newline."""
    for stream in _streams:
        stream.flush()


class _Log(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__(logging.INFO)
        self._link = link
        self.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record) + "\n"
        self._link.send(Output("log", text, running_node.get()))


def capture_output(link: Link) -> None:
    _streams[:] = _Stream(link, "stdout", 1), _Stream(link, "stderr", 2)
    sys.stdout, sys.stderr = _streams
    # Not a handler of the root logger, which would turn the user's basicConfig() into a no-op.
    logging.lastResort = _Log(link)
    # What the serializer would warn of is checked, and reported, before a run.
    logging.getLogger("langgraph.checkpoint.serde").setLevel(logging.ERROR)
    sys.breakpointhook = lambda *_, **__: link.notice(
        "breakpoint() was passed over: verify the node under the debugger.", Remedy("pdb")
    )


class Tokens(BaseCallbackHandler):
    """Reports a model's text. It makes no model stream, which would change the stored reply."""

    run_inline = True
    ignore_chain = True

    def __init__(self, link: Link) -> None:
        self._link = link
        self._streamed: set[Any] = set()

    def on_llm_new_token(self, token: Any, *, run_id: Any, **details: Any) -> None:
        self._streamed.add(run_id)
        self._report(token if isinstance(token, str) else getattr(details["chunk"], "text", ""))

    def on_llm_end(self, response: Any, *, run_id: Any, **_: Any) -> None:
        if run_id not in self._streamed:
            self._report("".join(each.text for group in response.generations for each in group))
        self._streamed.discard(run_id)
        self._report("\n")

    def _report(self, text: str) -> None:
        if text:
            self._link.send(Output("token", str(text), running_node.get()))
