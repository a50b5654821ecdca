"""Asking why a reply or a value is wrong, proving the cause, and changing that on a fork."""

import re
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Literal, NamedTuple, get_args

from inspector.analysis.why.explanation import Explanation, Fragment, Spent
from inspector.analysis.why.sentences import Sentence, split_text, with_changes
from inspector.analysis.why.symptom import Symptom
from inspector.cancel import Cancel
from inspector.debugger.code import CodeLoader
from inspector.debugger.engine import MODELS_ARE_FREE, Engine
from inspector.debugger.position import Position, whole
from inspector.debugger.state import Asking, StateHolder
from inspector.errors import Refusal
from inspector.history import find_history
from inspector.replay import Job
from inspector.replay.why.explaining import Inquiry, explain
from inspector.replay.why.forecasting import forecast_sentence
from inspector.values import MISSING, Path, format_path, parse_path, to_json
from inspector.values.conversation import conversations_in, message_at
from inspector.values.messages import Message, as_message
from inspector.values.typed import read_json

Way = Literal["says", "calls", "wrong"]
WAYS: tuple[Way, ...] = get_args(Way)

_FIGURE = re.compile(r"[$€£₩]?(?<![\w-])\d[\d,.]*(?<![,.])(?:\w+|%| [a-z]+)?")
_SHORT_VALUE = 60


class Pointed(NamedTuple):
    """What the user asks about, and a first guess at what is wrong with it."""

    way: Way
    guess: str
    text: str = ""
    """The words among which to pick the wrong ones."""
    reply_id: str | None = None


def pointed_at(position: Position, path: Path | None, reply: Message | None = None) -> Pointed:
    """Return what a path or a reply stands for. With neither, it is the state's last reply."""
    history, at = position
    if path and not reply:
        around = (as_message(history.value_at(at, path[: end + 1])) for end in range(len(path)))
        reply = next(filter(None, around), None)
    if reply and reply.role == "ai":
        inside = path[path.index("tool_calls") + 1 :] if path and "tool_calls" in path else None
        return _in_reply(reply, inside)
    if path and not reply and (value := history.value_at(at, path)) is not MISSING:
        if isinstance(value, str) and len(value) > _SHORT_VALUE:
            return Pointed("says", _figure(value), value)
        if not isinstance(value, dict | list):
            return Pointed("wrong", f"{format_path(path)} == {to_json(value)!r}")
    for items in conversations_in(history.values(at)).values():
        for index in reversed(range(len(items))):
            if (message := message_at(items, index)).role == "ai":
                return _in_reply(message, None)
    return Pointed("wrong", format_path(path) if path else "")


def _in_reply(reply: Message, inside_calls: Path | None) -> Pointed:
    calls = reply.tool_calls
    if calls and (inside_calls is not None or not reply.text):
        index = inside_calls[0] if inside_calls and inside_calls[0] in range(len(calls)) else 0
        return Pointed("calls", calls[index].name, reply_id=reply.id)
    return Pointed("says", _figure(reply.text), reply.text, reply.id)


def _figure(text: str) -> str:
    """Return the first number with its unit, which is often what is wrong."""
    return found[0] if (found := _FIGURE.search(text)) else ""


class Why:
    def __init__(self, board: StateHolder, code: CodeLoader, engine: Engine) -> None:
        self._board, self._code, self._engine = board, code, engine

    def suspects(self, position: Position, pointed: Pointed, words: str) -> Explanation:
        """Ask about the newest task before a position that shows these words. No code runs."""
        inquiry = Inquiry(
            whole(position.history),
            Symptom(**{pointed.way: words}),
            until=position.checkpoint,
            reply_id=pointed.reply_id,
        )
        found = explain(lambda: self._code.runner, inquiry, Job())
        self._show(Asking(inquiry, found))
        return found

    def prove(self, budget: int, good: str = "") -> Future[Explanation]:
        """Prove the causes of what was last asked. `good` names a thread that went well."""
        if (asked := self._board.state.why) is None:
            raise Refusal("Nothing has been asked yet.", "First say what is wrong.")
        inquiry, suspected = replace(asked.inquiry, prove=True, budget=budget), asked.explanation
        most = suspected.forecast.scaled(budget) if suspected.forecast else None

        def show_progress(spent: Spent) -> None:
            self._show(Asking(inquiry, suspected, spent.so_far()))

        def work(cancel: Cancel) -> Explanation:
            db, found = self._board.state.db, suspected
            other = find_history(db, good) if good else None
            try:
                show_progress(Spent())
                job = self._engine.job(cancel, tokens=False, recorded_replies=False)
                with_good = replace(inquiry, good=other)
                found = explain(lambda: self._code.runner, with_good, job, show_progress)
                return found
            finally:
                self._show(Asking(inquiry, found))

        facts = {"Runs": f"{suspected.target.node}, and no tool", "Stores": "the trials"}
        if good and not most:
            facts = {"Runs": "this turn, in memory", "Models": MODELS_ARE_FREE, "Stores": "nothing"}
        elif most:
            facts["Models"] = forecast_sentence(most)
        return self._engine.start(lambda: facts, work)

    def _show(self, asking: Asking) -> None:
        self._board.update(lambda state: replace(state, why=asking))


def rewriter(position: Position, fragment: Fragment) -> tuple[str, Callable[[str], str]]:
    """Return a stored sentence as text to edit, and what makes the whole text of new words.

    No words cut the sentence. JSON around it stays JSON.
    """
    text = position.history.value_at(position.checkpoint, parse_path(fragment.path))
    assert isinstance(text, str) and fragment.span
    as_given = Sentence(fragment.text, fragment.span, fragment.span)
    sentence = next((each for each in split_text(text) if each.span == fragment.span), as_given)
    start, end = sentence.gap

    def rewritten(words: str) -> str:
        if not (words and sentence.filler):
            return with_changes(text, [(sentence, words or None)])
        value = read_json(words)
        if isinstance(value, str):
            return with_changes(text, [(sentence, value)])
        return with_changes(text, [(sentence._replace(filler=words.strip()), None)])

    return text[start:end] if sentence.filler else sentence.text, rewritten
