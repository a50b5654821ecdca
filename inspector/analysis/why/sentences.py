"""Splitting a text into sentences and JSON values, each of which can be cut out by itself."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from inspector.values import Path

_BOUNDARY = re.compile(
    r"""(?<=[.!?…।؟])(?P<closers>["'”’)\]*]*)\s+
    |(?<=[。！？])(?P<wide_closers>[」』”）]*)
    |(?<=[぀-힣][.!?])(?=[぀-힣A-Z\d])|(?<=[a-z]{3}[.!?])(?=[A-Z][a-z]*\ [a-z])
    |\n|\\n
    |</?[A-Za-z][\w:.-]*>
    |(?=<[A-Za-z][\w:.-]*\s)|(?<=["']>)
    |(?<=[,{\[(])\ ?(?='[\w ]{1,40}':\ )|(?<=,)\ (?=\w{1,40}=)""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(
    r"(?:^\s*\d{1,2}|\b(?:e\.g|i\.e|vs|cf|approx|incl|Mrs?|Ms|Dr|St|No|Nr))\.\Z"
)
_CLAUSE = re.compile(
    r"\S.{7,239}?(?:[;；、，]|,(?!\d))|(?=[぀-힣])\S{60}(?=\S{20})|\S.{0,159}(?=\s|\Z)|\S+?(?=[぀-힣])|\S+"
)
_LONGEST_SENTENCE = 400
_JSON_START = re.compile(r'\{\s*"|\[\s*["{\[]|\A\s*\[')
_JSON_TOKEN = re.compile(r'"(?:[^"\\]+|\\.)*+"|-?\d[\d.eE+-]*|true|false|[{}\[\],]', re.DOTALL)
_JSON_CHARACTER = re.compile(r"\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\u....|\\.|.", re.DOTALL)
_WORD_CHARACTER = re.compile(r"\w")
_SPACE = re.compile(r"\s*")
_MOST_BROKEN_JSON = 50
_decoder = json.JSONDecoder(strict=False)


class Sentence(NamedTuple):
    """A sentence, or a number or truth value of JSON with its key."""

    text: str
    """Without JSON's escapes."""
    span: tuple[int, int]
    gap: tuple[int, int]
    """What goes when it is cut: a sentence with the space after it, or a value without its key."""
    filler: str = ""
    """What must stand in the gap for JSON to stay JSON."""
    field: Path = ()
    """Where it is in JSON."""
    quoted: int = 0
    """How many JSON strings it lies in."""


def split_text(text: str) -> list[Sentence]:
    """Return the sentences and JSON values of a text, in order. JSON may lie amid prose."""
    found: list[Sentence] = []
    done = at = broken = 0
    while broken < _MOST_BROKEN_JSON and (opening := _JSON_START.search(text, at)):
        start = opening.end() - len(opening[0].lstrip())
        try:
            end = _decoder.raw_decode(text, start)[1]
        except (ValueError, RecursionError):
            at, broken = start + 1, broken + 1
            continue
        found += _prose(text, done, start)
        found += _json_values(text, start, end)
        done = at = end
    return [*found, *_prose(text, done, len(text))]


def _prose(text: str, start: int, end: int) -> Iterator[Sentence]:
    for boundary in _BOUNDARY.finditer(text, start, end):
        at = boundary.start()
        if boundary["closers"] == "" and "\n" not in boundary[0]:
            near = max(start, at - 8)
            if _ABBREVIATION.search(("" if near == start else "x") + text[near:at]):
                continue
        closers = boundary["closers"] or boundary["wide_closers"] or ""
        yield from _sentences(text, start, at + len(closers), end)
        start = boundary.end()
    yield from _sentences(text, start, end, end)


def _sentences(text: str, start: int, end: int, limit: int) -> Iterator[Sentence]:
    """Yield one sentence, or the clauses of one that runs on."""
    spans = [(start, end)]
    if end - start > _LONGEST_SENTENCE:
        spans = [clause.span() for clause in _CLAUSE.finditer(text, start, end)]
    for start, end in spans:
        if not _WORD_CHARACTER.search(text, start, end):
            continue
        words = text[start:end].strip()
        start = text.index(words, start)
        end = start + len(words)
        space = _SPACE.match(text, end, limit)
        assert space
        ends_a_shared_line = "\n" in space[0] and text[start - 1 : start] not in ("", "\n")
        yield Sentence(words, (start, end), (start, end if ends_a_shared_line else space.end()))


def _json_values(text: str, start: int, end: int) -> Iterator[Sentence]:
    path: list[Any] = []
    """None stands for an object's key that is yet to be read."""
    member = start
    for token in _JSON_TOKEN.finditer(text, start, end):
        word = token[0]
        if word in "{[":
            path.append(None if word == "{" else 0)
        elif word in "}]":
            path.pop()
        elif word == ",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path[-1] is None:
            path[-1], member = _decoder.decode(word), token.start()
        elif word.startswith('"'):
            yield from _inside_string(word, token.start() + 1, tuple(path))
        elif isinstance(path[-1], int):
            yield Sentence(word, token.span(), token.span(), "null", tuple(path))
        else:
            shown = f"{json.dumps(path[-1], ensure_ascii=False)}: {word}"
            yield Sentence(shown, (member, token.end()), token.span(), "null", tuple(path))


def _inside_string(literal: str, offset: int, path: Path) -> Iterator[Sentence]:
    places: range | list[int] = range(offset, offset + len(literal))
    if "\\" in literal:
        lengths = map(len, _JSON_CHARACTER.findall(literal, 1, len(literal) - 1))
        places = list(accumulate(lengths, initial=offset))
    for inner in split_text(_decoder.decode(literal)):
        yield inner._replace(
            span=(places[inner.span[0]], places[inner.span[1]]),
            gap=(places[inner.gap[0]], places[inner.gap[1]]),
            field=(*path, *inner.field),
            quoted=inner.quoted + 1,
        )


def with_changes(text: str, changes: list[tuple[Sentence, str | None]]) -> str:
    """Return the text with each of these sentences replaced by new words, or cut for None."""
    pieces, done = [], 0
    for sentence, words in sorted(changes, key=lambda change: change[0].gap):
        start, end = sentence.gap
        if words is None:
            words = sentence.filler
        elif sentence.filler:
            words = _escaped(json.dumps(words, ensure_ascii=False), sentence.quoted)
        else:
            words, end = _escaped(words, sentence.quoted), sentence.span[1]
        pieces += [text[done:start], words]
        done = end
    return "".join(pieces) + text[done:]


def _escaped(words: str, times: int) -> str:
    for _ in range(times):
        words = json.dumps(words, ensure_ascii=False)[1:-1]
    return words
