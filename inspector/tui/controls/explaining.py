"""Asking why a reply or a value is wrong, proving the cause, and editing that."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history import History
from inspector.history.wording import short_id, shortened
from inspector.tui.controls.launching import Launching
from inspector.tui.dialogs import Field, Form
from inspector.tui.host import Perform
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import SelectedPart
from inspector.views.rows import BLANK, Row, note

if TYPE_CHECKING:
    from inspector.analysis.calls import ModelCall
    from inspector.analysis.why.explanation import Explanation, Fragment
    from inspector.debugger.why import Pointed
    from inspector.replay import Cancel, Fork

_LABELS = {
    "says": "The wrong words",
    "calls": "The tool that it should not have called",
    "wrong": "What is true of the wrong value",
}
_LONGEST_TEXT = 1500


class Explaining(Launching):
    def why(self) -> None:
        asked, results = self.state.why, self.panes.results
        if asked and results.has_focus and results.topic == "suspects":
            self._ask_for_budget(asked.explanation)
            return
        position, row = self.state.here, self.screen.selection
        part = row.item if isinstance(row.item, SelectedPart) else None
        reply = part.call.message if part and part.call else None
        path = None if results.has_focus else row.path

        def read() -> "Pointed":
            from inspector.debugger.why import pointed_at

            return pointed_at(position, path, reply)

        self.jobs.start(Lane.VALUE, read, lambda pointed: self._ask_what(position, pointed))

    def _ask_what(self, position: Position, pointed: "Pointed") -> None:
        def accept(form: Mapping[str, str]) -> object:
            return dialog.work(
                lambda: self.session.why.suspects(position, pointed, form["words"]), self._show
            )

        intro = [(f"{shortened(pointed.text, _LONGEST_TEXT)}\n\n" * bool(pointed.text), "")]
        intro.append(("This lists the suspects. It is free, and runs none of your code.", "dim"))
        fields = [Field("words", _LABELS[pointed.way], pointed.guess)]
        dialog = Form("What is wrong?", fields, accept, intro, "Find the suspects")
        self.screen.ask(dialog)

    def _show(self, found: "Explanation") -> None:
        assert self.state.why
        history, can_go_on = self.state.why.inquiry.history, found.verdict == "unproved"
        can_go_on |= found.unfinished

        def rows(_: object) -> Iterator[Row]:
            from inspector.views.cause import explanation_rows

            first, *rest = explanation_rows(history, found)
            # The cursor starts on the first row that leads somewhere, which is to be the cause.
            yield from (first._replace(position=None), *rest)
            if can_go_on:
                text = "go on, with a larger budget" if found.unfinished else "prove the cause"
                yield from (BLANK, note(f"Press W to {text}.", "", item=Perform("why")))

        topic = "suspects" if can_go_on else "cause"
        self.panes.results.fill([("Why?", "bold")], rows, "", topic=topic)
        self.panes.results.host.rebuild()
        self.panes.results.app.clear_notifications()  # The forecast would cover the answer.

    def _ask_for_budget(self, found: "Explanation") -> None:
        from inspector.replay.why.forecasting import forecast_sentence

        def outlook(form: Mapping[str, str]) -> str:
            budget = _budget(form["budget"])
            if found.forecast:
                return forecast_sentence(found.forecast.scaled(budget))
            what = "runs in memory, and asks no model" if form["good"] else "calls of its model"
            return f"A proof takes at most {budget:,} {what}."

        def accept(form: Mapping[str, str]) -> None:
            budget = _budget(form["budget"])
            self.attempt(lambda: self.session.why.prove(budget, form["good"]), self._show)

        marked = self.state.base.thread if self.state.base else ""
        good = found.good or (marked if marked != self.state.here.thread else "")
        need = "optional" if found.forecast else "needed where no model wrote the value"
        fields = [
            Field(
                "budget",
                "How many trials it may take, at most",
                str(found.budget * (1 + found.unfinished)),
            ),
            Field("good", "A thread that went well, to compare with", good, need),
        ]
        intro = "The step is tried again with parts of what it read cut out. No tool runs."
        self.screen.ask(Form("Prove the cause", fields, accept, [(intro, "")], "Prove", outlook))

    def mend(self, history: History, fragment: "Fragment") -> None:
        """Edit one sentence of the state or of a system prompt, on a fork."""
        from inspector.views.cause import state_path

        position = Position(history, history.by_id[fragment.checkpoint])
        if path := state_path(fragment):
            from inspector.debugger.why import rewriter

            def ask(found: tuple[str, Callable[[str], str]]) -> None:
                text, rewritten = found
                fork = self.session.runs.fork
                self._ask_for_words(
                    text, lambda new, cancel: fork(position, {path: rewritten(new)}, cancel=cancel)
                )

            self.jobs.start(Lane.VALUE, lambda: rewriter(position, fragment), ask)
        elif fragment.kind == "system":
            self.attempt(
                lambda: self.session.models.rebuild(position),
                lambda calls: self._mend_prompt(position, calls, fragment.text),
            )
        else:
            raise Refusal("That text is in your code, and in no checkpoint.", "Change it there.")

    def _mend_prompt(self, start: Position, calls: Sequence["ModelCall"], text: str) -> None:
        from inspector.analysis.calls import ModelChanges

        prompts = ((call, call.request.system) for call in calls if call.request)
        call, prompt = next(((c, each) for c, each in prompts if text in each), (None, ""))
        if call is None:
            raise Refusal("Today's system prompt does not have that sentence.")

        def fork(new: str, cancel: "Cancel") -> "Fork":
            changes = ModelChanges(prompt.replace(text, new).strip())
            return self.session.models.change(start, call, changes, cancel)

        self._ask_for_words(text, fork)

    def _ask_for_words(self, text: str, fork: Callable[[str, "Cancel"], "Fork"]) -> None:
        from inspector.replay import Cancel

        def forked(made: "Fork") -> None:
            self.panes.show(self.panes.timeline, focus=True)
            said = f"Forked as {short_id(made.thread)}. Press r to run it, or X for trials."
            self.screen.say(said, "good")

        def accept(form: Mapping[str, str]) -> object:
            if form["words"] == text:
                raise Refusal("Nothing is changed.")
            cancel = Cancel()
            return dialog.work(lambda: fork(form["words"], cancel), forked, cancel.set)

        intro = [("Write new words, or none to cut these. ", "")]
        intro.append(("It goes to a fork; this thread stays as it is.", "dim"))
        dialog = Form("Edit the sentence", [Field("words", value=text)], accept, intro, "Fork")
        self.screen.ask(dialog)


def _budget(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 7 and int(text)):
        raise Refusal(f"{text!r} is not a number of trials.")
    return int(text)
