"""Taking things off the screen: the clipboard, JSON, Mermaid and a thread's own file."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from inspector.analysis.diff.checkpoints import diff_document
from inspector.analysis.shape import mermaid, observe
from inspector.debugger.saved import bookmark_notes
from inspector.debugger.source import shape_of
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.documents import state_document
from inspector.history.wording import counted, short_id
from inspector.storage.new_files import write_text
from inspector.tui.controls.control import Control
from inspector.tui.dialogs import Dialog, prompt
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import SelectedPart
from inspector.tui.panes.pane import Snapshot
from inspector.tui.panes.reading import diff_of
from inspector.values import MISSING, to_json
from inspector.values.secrets import masked

if TYPE_CHECKING:
    from inspector.analysis.calls import ModelCall


class Saving(Control):
    def copy(self) -> None:
        row = self.screen.selection

        def text() -> str:
            if row.value is MISSING:
                return "".join(text for text, _ in row.spans)
            return str(row.value) if isinstance(row.value, str) else _json(to_json(row.value))

        def copy(copied: str) -> None:
            self.screen.copy_to_clipboard(masked(copied).encode(errors="backslashreplace").decode())
            self.screen.say(f"Copied {counted(len(copied), 'character')}.")

        self.jobs.start(Lane.VALUE, text, copy)

    def save_state(self) -> None:
        here, internal = self.state.here, self.state.internal
        self._save_text("state", ".json", lambda: _json(state_document(*here, internal=internal)))

    def request(self) -> None:
        from inspector.analysis.calls import request_document

        selected, models = self.screen.selection.item, self.session.models

        def ask(calls: Sequence["ModelCall"]) -> None:
            calls = (
                [selected.call] if isinstance(selected, SelectedPart) and selected.call else calls
            )
            if not (request := next((call.request for call in calls if call.request), None)):
                raise Refusal(
                    "No request is known at this step.", "Press 4 and Enter to rebuild it."
                )
            self._save_text("request", ".json", lambda: _json(request_document(request)))

        self.jobs.start(Lane.VALUE, lambda: models.in_focus().calls, ask)

    def diff(self) -> None:
        view = Snapshot.of(self.state)
        self._save_text("diff", ".json", lambda: _json(diff_document(diff_of(view))))

    def graph(self) -> None:
        graph, history, path = self.state.graph, self.state.here.history, self.state.here.path
        self._save_text(
            "graph", ".mmd", lambda: mermaid(shape_of(graph, path, observe(history, path)))
        )

    def thread(self) -> None:
        from inspector.replay import export
        from inspector.sources import parse_file

        db, thread = self.state.db, self.state.here.thread
        self._save(
            "thread",
            ".db",
            lambda f: export(History(db, thread), parse_file(str(f)), bookmarks=bookmark_notes(db)),
        )

    def _save_text(self, what: str, suffix: str, text: Callable[[], str]) -> None:
        self._save(what, suffix, lambda file: write_text(file, masked(text()).rstrip("\n") + "\n"))

    def _save(self, what: str, suffix: str, write: Callable[[Path], object]) -> None:
        def accept(name: str) -> object:
            file = Path(os.path.expanduser(name))

            def work() -> list[Path]:
                write(file)
                return [file]

            return write_file(dialog, work, lambda _: self.screen.say(f"Saved {file}.", "good"))

        stem = re.sub(r"[^\w-]+", "_", short_id(self.state.here.thread))[:60]
        dialog = prompt(
            f"Save the {what}", "Type the name of a new file.", accept, f"{stem}-{what}{suffix}"
        )
        self.screen.ask(dialog)


def write_file(
    dialog: Dialog, write: Callable[[], list[Path]], done: Callable[[list[Path]], object]
) -> object:
    """Create files for a dialog. `write` returns them, and they are removed if the user cancels."""
    cancelled = Event()

    def work() -> list[Path]:
        files = write()
        if cancelled.is_set():
            for file in files:
                file.unlink(missing_ok=True)
            raise Refusal("Cancelled.")
        return files

    return dialog.work(work, done, cancelled.set)


def _json(document: Any) -> str:
    return json.dumps(masked(document), ensure_ascii=False, indent=2)
