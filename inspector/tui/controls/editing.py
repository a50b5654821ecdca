"""Forking, and editing a value on a fork."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history.wording import names, short_id
from inspector.tui.controls.control import Control
from inspector.tui.controls.explaining import Explaining
from inspector.tui.controls.prompting import Prompting
from inspector.tui.dialogs import Dialog, Field, Form, prompt
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import SelectedPart
from inspector.values import MISSING, Path, Secret, Value, format_path, parse_path, to_json
from inspector.values.typed import editable, read_typed
from inspector.views.rows import Span

if TYPE_CHECKING:
    from inspector.replay import Trial

_AS_NODE = "Optional: treat it as this node's output, so that reducers and routing apply"


class Editing(Control):
    def fork(self) -> None:
        from inspector.replay import Trial

        position, item = self.state.here, self.screen.selection.item
        fields = [
            Field("name", "Name of the new thread", placeholder="chosen for you if left empty")
        ]

        def accept(form: Mapping[str, str]) -> object:
            if isinstance(item, Trial):
                return self._store_trial(dialog, item, form["name"])
            return self._store(dialog, position, {}, name=form["name"])

        intro = "A fork is a new thread that starts here. Nothing runs yet."
        if isinstance(item, Trial):
            intro = "This makes a new thread in which the step went as it did in this trial."
        dialog = Form("Fork", fields, accept, [(intro, "")], "Fork")
        self.screen.ask(dialog)

    def _store_trial(self, dialog: Dialog, trial: "Trial", name: str) -> object:
        from inspector.replay import Cancel

        runs, cancel = self.session.runs, Cancel()
        return dialog.work(
            lambda: runs.fork_trial(trial.verdict, name or None, cancel),
            lambda outcome: self._say_forked(outcome.thread, outcome.next),
            cancel.set,
        )

    def _say_forked(self, thread: str, upcoming: Sequence[str]) -> None:
        self.panes.show(self.panes.timeline)
        ahead = "Press r to run on" if self.state.here.checkpoint.ns else "Nothing is next"
        ahead = f"Press r to run {names(upcoming)}" if upcoming else ahead
        self.screen.say(f"Forked as {short_id(thread)}. {ahead}.", "good")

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
        from inspector.views.cause import Blamed

        if isinstance(part := self.screen.selection.item, Blamed):
            history, fragment = part
            if fragment.span:
                Explaining(self.session, self.screen).mend(history, fragment)
            else:
                start = Position(history, history.by_id[fragment.checkpoint])
                self._edit(parse_path(fragment.path), start)
        elif isinstance(part, SelectedPart):
            Prompting(self.session, self.screen).edit(part)
        elif path := self.screen.selection.path:
            self._edit(path)
        else:
            intro = (
                "Type the value's path, such as order.total. Or select it in a tab, and press e."
            )
            self.screen.ask(prompt("Edit", intro, lambda text: self._edit(parse_path(text))))

    def _edit(self, path: Path, at: Position | None = None) -> None:
        position = at or self.state.here
        history, checkpoint = position

        def read() -> tuple[Value, str, str]:
            value = history.value_at(checkpoint, path)
            is_text = type(value) is str
            text = value if is_text else "" if value is MISSING else editable(to_json(value))
            if not is_text and any(m in text for m in (Secret.MASK, '"$unreadable"', '"$unknown"')):
                raise Refusal(
                    f"{format_path(path)} holds a masked or unreadable value, which would be lost.",
                    "Edit a part inside it, or open with --reveal.",
                )
            pending = [] if "tool_calls" in path else history.record(checkpoint).sends()
            sends = names(send["node"] for send in pending)
            return value, text, sends

        self.jobs.start(Lane.VALUE, read, lambda found: self._ask_for_edit(position, path, *found))

    def _ask_for_edit(
        self, position: Position, path: Path, old: Value, text: str, sends: str
    ) -> None:
        from inspector.tui.value_dialog import ValueDialog

        is_text = type(old) is str

        def accept(written: str | None, form: Mapping[str, str]) -> object:
            if written == text:
                if not form["node"]:
                    raise Refusal("The value is as it was.", "To fork without an edit, use f.")
                edits = {}  # A reducer would add the value to itself.
            elif written is None:
                edits = {path: MISSING}
            else:
                edits = {path: written if is_text else read_typed(written, old)}
            return self._store(dialog, position, edits, as_node=form["node"])

        intro: list[Span] = [(f"Write the new {'text' if is_text else 'value as JSON'}. ", "")]
        intro.append(("It goes to a fork; this thread stays as it is.", "dim"))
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
            fields=[Field("node", _AS_NODE, "", "a node's name")],
            removable=True,
        )
        self.screen.ask(dialog)
