"""Running one command for a tool, and giving a bounded part of what it prints.

Each has a process of its own: it can be stopped, and sees the code and the rows as they are now.
"""

import asyncio
import codecs
import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from typing import Any

from mcp.server.mcpserver.exceptions import ToolError

PAGE = 8000
SECONDS = 300
_MOST_NOTICES = 1500
# The words go by a pipe, since an address may hold a password and a command line is public.
_PROGRAM = (
    "import json, sys; sys.argv[1:] = json.load(sys.stdin);"
    " from inspector.cli.main import main; main()"
)


def words(command: str, arguments: Sequence[str | None], **options: Any) -> list[str]:
    """Return a command's words, so spelled that no text of the agent's becomes an option."""

    def flags() -> Iterator[str]:
        for name, given in options.items():
            for value in given if isinstance(given, list) else [given]:
                flag = f"--{name.replace('_', '-')}"
                if value is not None and value is not False:
                    yield flag if value is True else f"{flag}={value}"

    return [command, *flags(), "--", *(each for each in arguments if each is not None)]


async def call(command: list[str], offset: int | None = 0) -> str:
    """Run a command, and return a page of its output.

    With None for `offset` the command acts, so it runs to its end and has no second page.
    """
    pipe = subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", _PROGRAM, stdin=pipe, stdout=pipe, stderr=pipe
    )
    assert process.stdin and process.stdout and process.stderr
    notices = asyncio.ensure_future(_end_of(process.stderr))
    try:
        async with asyncio.timeout(SECONDS):
            process.stdin.write(json.dumps(command).encode())
            process.stdin.close()
            text = await _page_of(process.stdout, offset or 0)
            if offset is not None and len(text) > PAGE:
                return _with_next_offset(text, offset)
            await _end_of(process.stdout)
            status, said = await process.wait(), await notices
    except TimeoutError:
        raise ToolError(f"Stopped after {SECONDS} seconds. Ask for less at a time.") from None
    finally:
        notices.cancel()
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
    if status == 2:
        raise ToolError(said)
    if len(text) > PAGE:
        text = f"{text[:PAGE]}\n[Cut here. `show` and `diff` give the rest.]"
    return "\n".join(filter(None, [text.rstrip("\n"), said]))


def _with_next_offset(text: str, offset: int) -> str:
    end = text.rfind("\n", PAGE // 2, PAGE) + 1 or PAGE
    return f"{text[:end]}\n[There is more. Narrow the question, or give offset={offset + end}.]"


async def _page_of(stream: asyncio.StreamReader, offset: int) -> str:
    """Read from `offset` on: a little over a page, if there is that much."""
    decode, text = codecs.getincrementaldecoder("utf-8")("replace").decode, ""
    while len(text) <= PAGE and (data := await stream.read(1 << 16)):
        read = decode(data)
        text, offset = text + read[offset:], max(offset - len(read), 0)
    return text


async def _end_of(stream: asyncio.StreamReader) -> str:
    last = b""
    while data := await stream.read(1 << 16):
        last = (last + data)[-2 * _MOST_NOTICES :]
    text = last.decode(errors="replace").strip()
    return text if len(text) <= _MOST_NOTICES else f"[…] {text[-_MOST_NOTICES:]}"
