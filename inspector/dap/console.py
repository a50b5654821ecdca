"""The console's commands, by which any editor has what the protocol lacks."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from inspector.analysis.calls import ModelCall
from inspector.analysis.expressions.expression import Expression
from inspector.cancel import Cancel
from inspector.dap.launch import to_the_end
from inspector.dap.loop import Answer, Handler, Later
from inspector.dap.reading import blame_text, blamed_steps, requests_text, value_text
from inspector.dap.running import RunControl, said
from inspector.dap.stage import Stage
from inspector.dap.why import WhyCommands
from inspector.dap.wire import Arguments, Json
from inspector.debugger.answers import Offer, offers, open_questions, question_text
from inspector.debugger.calls import known_calls
from inspector.debugger.frames import TaskFrame
from inspector.debugger.position import Position
from inspector.errors import Refusal, suggest
from inspector.history import find_thread, resolve
from inspector.history.wording import counted
from inspector.values import parse_path, printable
from inspector.values.typed import read_typed, split_assignment

if TYPE_CHECKING:
    from inspector.replay import Verdict


class _Command(NamedTuple):
    act: Callable[[str, TaskFrame], Answer]
    takes: str
    does: str


class Console:
    def __init__(self, stage: Stage, running: RunControl) -> None:
        self._stage, self._session, self._running = stage, stage.session, running
        why = WhyCommands(stage, running)
        self._commands = {
            "why": _Command(
                why.why, "WORDS", "list a reply's suspects; or `calls TOOL`, `wrong EXPR`"
            ),
            "prove": _Command(why.prove, "[N] [THREAD]", "prove the cause, in at most N trials"),
            "blame": _Command(self._blame, "PATH", "list the steps that changed a value"),
            "read": _Command(self._read, "[PATH]", "show a value whole, or else the conversation"),
            "goto": _Command(self._goto, "REF", "go to a step number, a checkpoint's id or head"),
            "thread": _Command(self._thread, "ID", "open another thread"),
            "set": _Command(self._set, "PATH = VALUE", "change a value, on a fork"),
            "run": _Command(lambda *_: running.run(), "", "run the graph from here, on a fork"),
            "turns": _Command(
                lambda *_: running.run_later_turns(), "", "send this fork the chat's later turns"
            ),
            "answer": _Command(self._answer, "[#N] [VALUE]", "answer, or see what is asked"),
            "verify": _Command(self._verify, "", "run this frame's node again, and compare"),
            "prompt": _Command(self._prompt, "", "show all that the next node sent its model"),
            "request": _Command(self._request, "", "rebuild that request from today's code"),
            "load": _Command(lambda *_: running.load(), "", "import the graph's code"),
            "graph": _Command(
                lambda name, _: running.use_graph(name), "NAME", "choose among several graphs"
            ),
            "allow": _Command(
                lambda what, _: running.allow(what),
                "[WHAT]",
                "let your code run, or use a host, file or program",
            ),
            "help": _Command(self._help, "", "show this"),
        }
        self.names = list(self._commands)
        self.handlers: dict[str, Handler] = {
            "inspector/questions": self._questions,
            "inspector/answer": self._press,
        }

    def command(self, line: str, frame: TaskFrame) -> Callable[[], Answer] | None:
        """Return the command that a line names, or None if the line is an expression.

        A leading colon tells a command from a channel of the same name.
        """
        name, rest = (*line.removeprefix(":").split(maxsplit=1), "", "")[:2]
        if not line.startswith(":") and (name not in self._commands or _reads_state(line, frame)):
            return None
        if not (command := self._commands.get(name)):
            raise Refusal(f"There is no command {name!r}.", suggest(name, self.names, most=20))
        if bool(rest) != bool(command.takes) and not command.takes.startswith("["):
            raise Refusal(f"Write it as `{f'{name} {command.takes}'.strip()}`.")
        return lambda: command.act(rest, frame)

    def _help(self, *_: object) -> Json:
        lines = [f"{f'{name} {c.takes}':22}{c.does}" for name, c in self._commands.items()]
        rest = "Anything else is an expression over the state. `:run` is always the command."
        return said("\n".join([*lines, rest]))

    def _blame(self, text: str, frame: TaskFrame) -> Later:
        work = partial(blamed_steps, frame.position, text)
        return Later(work, lambda steps: said(blame_text(steps)))

    def _read(self, expression: str, frame: TaskFrame) -> Later:
        def show(text: str) -> Json:
            self._stage.show(expression or "Conversation", text)
            return said()

        return Later(lambda _: value_text(frame.position, expression), show)

    def _goto(self, ref: str, _: TaskFrame) -> Json:
        self._stage.require_rest()
        history = self._stage.here.history
        self._session.cursor.move(history.thread, resolve(history, ref).id)
        self._stage.jump()
        return said()

    def _thread(self, name: str, _: TaskFrame) -> Later:
        session = self._session

        def work(cancel: Cancel) -> None:
            session.cursor.open(find_thread(session.state.db, name), None, cancel)
            to_the_end(session)
            if self._running.may_import:  # It may be another graph's, with other lines.
                self._running.load_if_possible()

        def opened(_: None) -> Json:
            self._stage.set_off()
            self._stage.stop_at_the_end("entry")
            return said()

        self._stage.require_rest()
        return Later(work, opened)

    def _set(self, text: str, frame: TaskFrame) -> Later:
        path, value = split_assignment(text, "it as `set PATH = VALUE`")
        return self._running.edit(frame.position, parse_path(path), value, lambda _: said())

    def _answer(self, text: str, _: TaskFrame) -> Answer:
        position = self._stage.here
        if not (questions := open_questions(position)):
            raise Refusal("Nothing is asked at this step.")
        numbered = re.match(r"#([0-9]{1,9})(\s+|$)", text)
        number, text = (int(numbered[1]), text[numbered.end() :]) if numbered else (1, text)
        if not text:
            return said("\n".join(_asked(position)))
        if not 0 < number <= len(questions) or (len(questions) > 1 and not numbered):
            there = f"There {'is' if len(questions) == 1 else 'are'}"
            raise Refusal(f"{there} {counted(len(questions), 'question')}.", "Write `answer #1 …`.")
        question = questions[number - 1]
        word, _space, rest = text.partition(" ")
        for offer in offers(question):
            if offer.asks and offer.label == word:
                return self._running.answer(position, question, _taken(offer, rest))
            if offer.label == text:
                return self._running.answer(position, question, _taken(offer, ""))
        return self._running.answer(position, question, read_typed(text))

    def _questions(self, _: Arguments) -> Json:
        """List the open questions and their offers, for buttons that send `inspector/answer`."""
        questions = [
            {
                "text": question_text(question),
                "offers": [
                    {"label": offer.label, "asks": offer.asks, "start": _typed(offer.value)}
                    | {"index": index}
                    for index, offer in enumerate(offers(question))
                ],
            }
            for question in open_questions(self._stage.here)
        ]
        return {"questions": questions}

    def _press(self, arguments: Arguments) -> Answer:
        """Answer a question with an offer, both by index. With no offer, `text` is the answer."""
        position, text = self._stage.here, arguments.get("text") or ""
        if (arguments["thread"], arguments["checkpoint"]) != position.place:
            raise Refusal("That was asked at another step.", "Go back there to answer it.")
        question, index = open_questions(position)[arguments["question"]], arguments.get("offer")
        value = read_typed(text) if index is None else _taken(offers(question)[index], text)
        return self._running.answer(position, question, value)

    def _verify(self, _: str, frame: TaskFrame) -> Answer:
        if not (task := frame.recorded):
            raise Refusal("No node is next here.", "Step back to one.")

        def done(verdicts: "list[Verdict]") -> None:
            self._running.say_verdicts(verdicts)
            self._stage.stop("step")

        return self._running.start(lambda: self._session.checks.verify([task]), done)

    def _prompt(self, _: str, frame: TaskFrame) -> Answer:
        calls = known_calls(frame.position, self._session.state.rebuilt)
        if not (calls and all(call.request for call in calls)):
            return self._request("", frame)
        self._stage.show("Model request", requests_text(calls))
        return said()

    def _request(self, _: str, frame: TaskFrame) -> Answer:
        def done(calls: Sequence[ModelCall]) -> None:
            if calls:
                self._stage.show("Model request", requests_text(calls))
            else:
                self._stage.announce("No model is called from this step.")
            self._stage.stop("step")

        return self._running.start(lambda: self._session.models.rebuild(frame.position), done)


def _reads_state(line: str, frame: TaskFrame) -> bool:
    history, at = frame.position
    try:
        return line.split()[0] in history.channels(at) and bool(Expression(line))
    except Refusal:
        return False


def _taken(offer: Offer, text: str) -> object:
    if not offer.asks:
        return offer.value
    return offer.finish(text if offer.value == "" else read_typed(text, offer.value))


def _typed(value: object) -> str:
    return "" if value == "" else json.dumps(value, ensure_ascii=False)


def _asked(position: Position) -> Iterator[str]:
    questions = open_questions(position)
    for number, question in enumerate(questions, 1):
        which = f"#{number} " * (len(questions) > 1)
        yield printable(which + question_text(question))
        for offer in offers(question):
            yield printable(f"  answer {which}{offer.label}{f' … {offer.asks}' * bool(offer.asks)}")
        yield f"  answer {which}VALUE"
