"""Giving the graph what it runs on: an answer, an input, or its context and config."""

import json
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history import Interrupt
from inspector.tui.controls.launching import Launching
from inspector.tui.dialogs import Choice, Form
from inspector.tui.lanes import Lane
from inspector.values import preview, to_json
from inspector.values.questions import question_line
from inspector.values.typed import editable, read_json, read_typed
from inspector.views.rows import Span

if TYPE_CHECKING:
    from concurrent.futures import Future

    from inspector.debugger.runs import PauseOrEnd
    from inspector.replay import GraphInfo

_LONGEST_QUESTION = 3000


class Supplying(Launching):
    def answer(self) -> None:
        from inspector.debugger.answers import open_questions

        here = self.state.here

        def look() -> tuple[Position, list[Interrupt]]:
            # A row is marked ‖ for a question that its own node asked, one checkpoint before.
            found, start = open_questions(here), here.history.parent(here.checkpoint)
            if found or not start:
                return here, found
            return here.to(start), open_questions(here.to(start))

        def ask(position: Position, found: list[Interrupt]) -> None:
            if not found:
                raise Refusal("Nothing was asked at this step.", "Go to a step marked ‖.")
            if len(found) == 1:
                self._ask_for_answer(position, found[0])
                return
            options = [[(question_line(question.value, 70), "")] for question in found]
            pick = Choice(
                "Which question?", options, lambda at: self._ask_for_answer(position, found[at])
            )
            self.screen.ask(pick)

        self.jobs.start(Lane.VALUE, look, lambda found: ask(*found))

    def _ask_for_answer(self, position: Position, question: Interrupt) -> None:
        from inspector.debugger.answers import Offer, offers, template
        from inspector.tui.value_dialog import ValueDialog

        offered, intro = offers(question), _question_text(question)

        def send(value: Any) -> None:
            self.run_graph(lambda: self.session.runs.answer(position, question, value))

        def write(offer: Offer) -> None:
            is_text = offer.value == ""
            text = "" if is_text or offer.value is None else editable(offer.value)

            def accept(written: str | None, _: object) -> None:
                send(offer.finish(written if is_text else read_typed(written or "", offer.value)))

            how = [*intro, (f"\n\n{offer.asks}", "dim")]
            self.screen.ask(
                ValueDialog("Answer", how, text, accept, verb="Answer", is_json=not is_text)
            )

        shape = template(to_json(question.schema))
        how = (
            "Type your answer, as plain text or JSON." if shape is None else "Fill in your answer."
        )
        choices = [*offered, Offer("something else", shape, how)]

        def choose(at: int) -> None:
            if choices[at].asks:
                write(choices[at])
            else:
                send(choices[at].value)

        if offered:
            options = [[(offer.label + "…" * bool(offer.asks), "")] for offer in choices]
            self.screen.ask(Choice("Answer", options, choose, intro))
        else:
            choose(0)

    def new_turn(self) -> None:
        position, runs = self.state.here, self.session.runs
        self._ask_for_input(
            "New turn", lambda value: runs.new_turn(position, value), only_messages=True
        )

    def new_thread(self) -> None:
        self._ask_for_input("New thread", self.session.runs.new_thread, only_messages=False)

    def _ask_for_input(
        self, heading: str, begin: Callable[[Any], "Future[PauseOrEnd]"], *, only_messages: bool
    ) -> None:
        from inspector.debugger.answers import template
        from inspector.tui.value_dialog import ValueDialog

        def accept(written: str | None, _: object) -> None:
            value = read_json(written or "")
            self.run_graph(lambda: begin(value))

        def ask(graph: "GraphInfo") -> None:
            start = template(graph.input_schema)
            if only_messages and isinstance(start, dict) and "messages" in start:
                start = {"messages": start["messages"]}
            intro = [
                (f"Write the input for {graph.label} as JSON. Delete what you do not need.", "dim")
            ]
            text = editable({} if start is None else start)
            self.screen.ask(ValueDialog(heading, intro, text, accept, verb="Run"))

        self.project.load(ask)

    def settings(self) -> None:
        from inspector.tui.settings import read_settings, settings_fields

        engine = self.session.engine

        def accept(form: Mapping[str, str]) -> None:
            engine.options = read_settings(form, engine.options)

        fields = settings_fields(engine.options, self.state.graph)
        self.screen.ask(Form("Run settings", fields, accept, verb="Keep"))


def _question_text(question: Interrupt) -> list[Span]:
    from inspector.replay.runners.answering import as_approval

    value = to_json(question.value)
    spans: list[Span] = []
    if approval := as_approval(question.value, question.schema):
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
