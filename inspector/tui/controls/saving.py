"""Taking things off the screen: the clipboard, JSON, Mermaid and a thread's own file."""

import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inspector.analysis.diff.checkpoints import diff_document
from inspector.analysis.shape import mermaid, observe
from inspector.errors import Refusal
from inspector.history.documents import state_document
from inspector.history.wording import counted
from inspector.tui.dialogs import prompt
from inspector.tui.panes.diff import diff_of
from inspector.tui.panes.graph import shape_of
from inspector.values import MISSING, to_json

if TYPE_CHECKING:
    from inspector.tui.app import Inspector


class Saving:
    def __init__(self, app: "Inspector") -> None:
        self._app = app

    def copy(self) -> None:
        row = self._app.selection

        def text() -> str:
            if row.value is MISSING:
                return "".join(text for text, _ in row.spans)
            return str(row.value) if isinstance(row.value, str) else _json(to_json(row.value))

        def copy(copied: str) -> None:
            self._app.copy_to_clipboard(copied.encode(errors="backslashreplace").decode())
            self._app.say(f"Copied {counted(len(copied), 'character')}.")

        self._app.jobs.start("value", text, copy)

    def state(self) -> None:
        view = self._app.view
        self._save_text(
            "state", ".json", lambda: _json(state_document(*view.position, internal=view.internal))
        )

    def diff(self) -> None:
        view = self._app.view
        self._save_text("diff", ".json", lambda: _json(diff_document(diff_of(view))))

    def graph(self) -> None:
        view = self._app.view
        history, path = view.position.history, view.position.path
        self._save_text("graph", ".mmd", lambda: mermaid(shape_of(view, observe(history, path))))

    def thread(self) -> None:
        from inspector.history import History
        from inspector.replay import export

        db, thread = self._app.db, self._app.here.thread
        self._save("thread", ".db", lambda file: export(History(db, thread), str(file)))

    def _save_text(self, what: str, suffix: str, text: Callable[[], str]) -> None:
        def write(file: Path) -> None:
            content = text().rstrip("\n") + "\n"
            try:
                with file.open("x", encoding="utf-8", errors="backslashreplace") as out:
                    out.write(content)
            except OSError as error:
                raise Refusal(
                    f"{file} cannot be created ({error.strerror}).", "Give another name."
                ) from None

        self._save(what, suffix, write)

    def _save(self, what: str, suffix: str, write: Callable[[Path], object]) -> None:
        app = self._app

        def accept(name: str) -> object:
            file = Path(os.path.expanduser(name))
            return dialog.work(lambda: write(file), lambda _: app.say(f"Saved {file}.", "good"))

        stem = re.sub(r"[^\w-]+", "_", app.here.thread)[:60]
        dialog = prompt(
            f"Save the {what}", "The name of a new file.", accept, f"{stem}-{what}{suffix}"
        )
        app.push_screen(dialog)


def _json(document: Any) -> str:
    return json.dumps(document, ensure_ascii=False, indent=2)
