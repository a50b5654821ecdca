"""Handing the terminal to the user's editor."""

import os
import shlex
import subprocess
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from textual.app import App

from inspector.errors import Refusal

_GO_TO_FLAG = ("code", "code-insiders", "codium", "cursor")
_COLON_LINE = ("subl", "zed", "hx")


def edit_file(app: App[Any], file: str, line: int = 1) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        command = shlex.split(editor) or ["vi"]
        name, file = Path(command[0]).stem, os.path.abspath(file)
        if name in _GO_TO_FLAG + _COLON_LINE:
            command += [*(["-g"] if name in _GO_TO_FLAG else []), f"{file}:{line}"]
        else:
            command += [f"+{line}", file]
    except ValueError as error:
        raise Refusal(f"$EDITOR is not a command ({error}).", "Mend its quotes.") from None
    failure = None
    with nullcontext() if app.is_headless else app.suspend():
        try:  # An exception would leave the screen suspended.
            subprocess.run(command, check=False)
        except OSError as error:
            failure = Refusal(f"{command[0]} did not start ({error.strerror}).", "Set $EDITOR.")
    if failure:
        raise failure


def edit_text(app: App[Any], text: str, suffix: str) -> str:
    with TemporaryDirectory(prefix="inspector-") as folder:
        file = Path(folder, f"value{suffix}")
        file.write_text(text + "\n", encoding="utf-8", errors="backslashreplace", newline="")
        edit_file(app, str(file))
        try:
            return file.read_text(encoding="utf-8-sig").removesuffix("\n")
        except (OSError, UnicodeError) as error:
            raise Refusal(
                f"The edited file cannot be read ({error}).", "Save it as UTF-8."
            ) from None
