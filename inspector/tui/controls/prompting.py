"""A step's model call: rebuilding it, changing it, comparing it, and trying it many times."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from inspector.debugger.position import Position
from inspector.errors import Refusal
from inspector.history.wording import counted, short_id
from inspector.tui.controls.launching import Launching
from inspector.tui.dialogs import Choice, Field, Form
from inspector.tui.lanes import Lane
from inspector.tui.panes.model import SelectedPart
from inspector.values import to_json
from inspector.values.typed import editable, read_json
from inspector.views.change import change_rows

if TYPE_CHECKING:
    from inspector.analysis.calls import ModelCall, ModelChanges
    from inspector.analysis.diff.values import Change
    from inspector.debugger.state import Arm

_MOST_TRIALS = 1000


class Prompting(Launching):
    _trial_form: Mapping[str, str] = {"repeat": "10", "expect": "", "jobs": "4"}

    def rebuild(self) -> None:
        models = self.session.models

        def shown(calls: Sequence["ModelCall"]) -> None:
            if not calls:
                self.screen.say("This step calls no chat model of LangChain's.")

        self.panes.show(self.panes.model, focus=True)
        self.jobs.start(
            Lane.VALUE,
            models.in_focus,
            lambda asked: self.attempt(lambda: models.rebuild(asked.start), shown),
        )

    def edit(self, part: SelectedPart) -> None:
        from inspector.analysis.calls import ModelChanges

        start, call, request = part.start, part.call, part.call and part.call.request
        if call and part.kind == "reply":
            text, is_json = _reply_text(call)
            intro = 'Write text, or {"content": …, "tool_calls": [{"name": …, "args": {…}}]}.'
            written = lambda new: ModelChanges(replies=[_reply(new, is_json)])  # noqa: E731
            self._ask_for_change(start, call, "the reply", intro, text, is_json, written)
        elif not (call and request):
            raise Refusal("The request is not known yet.", "Press Enter to rebuild it.")
        elif part.kind == "system":
            intro = f"{call.agent or call.node} will get this prompt in every call from here on."
            self._ask_for_change(
                start, call, "the system prompt", intro, request.system, False, ModelChanges
            )
        elif part.kind in ("call", "parameters"):
            old = {"model": request.model, **request.parameters}
            written = lambda new: ModelChanges(parameters=_differing(old, new))  # noqa: E731
            intro = "Change, add or delete any of them."
            self._ask_for_change(start, call, "the parameters", intro, editable(old), True, written)
        else:
            raise Refusal(
                "Here you can edit the system prompt, the parameters and the reply.",
                "Edit a message in Messages, and a tool in the code.",
            )

    def _ask_for_change(
        self,
        start: Position,
        call: "ModelCall",
        what: str,
        how: str,
        text: str,
        is_json: bool,
        read: Callable[[str], "ModelChanges"],
    ) -> None:
        from inspector.replay import Cancel
        from inspector.tui.value_dialog import ValueDialog

        def accept(written: str | None, _: object) -> object:
            if written == text or not (changes := read(written or "")):
                raise Refusal("Nothing is changed.")
            models, cancel = self.session.models, Cancel()
            return dialog.work(
                lambda: models.change(start, call, changes, cancel),
                lambda fork: self.screen.say(
                    f"Forked as {short_id(fork.thread)}. Press r to run it, or X for trials.",
                    "good",
                ),
                cancel.set,
            )

        intro = [(f"{how} ", ""), ("It goes to a fork; this thread stays as it is.", "dim")]
        dialog = ValueDialog(f"Edit {what}", intro, text, accept, verb="Fork", is_json=is_json)
        self.screen.ask(dialog)

    def compare(self, part: SelectedPart) -> None:
        if (call := part.call) is None:
            raise Refusal("No model call is known at this step.")
        models, start = self.session.models, part.start

        def show(changes: list["Change"]) -> None:
            heading = [("The previous request → this one", "bold")]
            nothing = "They are the same."
            self.panes.results.fill(heading, lambda _: change_rows(changes), nothing)

        self.jobs.start(
            Lane.VALUE,
            lambda: models.earlier(start, call),
            lambda old: self.attempt(lambda: models.difference(start, old, call), show),
        )

    def trials(self) -> None:
        def choose(choices: list[tuple["Arm", ...]]) -> None:
            if len(choices) == 1:
                self._ask_for_trials(choices[0])
                return
            tasks = [arms[0].task for arms in choices]
            options = [
                [
                    (" › ".join(task.path), "node"),
                    (f" #{task.send_index}" * (task.send_index is not None), "dim"),
                ]
                for task in tasks
            ]
            pick = Choice("Which task?", options, lambda at: self._ask_for_trials(choices[at]))
            self.screen.ask(pick)

        self.jobs.start(Lane.VALUE, self.session.trials.choices, choose)

    def show_trials(self) -> None:
        assert self.state.trials
        self._show_trials(self.state.trials.arms)
        self.panes.results.follow(self.state)

    def _show_trials(self, arms: Sequence["Arm"]) -> None:
        task, edits = arms[0].task, arms[0].edits
        heading = [("Trials of ", "bold"), (" › ".join(task.path), "node")]
        heading += [(f" from step {task.step}", "dim"), (f"  ✎ {edits}" * bool(edits), "keyword")]
        self.panes.results.show_trials(heading)

    def _ask_for_trials(self, arms: Sequence["Arm"]) -> None:
        node = "/".join(arms[0].task.path)

        def outlook(form: Mapping[str, str]) -> str:
            repeat = _count(form["repeat"], _MOST_TRIALS)
            each = " and ".join(f"{repeat:,} {arm.label}" for arm in arms)
            runs = f"{node} will run {counted(repeat * len(arms), 'time')}"
            return f"{runs}: {each}." if len(arms) > 1 else f"{runs}."

        def accept(form: Mapping[str, str]) -> None:
            repeat, jobs = _count(form["repeat"], _MOST_TRIALS), _count(form["jobs"], 32)
            self._trial_form = form

            def begin() -> Any:
                tally = self.session.trials.run(arms, repeat, jobs, form["expect"])
                if self.state.is_running:
                    self._show_trials(arms)
                return tally

            self.attempt(begin, lambda _: None)

        last = self._trial_form
        example = "optional, such as len(messages[-1].tool_calls) == 1"
        fields = [
            Field("repeat", "How many times", last["repeat"]),
            Field("expect", "Count a trial as good if", last["expect"], example),
            Field("jobs", "How many at once", last["jobs"]),
        ]
        intro = [("Each trial asks your model, which may cost money. Nothing is stored.", "")]
        self.screen.ask(Form("Trials", fields, accept, intro, "Run", outlook))


def _count(text: str, most: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 9 and 0 < int(text) <= most):
        raise Refusal(f"{text!r} is not a number from 1 to {most:,}.")
    return int(text)


def _reply_text(call: "ModelCall") -> tuple[str, bool]:
    """Return the reply as text to edit, and whether that text is JSON."""
    if not (message := call.message) or not message.tool_calls:
        return message.text if message else "", False
    calls = [{"name": each.name, "args": to_json(each.args)} for each in message.tool_calls]
    return editable({"content": message.text, "tool_calls": calls}), True


def _reply(written: str, is_json: bool) -> Any:
    """Read an edited reply. Even JSON is taken as its text, unless it has a reply's fields."""
    try:
        value = read_json(written)
    except Refusal:
        if is_json:
            raise
        return written
    is_reply = isinstance(value, dict) and (is_json or value.keys() & {"content", "tool_calls"})
    return value if is_reply else written


def _differing(old: Mapping[str, Any], written: str) -> dict[str, Any]:
    if not isinstance(new := read_json(written), dict):
        raise Refusal("The parameters are not a JSON object.", 'Write {"temperature": 0}.')
    return {name: new.get(name) for name in {**old, **new} if new.get(name) != old.get(name)}
