"""Where words came into a run, and how they travelled up to the task that went wrong."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from inspector.analysis.calls import ModelCall, calls_from
from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.calls.changes import MODEL
from inspector.analysis.calls.listing import checkpoints_of
from inspector.analysis.search import Hit, search_thread
from inspector.analysis.why.explanation import Fragment
from inspector.analysis.why.request import Kind, RequestText
from inspector.analysis.why.sentences import Sentence, split_text
from inspector.analysis.why.symptom import has_words, leaves, reply_texts, spellings
from inspector.cancel import Cancel
from inspector.history import Checkpoint, History, Task
from inspector.history.channels import RESUME, START
from inspector.values import Path, format_path, lookup
from inspector.values.messages import Message, as_message
from inspector.values.text import is_distinct

REQUEST = "__request__"
_KINDS: dict[str, Kind] = {
    "human": "user",
    "ai": "reply",
    "system": "system",
    "tool": "tool_result",
}
_SPEAKER = re.compile(r"\A\w+: ")
_BLOCK_TEXTS = ("content", "text", "data", "thinking", "reasoning")
_REPEATS = frozenset({"input", "args", "arguments", "citations", "annotations", "extras"})
_MOST_SUSPECTS = 50


class Mention(NamedTuple):
    """A text of the run, at the checkpoint that first holds it."""

    at: Checkpoint
    whole: Fragment
    maker: Task | None

    def sentences(self) -> Iterator[Fragment]:
        text, is_stored = self.whole.text, self.whole.span is not None
        for sentence in split_text(text) if is_stored else ():
            field = format_path(sentence.field) or None
            yield replace(self.whole, text=sentence.text, span=sentence.span, field=field)
        if not is_stored:
            yield self.whole


class TextAuthor(NamedTuple):
    """The task whose model wrote a text, and which of its reply's texts that is."""

    checkpoint: Checkpoint
    task: str
    call: ModelCall | None
    """None where no call is on record, and the task may have made none."""
    place: Path
    text: str


class Trail:
    """The part of a thread that lies before a checkpoint, with its subgraphs."""

    def __init__(self, history: History, end: Checkpoint, cancel: Cancel) -> None:
        self._history, self._cancel = history, cancel
        line = checkpoints_of(history, tip=history.stack(end)[0])
        self._line = {each.id: each for each in line if each.id <= end.id}

    @cached_property
    def calls(self) -> list[ModelCall]:
        """The chat calls of the tasks that start in it, oldest first."""
        history = self._history
        with CapturedCalls(history) as captured:
            line = history.walk(list(self._line.values()), writes=True)
            return [c for at in line for c in calls_from(history, at, captured) if c.is_chat]

    def suspects(self, clues: Sequence[str], requests: Sequence[ModelCall]) -> list[Fragment]:
        """Return the sentences that have a clue, oldest first. Those of the code come before."""
        stored = [
            sentence
            for mention in self._mentions(clues)
            for sentence in mention.sentences()
            if any(has_words(sentence.text, clue) for clue in clues)
        ]
        known = {each.text for each in stored}
        of_code = {
            each.text: each
            for call in requests
            for each in _in_request(call)
            if any(has_words(each.text, clue) for clue in clues)
            and _SPEAKER.sub("", each.text) not in known
        }
        found = [*of_code.values(), *stored]
        # Those with the very words are kept before those that only share a number.
        closest = set(sorted(found, key=lambda e: not has_words(e.text, clues[0]))[:_MOST_SUSPECTS])
        return [each for each in found if each in closest]

    def origin(
        self, passage: RequestText, sentence: Sentence, call: ModelCall
    ) -> tuple[Fragment, TextAuthor | None]:
        """Return where a sentence of a call's request came from, and the model that wrote it."""
        words = _SPEAKER.sub("", sentence.text) if passage.kind == "user" else sentence.text
        # How JSON is spaced may change on the way to the model.
        sought = words.rpartition(": ")[2] if sentence.filler else words
        is_of_code = passage.kind == "tool_description"
        found = [
            (mention, each)
            for mention in ([] if is_of_code else self._mentions([sought]))
            if mention.at.id <= call.checkpoint.id
            for each in mention.sentences()
            if words in each.text or (is_distinct(each.text) and each.text in words)
        ]
        if passage.kind in ("tool_result", "reply") or not is_distinct(words):
            found = [pair for pair in found if pair[1].kind == passage.kind]
        if not found:
            return _of_code(call, passage, sentence), None
        mention, fragment = min(
            found,
            key=lambda pair: (
                pair[1].kind != passage.kind,
                pair[1].tool != passage.tool,
                pair[1].ns != call.checkpoint.ns,
                pair[1].text != words,
            ),
        )
        if fragment.span and fragment.text != words:  # It was split otherwise in the request.
            start = mention.whole.text.find(words, fragment.span[0])
            span = (start, start + len(words)) if start >= 0 else fragment.span
            fragment = replace(fragment, text=min(words, fragment.text, key=len), span=span)
        return fragment, self._author(mention, fragment)

    def _author(self, mention: Mention, fragment: Fragment) -> TextAuthor | None:
        is_input = fragment.written_by == "user"
        if is_input or (not is_distinct(fragment.text) and fragment.kind != "reply"):
            return None
        for call in reversed(self.calls):
            if call.checkpoint.id < mention.at.id and call.message:
                for place, text in reply_texts(call.message):
                    if any(each in text for each in spellings(fragment.text)):
                        return TextAuthor(call.checkpoint, call.task, call, place, text)
        start = self._history.parent(mention.at)
        if start and mention.maker and fragment.kind != "tool_result":
            return TextAuthor(start, mention.maker.id, None, (), mention.whole.text)
        return None

    def _mentions(self, clues: Sequence[str]) -> list[Mention]:
        hits = {
            (hit.checkpoint.id, hit.path): hit
            for needle in dict.fromkeys(each for clue in clues for each in spellings(clue))
            for hit in search_thread(self._history, needle, self._cancel)
            if isinstance(hit, Hit) and hit.checkpoint.id in self._line and hit.path[0] != MODEL
        }
        self._cancel.check()
        in_order = sorted(hits.values(), key=lambda hit: hit.checkpoint.id)
        return list(filter(None, map(self._mention, in_order)))

    def _mention(self, hit: Hit) -> Mention | None:
        at, path = hit.checkpoint, hit.path
        channel = self._history.value_at(at, path[:1]) if hit.in_state else None
        value = lookup(channel, path[1:])
        if not hit.in_state and path[0] != RESUME:
            return None
        text = str(value) if isinstance(value, str | int | float) else hit.excerpt
        maker = self._maker(at, path[0], text) if hit.in_state else None
        is_input = maker is None or maker.name == START
        # A subgraph's input is what its caller gave it.
        given_by = "code" if at.ns and path[0] != RESUME else "user"
        kind: Kind = "state"
        by, tool = given_by if is_input or not maker else maker.name, None
        for depth in range(1, len(path)):
            if message := as_message(lookup(channel, path[1:depth])):
                if not _is_read_by_a_model(path[depth:], text):
                    return None
                kind = _KINDS.get(message.role, "state")
                by, tool = _writer(message, path[depth:], by)
                break
        span = (0, len(text)) if isinstance(value, str) else None
        node = None if is_input or not maker else maker.name
        whole = Fragment(
            at.id, hit.step, at.ns, node, kind, format_path(path), span, text, by, tool
        )
        return Mention(at, whole, None if is_input else maker)

    def _maker(self, at: Checkpoint, channel: str, text: str) -> Task | None:
        writes = [
            (task, write)
            for task in self._history.makers(at)
            for write in task.writes
            if write.channel == channel
        ]
        for task, write in writes if len(writes) > 1 else ():
            if any(each == text for _, each in leaves(write.cell.value)):
                return task
        return writes[0][0] if writes else None


def _is_read_by_a_model(inside: Path, text: str) -> bool:
    """Whether a text inside a message is one that a model reads.

    A message's content may repeat its tool calls, which are told once.
    """
    if inside[0] == "tool_calls":
        return "args" in inside or "arguments" in inside
    is_encoded = inside[-1] == "data" and text.isascii() and " " not in text
    is_text = isinstance(inside[-1], int) or inside[-1] in _BLOCK_TEXTS
    return inside[0] == "content" and is_text and not is_encoded and _REPEATS.isdisjoint(inside)


def _writer(message: Message, inside: Path, otherwise: str) -> tuple[str, str | None]:
    """Return who wrote a part of a message, and the tool that it is from or for."""
    if message.role == "tool":
        return message.name or otherwise, message.name
    if message.role != "ai":
        return "summary" if message.is_summary else otherwise, None
    calls = message.tool_calls if inside[0] == "tool_calls" else []
    return "model", calls[inside[1]].name if calls and inside[1] < len(calls) else None


def _in_request(call: ModelCall) -> Iterator[Fragment]:
    assert call.request
    passages = [
        RequestText(("tools", tool["name"]), "tool_description", text, tool=tool["name"])
        for tool in call.request.tools
        if (text := tool["description"])
    ]
    for index, message in enumerate(map(as_message, call.request.messages)):
        if message:
            kind = _KINDS.get(message.role, "user")
            passages.append(RequestText(("messages", index), kind, message.text, tool=message.name))
    for passage in passages:
        for sentence in split_text(passage.text):
            yield _of_code(call, passage, sentence)


def _of_code(call: ModelCall, passage: RequestText, sentence: Sentence) -> Fragment:
    """Return a sentence that is in a request, and in no state."""
    return Fragment(
        checkpoint=call.checkpoint.id,
        step=call.step,
        ns=call.checkpoint.ns,
        node=call.path[-1],
        kind=passage.kind,
        path=format_path((REQUEST, *passage.path)),
        span=sentence.span,
        text=sentence.text,
        written_by=passage.tool if passage.kind == "tool_result" and passage.tool else "code",
        tool=passage.tool,
        field=format_path(sentence.field) or None,
    )
