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
from inspector.tui.dialogs import Dialog, Field, Form, prompt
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
        from inspector import page
        from inspector.replay import export
        from inspector.sources import parse_file
        from inspector.views.trials import tally_rows

        db, thread, tally = self.state.db, self.state.here.thread, self.state.trials

        def write(file: Path, note: str) -> None:
            history = History(db, thread)
            if not page.is_page(str(file)):
                marks = {(name, id): text for name, id, text in bookmark_notes(db)}
                if note:  # A database keeps it as a bookmark on the last step.
                    head = thread, history.head.id
                    marks[head] = f"{note} {marks.get(head, '')}".strip()
                bookmarks = [(*place, text) for place, text in marks.items()]
                export(history, parse_file(str(file)), bookmarks=bookmarks)
                return
            # The latest trials may be of another thread, whose texts must not go along.
            results = []
            if tally and any(arm.task.history.thread == thread for arm in tally.arms):
                results.append(page.Section("Trials", list(tally_rows(tally))))
            page.save(history, str(file), note=note, results=results)

        kinds = "A new file: .html is a page, .md a report, and any other a database"
        fields = [
            Field("file", kinds, self._name("run", ".html")),
            Field("note", "A note for the reader, if you like"),
        ]
        dialog: Dialog = Form(
            "Export this thread",
            fields,
            lambda form: self._write(dialog, form["file"], lambda file: write(file, form["note"])),
        )
        self.screen.ask(dialog)

    def _save_text(self, what: str, suffix: str, text: Callable[[], str]) -> None:
        def write(file: Path) -> None:
            write_text(file, masked(text()).rstrip("\n") + "\n")

        dialog: Dialog = prompt(
            f"Save the {what}",
            "Type the name of a new file.",
            lambda name: self._write(dialog, name, write),
            self._name(what, suffix),
        )
        self.screen.ask(dialog)

    def _name(self, what: str, suffix: str) -> str:
        stem = re.sub(r"[^\w-]+", "_", short_id(self.state.here.thread))[:60]
        return f"{stem}-{what}{suffix}"

    def _write(self, dialog: Dialog, name: str, write: Callable[[Path], object]) -> object:
        file = Path(os.path.expanduser(name))

        def work() -> list[Path]:
            write(file)
            return [file]

        return write_file(dialog, work, lambda _: self.screen.say(f"Saved {file}.", "good"))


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
