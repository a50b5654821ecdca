"""Forking, and editing a value on a fork."""

from collections.abc import Mapping, Sequence
from typing import Any

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history.wording import names
from inspector.tui.controls.control import Control, short
from inspector.tui.controls.prompting import Prompting
from inspector.tui.dialogs import Dialog, Field, Form, prompt
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import Part
from inspector.tui.panes.trials import Tried
from inspector.tui.spans import Span
from inspector.tui.written import pretty, read_written
from inspector.values import MISSING, Path, Secret, format_path, parse_path, to_json

_AS_NODE = "As this node's output: a whole channel goes through its reducer, and routing is redone"


class Editing(Control):
    def fork(self) -> None:
        position, item = self.state.here, self.screen.selection.item
        fields = [
            Field("name", "Name of the new thread", placeholder="chosen for you if left empty")
        ]

        def accept(form: Mapping[str, str]) -> object:
            if isinstance(item, Tried):
                return self._store_trial(dialog, item, form["name"])
            return self._store(dialog, position, {}, name=form["name"])

        intro = "A fork is a new thread that starts here. Nothing runs yet."
        if isinstance(item, Tried):
            intro = "A new thread in which the step went as it did in this trial."
        dialog = Form("Fork", fields, accept, [(intro, "")], "Fork")
        self.screen.ask(dialog)

    def _store_trial(self, dialog: Dialog, tried: Tried, name: str) -> object:
        from inspector.replay import Cancel

        runs, cancel = self.session.runs, Cancel()
        return dialog.work(
            lambda: runs.fork_trial(tried.trial.verdict, name or None, cancel),
            lambda outcome: self._say_forked(outcome.thread, outcome.next),
            cancel.set,
        )

    def _say_forked(self, thread: str, upcoming: Sequence[str]) -> None:
        self.panes.show(self.panes.timeline)
        ahead = "r runs on" if self.state.here.checkpoint.ns else "Nothing is next"
        ahead = f"r runs {names(upcoming)}" if upcoming else ahead
        self.screen.say(f"Forked as {short(thread)}. {ahead}.", "good")

    def _store(
        self,
        dialog: Dialog,
        position: Position,
        edits: Mapping[Path, Any],
        name: str = "",
        as_node: str = "",
    ) -> object:
        from inspector.replay import Cancel

        runs, cancel = self.session.runs, Cancel()
        return dialog.work(
            lambda: runs.fork(position, edits, as_node or None, name or None, cancel),
            lambda fork: self._say_forked(fork.thread, fork.next),
            cancel.set,
        )

    def edit(self) -> None:
        if isinstance(part := self.screen.selection.item, Part):
            Prompting(self.session, self.screen).edit(part)
        elif path := self.screen.selection.path:
            self._edit(path)
        else:
            intro = "The value to change, such as order.total. In State or Diff, e takes the row."
            self.screen.ask(prompt("Edit", intro, lambda text: self._edit(parse_path(text))))

    def _edit(self, path: Path) -> None:
        position = self.state.here
        history, checkpoint = position

        def read() -> tuple[str, bool, str]:
            value = history.value_at(checkpoint, path)
            is_text = type(value) is str
            text = value if is_text else "" if value is MISSING else pretty(to_json(value))
            if not is_text and any(m in text for m in (Secret.MASK, '"$unreadable"', '"$unknown"')):
                raise Refusal(
                    f"{format_path(path)} holds a masked or unreadable value, which would be lost.",
                    "Edit a part inside it, or open with --reveal.",
                )
            pending = [] if "tool_calls" in path else history.record(checkpoint).sends()
            sends = names(send["node"] for send in pending)
            return text, is_text, sends

        self.jobs.start(Lane.VALUE, read, lambda found: self._ask_for_edit(position, path, *found))

    def _ask_for_edit(
        self, position: Position, path: Path, text: str, is_text: bool, sends: str
    ) -> None:
        from inspector.tui.value_dialog import ValueDialog

        def accept(written: str | None, form: Mapping[str, str]) -> object:
            if written == text:
                if not form["node"]:
                    raise Refusal("The value is as it was.", "To fork without an edit, use f.")
                edits = {}  # A reducer would add the value to itself.
            elif written is None:
                edits = {path: MISSING}
            else:
                edits = {path: written if is_text else read_written(written, text)}
            return self._store(dialog, position, edits, as_node=form["node"])

        intro: list[Span] = [(f"The new {'text' if is_text else 'value, as JSON'}. ", "")]
        intro.append(("It is set on a new fork; this thread stays as it is.", "dim"))
        if sends:
            intro.append(
                (
                    f"\n{sends} already has its own copy of its input."
                    " To rebuild it from the edit, name the node before it below.",
                    "warn",
                )
            )
        dialog = ValueDialog(
            f"Edit {format_path(path)}",
            intro,
            text,
            accept,
            verb="Fork",
            is_json=not is_text,
            fields=[Field("node", _AS_NODE, "", "optional")],
            removable=True,
        )
        self.screen.ask(dialog)
