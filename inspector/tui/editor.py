"""Handing the terminal to the user's editor."""

import os
import shlex
import shutil
import subprocess
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from textual.app import App

from inspector.errors import Refusal

_GO_TO_FLAG = ("code", "code-insiders", "codium", "cursor")
_COLON_LINE = ("subl", "zed", "hx")


def editor_command(file: str, line: int) -> list[str]:
    on_windows = os.name == "nt"
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    try:
        # A backslash is part of a path there, and its quotes stay on a word.
        words = shlex.split(editor, posix=not on_windows)
    except ValueError as error:
        raise Refusal(f"$EDITOR is not a command ({error}).", "Mend its quotes.") from None
    words = [word.strip('"') for word in words] if on_windows else words
    if not words or os.path.isfile(editor):
        words = [editor.strip() or ("notepad" if on_windows else "vi")]
    name, file = Path(words[0]).stem.lower(), os.path.abspath(file)
    command = [shutil.which(words[0]) or words[0], *words[1:]]  # It finds `code.cmd` too.
    if name in _GO_TO_FLAG + _COLON_LINE:
        return [*command, *(["-g"] if name in _GO_TO_FLAG else []), f"{file}:{line}"]
    if name == "notepad++":
        return [*command, f"-n{line}", file]
    return [*command, file] if name == "notepad" else [*command, f"+{line}", file]


def edit_file(app: App[Any], file: str, line: int = 1) -> None:
    command = editor_command(file, line)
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
