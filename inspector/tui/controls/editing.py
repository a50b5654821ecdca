"""Forking, editing a value, answering an interrupt, and giving the graph an input."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from inspector.debugger.answers import Offer, offers, template
from inspector.debugger.live import rerun_point
from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history import Interrupt
from inspector.history.wording import names
from inspector.replay import Assignment, Fork, GraphInfo, Start
from inspector.replay.runs.approvals import as_approval
from inspector.tui.dialogs import Choice, Dialog, Field, Form, prompt
from inspector.tui.settings import read_json, read_settings, settings_fields
from inspector.tui.spans import Span
from inspector.tui.value_dialog import ValueDialog
from inspector.values import MISSING, Path, Secret, format_path, parse_path, preview, to_json

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_LONGEST_QUESTION = 3000


class Editing:
    def __init__(self, app: "Inspector") -> None:
        self._app = app

    def fork(self) -> None:
        position = self._app.here
        fields = [
            Field("name", "Name of the new thread", placeholder="chosen for you if left empty")
        ]
        intro = [("A fork is a new thread that starts here. Nothing runs yet.", "")]
        dialog: Form = Form(
            "Fork",
            fields,
            lambda form: self._store(dialog, position, name=form["name"]),
            intro,
            "Fork",
        )
        self._app.push_screen(dialog)

    def _store(
        self,
        dialog: Dialog,
        position: Position,
        edits: Sequence[Assignment] = (),
        name: str = "",
        as_node: str = "",
    ) -> object:
        app = self._app
        at = None if position.at_head else position.checkpoint
        where = replace(app.running.where, name=name or None)
        start = Start(position.history, at, edits, as_node or None, where)

        def stored(fork: Fork) -> None:
            app.running.release()
            app.use_database(fork.destination.target, fork.thread)
            app.navigation.track(
                fork.thread, at.id if at and not as_node else None, lambda: arrived(fork)
            )

        def arrived(fork: Fork) -> None:
            if app.live:
                app.running.front = fork.thread, app.here.checkpoint.id
            app.catalogue.refresh()
            app.panes.show(app.panes.timeline)
            ahead = (
                f"r runs {names(fork.next)}"
                if fork.next
                else "r runs on"
                if at and at.ns
                else "Nothing is next"
            )
            app.say(f"Forked as {fork.thread}. {ahead}.", "good")

        replayer, options = app.project.replayer, app.running.options
        return dialog.work(lambda: replayer.fork(start, options, app.project.report), stored)

    def edit(self) -> None:
        if path := self._app.selection.path:
            self._edit(path)
        else:
            intro = "The value to change, such as order.total. In State or Diff, e takes the row."
            self._app.push_screen(prompt("Edit", intro, lambda text: self._edit(parse_path(text))))

    def _edit(self, path: Path) -> None:
        position = self._app.here
        history, checkpoint = position

        def read() -> tuple[str, bool, str]:
            value = history.value_at(checkpoint, path)
            is_text = type(value) is str
            text = value if is_text else "" if value is MISSING else _pretty(to_json(value))
            if not is_text and any(m in text for m in (Secret.MASK, '"$unreadable"', '"$unknown"')):
                raise Refusal(
                    f"{format_path(path)} holds a masked or unreadable value, which would be lost.",
                    "Edit a part inside it, or open with --reveal.",
                )
            pending = [] if "tool_calls" in path else history.record(checkpoint).sends()
            sends = names(send["node"] for send in pending)
            return text, is_text, sends

        self._app.jobs.start(
            "value", read, lambda found: self._ask_for_edit(position, path, *found)
        )

    def _ask_for_edit(
        self, position: Position, path: Path, text: str, is_text: bool, sends: str
    ) -> None:
        def accept(written: str | None, form: Mapping[str, str]) -> object:
            if written == text and not form["node"]:
                raise Refusal("The value is as it was.", "To fork without an edit, use f.")
            value = MISSING if written is None else written if is_text else _read(written, text)
            return self._store(dialog, position, [Assignment(path, value)], as_node=form["node"])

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
        node = Field(
            "node", "As the output of this node, so that routing is decided again", "", "optional"
        )
        dialog = ValueDialog(
            f"Edit {format_path(path)}",
            intro,
            text,
            accept,
            verb="Fork",
            is_json=not is_text,
            fields=[node],
            removable=True,
        )
        self._app.push_screen(dialog)

    def answer(self) -> None:
        app, position = self._app, self._app.here

        def questions() -> list[Interrupt]:
            history, checkpoint = position
            if rerun_point(position) is None and (waiting := history.status(checkpoint).interrupts):
                return list(waiting)
            return [question for task in history.tasks(checkpoint) for question in task.interrupts]

        def ask(found: list[Interrupt]) -> None:
            if not found:
                raise Refusal("Nothing was asked at this step.", "Go to a step marked ‖.")
            if len(found) == 1:
                self._ask_for_answer(position, found[0])
                return
            options = [[(preview(question.value, 70), "")] for question in found]
            pick = Choice(
                "Which question?", options, lambda at: self._ask_for_answer(position, found[at])
            )
            app.push_screen(pick)

        app.jobs.start("value", questions, ask)

    def _ask_for_answer(self, position: Position, question: Interrupt) -> None:
        app, offered = self._app, offers(question)
        intro = _question_text(question)

        def send(value: Any) -> None:
            given = {"answers": {question.id: value}} if question.id else {"answer": value}
            app.running.resume(position, app.running.usual_goal(), **given)

        def write(offer: Offer) -> None:
            is_text = offer.value == ""
            text = "" if is_text or offer.value is None else _pretty(offer.value)

            def accept(written: str | None, _: object) -> None:
                send(offer.finish(written if is_text else _read(written or "", text)))

            how = [*intro, (f"\n\n{offer.asks}", "dim")]
            app.push_screen(
                ValueDialog("Answer", how, text, accept, verb="Answer", is_json=not is_text)
            )

        shape = template(to_json(question.schema))
        how = "Your answer, as JSON or plain text." if shape is None else "Your answer."
        choices = [*offered, Offer("something else", shape, how)]

        def choose(at: int) -> None:
            if choices[at].asks:
                write(choices[at])
            else:
                send(choices[at].value)

        if offered:
            options = [[(offer.label + "…" * bool(offer.asks), "")] for offer in choices]
            app.push_screen(Choice("Answer", options, choose, intro))
        else:
            choose(0)

    def new_turn(self) -> None:
        app, position = self._app, self._app.here
        root = position.to(position.history.stack(position.checkpoint)[0])
        self._ask_for_input(
            "New turn",
            lambda value: app.running.resume(root, app.running.usual_goal(), input=value),
            only_messages=True,
        )

    def new_thread(self) -> None:
        self._ask_for_input("New thread", self._app.running.start_thread, only_messages=False)

    def _ask_for_input(
        self, heading: str, run: Callable[[Any], None], *, only_messages: bool
    ) -> None:
        def ask(graph: GraphInfo) -> None:
            start = template(graph.input_schema)
            if only_messages and isinstance(start, dict) and "messages" in start:
                start = {"messages": start["messages"]}
            intro = [(f"The input of {graph.label}, as JSON. Delete what you do not need.", "dim")]
            text = _pretty({} if start is None else start)
            self._app.push_screen(
                ValueDialog(heading, intro, text, lambda t, _: run(read_json(t or "")), verb="Run")
            )

        self._app.project.load(ask)

    def settings(self) -> None:
        running = self._app.running

        def accept(form: Mapping[str, str]) -> None:
            running.options = read_settings(form, running.options)
            running.release()

        fields = settings_fields(running.options, self._app.project.graph)
        self._app.push_screen(Form("Run settings", fields, accept, verb="Keep"))


def _pretty(value: Any) -> str:
    short = json.dumps(value, ensure_ascii=False)
    return short if len(short) <= 60 else json.dumps(value, ensure_ascii=False, indent=2)


def _read(written: str, started_as: str) -> Any:
    """A slip in a list or a map must not turn the whole of it into text."""
    try:
        return read_json(written)
    except Refusal:
        if started_as.startswith(("{", "[")) or written.startswith(("{", "[")):
            raise
        return written


def _question_text(question: Interrupt) -> list[Span]:
    value = to_json(question.value)
    spans: list[Span] = []
    if approval := as_approval(question.value):
        for call in approval.calls:
            arguments = json.dumps(call["args"], ensure_ascii=False)
            spans += [(f"\n{call['name']}  ", "node"), (arguments, "")]
        return [("The agent wants to call:", "dim"), *spans]
    for name, field in value.items() if isinstance(value, dict) else [("", value)]:
        text = field if isinstance(field, str) else json.dumps(field, ensure_ascii=False)
        cut = "…" * (len(text) > _LONGEST_QUESTION)
        spans += [
            ("\n" * bool(spans) + f"{name}  " * bool(name), "key"),
            (text[:_LONGEST_QUESTION] + cut, ""),
        ]
    if question.schema:
        spans += [("\nschema  ", "key"), (preview(question.schema, 400), "dim")]
    return spans
