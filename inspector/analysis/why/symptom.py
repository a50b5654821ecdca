"""What the user says is wrong, and whether a reply or a text shows it."""

import json
import re
import unicodedata
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cached_property

from inspector.analysis.expressions.expression import Expression, NoValue
from inspector.errors import Refusal
from inspector.values import MAX_DEPTH, Path, Value, children, opened
from inspector.values.messages import Message, as_message
from inspector.values.text import fold

_NUMBER = re.compile(r"(?<![0-9])(?<![0-9][.,])[0-9]+(?:,[0-9]{3}(?![0-9]))*(?:\.[0-9]+)?")
_EMPHASIS = re.compile(r"[*`]")
_UNIT = re.compile(r"(?<![a-z0-9])([0-9]+)[- ]?([a-z]{2,}?)s?(?![a-z0-9])")
_BEFORE_COUNTER = re.compile(r"(?<=[0-9]) (?=[\u3040-\ud7a3])")
_WIDE = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}
_LITERAL = re.compile(r'"([^"\\]{3,})"|\'([^\'\\]{3,})\'')
_LONGEST_ARGUMENT = 200
_MOST_CLUES = 6
_BOTH = False, True


class Symptom:
    """Words that a reply `says`, a tool that it `calls`, or an expression that is `wrong`."""

    def __init__(
        self, says: str | None = None, calls: str | None = None, wrong: str | None = None
    ) -> None:
        given = [each for each in (says, calls, wrong) if each is not None]
        if len(given) != 1 or not plain(given[0]):
            raise Refusal(
                "It is not clear what is wrong.",
                "Give one of these: words that the model says, a tool that it calls, or an"
                " expression that is true of the wrong writes.",
            )
        self.says, self.calls, self.wrong = says and says.strip(), calls, wrong
        self.expression = None if wrong is None else Expression(wrong)

    @cached_property
    def phrases(self) -> list[str]:
        """The wrong words: the phrase, the tool's name, or the texts in the expression."""
        if self.wrong is not None:
            return [double or single for double, single in _LITERAL.findall(self.wrong)]
        return [self.says or self.calls or ""]

    @property
    def has_number(self) -> bool:
        return bool(numbers_in(plain(self.says or "")))

    def is_in(self, reply: Message) -> bool:
        """Return whether a reply says the words, in a tool's arguments too, or calls the tool."""
        if self.calls:
            return any(call.name == self.calls for call in reply.tool_calls)
        return any(has_words(text, self.says or "") for _, text in reply_texts(reply))

    def is_true_of(self, channels: Mapping[str, Value]) -> bool:
        """Return whether writes or a state show it. Of a conversation, the last message counts."""
        if self.expression:
            try:
                return bool(self.expression.over(channels))
            except NoValue:
                return False
        for value in map(opened, channels.values()):
            last = as_message(value[-1] if isinstance(value, list) and value else value)
            if self.is_in(last) if last else self._is_among(value):
                return True
        return False

    def _is_among(self, value: Value) -> bool:
        return bool(self.says) and any(
            has_words(text, self.says or "") for _, text in leaves(value)
        )

    def is_quoted(self, text: str) -> bool:
        """Return whether a text has the wrong words, or a JSON value is their only number."""
        if any(has_words(text, phrase) for phrase in self.phrases):
            return True
        numbers = numbers_in(plain(self.says or ""))
        value = text.rpartition('": ')[2]
        return len(numbers) == 1 and bool(_NUMBER.fullmatch(value)) and numbers_in(value) == numbers

    def clues(self, reply: Message | None, written: Mapping[str, Value]) -> list[str]:
        """Return what to look for in the run: the words, their numbers, or the arguments."""
        found = list(self.phrases)
        if self.says:
            found += [number for number in _NUMBER.findall(plain(self.says)) if len(number) > 1]
        elif self.calls and reply:
            calls = (call for call in reply.tool_calls if call.name == self.calls)
            found += [text for call in calls for _, text in leaves(call.args)]
        elif self.expression:
            values = (opened(written.get(name)) for name in sorted(self.expression.names))
            found += [str(value) for value in values if type(value) in (str, int, float)]
        fit = (clue for clue in found[len(self.phrases) :] if 1 < len(clue) <= _LONGEST_ARGUMENT)
        return list(dict.fromkeys([*self.phrases, *fit]))[:_MOST_CLUES]


def has_words(text: str, words: str) -> bool:
    """Return whether a text has these words, whatever their case, spacing and emphasis.

    `90 days` is not in `190 days`, nor `no` in `not`. A number may be spelled in any way,
    and `a 90-day limit` has `90 days`.
    """
    text, words = plain(text), plain(words)
    if _NUMBER.fullmatch(words):
        return numbers_in(words) <= numbers_in(text)
    if words not in text or not words:
        return False
    before, after = (
        guards.get("digit" if edge.isdigit() else "letter" if "a" <= edge <= "z" else "", "")
        for edge, guards in (
            (words[0], {"digit": r"(?<![0-9])(?<![0-9][.,])", "letter": "(?<![a-z])"}),
            (words[-1], {"digit": r"(?![.,]?[0-9])", "letter": "(?![a-z])"}),
        )
    )
    return bool(re.search(before + re.escape(words) + after, text))


def numbers_in(text: str) -> set[Decimal]:
    return {Decimal(number.replace(",", "")) for number in _NUMBER.findall(text)}


def spellings(words: str) -> list[str]:
    """Return the forms in which words may be stored: in JSON text, or as a number."""
    forms = [words]
    if _NUMBER.fullmatch(words):
        (number,) = numbers_in(words)
        forms += [f"{number.normalize():f}", f"{number.normalize():,f}", words.translate(_WIDE)]
    escaped = (json.dumps(form, ensure_ascii=ascii)[1:-1] for form in forms for ascii in _BOTH)
    return list(dict.fromkeys([*forms, *escaped]))


def plain(text: str) -> str:
    """Return a text without the differences of case, width, spacing and emphasis."""
    words = _EMPHASIS.sub("", fold(unicodedata.normalize("NFKC", text))).split()
    return _BEFORE_COUNTER.sub("", _UNIT.sub(r"\1 \2", " ".join(words)))


def reply_texts(reply: Message) -> Iterator[tuple[Path, str]]:
    """Yield what a reply says, and then each argument of its tool calls, after its place."""
    yield (), reply.text
    for call in reply.tool_calls:
        yield from leaves(call.args, (call.name,))


def leaves(value: Value, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Yield each text and number inside a value, as text, after its path."""
    value = opened(value)
    if isinstance(value, str) or type(value) in (int, float):
        yield path, str(value)
    elif len(path) < MAX_DEPTH:
        for key, item in children(value):
            yield from leaves(item, (*path, key))
