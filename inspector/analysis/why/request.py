"""A model's request as it goes over the wire, split into parts that can be cut.

Only text is cut. Every message, tool, call and id stays, and so do signed reasoning, images and
schemas, so that a provider accepts any copy.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from inspector.analysis.why.sentences import Sentence, split_text, with_changes
from inspector.analysis.why.symptom import numbers_in
from inspector.errors import Refusal
from inspector.protocol.rows import Json
from inspector.values import Path
from inspector.values.text import fold

Kind = Literal["system", "tool_description", "user", "reply", "tool_result", "state"]

_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_MESSAGE_KEYS = ("messages", "input", "contents", "prompt")
_ROLES: dict[str, Kind] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("assistant", "model"), "reply"),
    **dict.fromkeys(("tool", "function"), "tool_result"),
    "user": "user",
}
_TEXT_KEYS = ("text", "content", "output")
_ARGUMENT_KEYS = ("arguments", "input", "args")
_RESULT_IDS = ("tool_call_id", "tool_use_id", "toolUseId", "call_id")
_SIGNED = ("signature", "encrypted_content", "thought", "reasoningContent")
_DECLARATIONS = ("function", "toolSpec", "functionDeclarations", "function_declarations")
_RUN_BY_THE_CLIENT = (
    *("function", "custom", "namespace", "bash", "text_editor", "computer", "memory"),
    *("local_shell", "apply_patch"),
)
# Repeats under a fixed seed are one sample, and the others have the provider act or search.
_LEFT_OUT = ("seed", "random_seed", "n", "candidateCount", "mcp_servers", "web_search_options")
_SETTINGS = ("options", "generationConfig")
_NOTHING = "..."
"""Providers refuse an empty text."""
_OPPOSITES = {"true": "false", "false": "true"}
_SHORT_QUESTION = 300
_PROSE = 24
"""From so many bytes on, a text is more than a name or an id."""
_FIGURE = re.compile(r"(?<![A-Za-z\d_#/.,])(?<!\w[-:])\d+(?:,\d{3})*(?:\.\d+)?(?![-/:.,]?\d)")
"""A number that is no part of an id, a date or a time."""
_REQUEST = re.compile(
    r"\A(?:\w+: )?(?:please|tell|give|show|explain|list|find|write|summari[sz]e|calculate)\b"
    r"|\Ai(?: want| would like|['’]d like)\b"
    r"|(?:[すんの]か|ください|下さい|教えて|줘|주세요|[까나가]요|니까)\W*\Z",
    re.IGNORECASE,
)


class EarlierCall(NamedTuple):
    tool: str
    arguments: Any


class RequestText(NamedTuple):
    """One text of a request."""

    path: Path
    kind: Kind
    text: str
    call: EarlierCall | None = None
    """The call that it answers, or whose arguments it is."""
    tool: str | None = None
    is_object: bool = False
    """Whether the body holds it as an object, of which `text` is the JSON."""


class RequestPart(NamedTuple):
    """A sentence, in each place where the request has it. Its copies are cut with it."""

    places: list[tuple[RequestText, Sentence]]

    @property
    def passage(self) -> RequestText:
        return self.places[0][0]

    @property
    def sentence(self) -> Sentence:
        return self.places[0][1]

    @property
    def text(self) -> str:
        return self.sentence.text


class SplitRequest:
    """A model's request, split into the parts that can be cut from it.

    `parts` are in the order sent. The user's question and what is in `keep` are none of them.

    `is_quoted` tells a sentence that has the wrong words, which is cut wherever it stands. `spared`
    are the other parts that stand beside the question in a short message.
    """

    def __init__(
        self,
        body: Json,
        keep: Sequence[str] = (),
        is_quoted: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self.body = _repeatable(body)
        self.passages = list(_passages(self.body))
        places = [
            (passage, sentence)
            for passage in self.passages
            for sentence in split_text(passage.text)
            if not (passage.kind == "reply" and passage.call)
            or (not sentence.filler and (is_prose(sentence.text) or is_quoted(sentence.text)))
        ]
        question, beside = _question(places, is_quoted)
        fixed = {*question, *_json_mode_word(self.body, places), *_kept(places, keep)}
        self.question = " ".join(places[index][1].text for index in question)
        parts: dict[object, RequestPart] = {}
        for index, (passage, sentence) in enumerate(places):
            if index not in fixed:
                has_copies = " " in sentence.text or is_prose(sentence.text)
                key = sentence.text if has_copies and not sentence.filler else index
                parts.setdefault(key, RequestPart([])).places.append((passage, sentence))
        self.parts = list(parts.values())
        near = [places[index] for index in beside]
        self.spared = [i for i, part in enumerate(self.parts) if part.places[0] in near]

    def with_other_numbers(self, part: RequestPart) -> str | None:
        """Return a part's text with another truth value, or other numbers but the question's."""
        asked = numbers_in(self.question)

        def other(figure: re.Match[str]) -> str:
            digits = figure[0].replace(",", "")
            number, decimals = float(digits), len(digits.partition(".")[2])
            if numbers_in(digits) & asked:
                return figure[0]
            is_small = number * 10**decimals < 6
            return f"{number * 3 + 10**-decimals if is_small else number / 3:.{decimals}f}"

        key, colon, value = part.text.rpartition(": ") if part.sentence.filler else ("", "", "")
        value = value or part.text
        opposite = _OPPOSITES.get(value) if part.sentence.filler else None
        text = key + colon + (opposite or _FIGURE.sub(other, value))
        return None if text == part.text else text

    def without(self, cut: Collection[int], replaced: Mapping[int, str] | None = None) -> Json:
        """Return the body with those parts cut, and with new words for the `replaced` ones.

        For `~index` in `cut`, that part stays, with other numbers.
        """
        changes: dict[Path, list[tuple[Sentence, str | None]]] = defaultdict(list)
        for index, words in {**dict.fromkeys(cut), **(replaced or {})}.items():
            part = self.parts[max(index, ~index)]
            altered = self.with_other_numbers(part) if index < 0 else None
            for passage, sentence in part.places:
                if altered and sentence.filler:
                    number = altered.rpartition(": ")[2]
                    changes[passage.path].append((sentence._replace(filler=number), None))
                else:
                    changes[passage.path].append((sentence, altered or words))
        texts = {}
        for passage in self.passages:
            if passage.path in changes:
                text = with_changes(passage.text, changes[passage.path]).rstrip() or _NOTHING
                texts[passage.path] = json.loads(text) if passage.is_object else text
        body: Json = _with_values(self.body, texts)
        return body


def _with_values(value: Any, values: Mapping[Path, Any]) -> Any:
    """Return a copy that shares with the original all that is unchanged."""
    if () in values:
        return values[()]
    below: dict[Any, dict[Path, Any]] = defaultdict(dict)
    for path, new in values.items():
        below[path[0]][path[1:]] = new
    copy = value.copy()
    for key, inner in below.items():
        copy[key] = _with_values(value[key], inner)
    return copy


def _repeatable(body: Json) -> Json:
    """Return the body without a fixed seed, and without the tools that the provider would run."""
    if body.get("conversation"):
        raise Refusal(
            "This request adds to a conversation that the provider keeps, so no copy can be sent.",
            "Have the node send its messages itself.",
        )
    body = {key: value for key, value in body.items() if key not in _LEFT_OUT}
    for name in _SETTINGS:
        if isinstance(settings := body.get(name), dict):
            body[name] = {key: value for key, value in settings.items() if key not in _LEFT_OUT}
    tools = body.get("tools") or []
    own = [tool for tool in tools if not _is_run_by_the_provider(tool)]
    if len(own) < len(tools):
        body["tools"] = own
        for key in () if own else ("tools", "tool_choice", "toolConfig", "parallel_tool_calls"):
            body.pop(key, None)
    return body


def _is_run_by_the_provider(tool: Json) -> bool:
    if kind := tool.get("type"):
        return not str(kind).startswith(_RUN_BY_THE_CLIENT)
    return not any(key in tool for key in ("name", *_DECLARATIONS))


def _passages(body: Json) -> Iterator[RequestText]:
    calls: dict[Any, EarlierCall] = {}
    for key in _SYSTEM_KEYS:
        yield from _texts(body.get(key), RequestText((key,), "system", ""), calls)
    yield from _descriptions(body.get("tools"), ("tools",))
    yield from _descriptions((body.get("toolConfig") or {}).get("tools"), ("toolConfig", "tools"))
    for key in _MESSAGE_KEYS:
        yield from _texts(body.get(key), RequestText((key,), "user", ""), calls)


def _descriptions(value: Any, path: Path) -> Iterator[RequestText]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _descriptions(item, (*path, index))
    elif isinstance(value, dict):
        if isinstance(text := value.get("description"), str):
            yield RequestText(
                (*path, "description"), "tool_description", text, tool=value.get("name")
            )
        for key in _DECLARATIONS:
            yield from _descriptions(value.get(key), (*path, key))


def _texts(value: Any, at: RequestText, calls: dict[Any, EarlierCall]) -> Iterator[RequestText]:
    """Yield the texts of messages in any provider's form. `calls` gathers the calls by id."""
    if isinstance(value, str):
        yield at._replace(text=value)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _texts(item, at._replace(path=(*at.path, index)), calls)
    elif isinstance(value, dict) and not any(value.get(key) for key in _SIGNED):
        yield from _block_texts(value, at, calls)


def _block_texts(
    block: Json, at: RequestText, calls: dict[Any, EarlierCall]
) -> Iterator[RequestText]:
    if block.get("type") == "reasoning":
        return
    holder, path = block, at.path
    if isinstance(block.get("function"), dict):
        holder, path = block["function"], (*path, "function")
    if "name" in holder and (key := next((k for k in _ARGUMENT_KEYS if k in holder), None)):
        call = EarlierCall(holder["name"], parsed_arguments(holder[key]))
        id = block.get("call_id") or block.get("id") or block.get("toolUseId")
        calls[id] = calls[call.tool] = call
        yield _structured(holder[key], RequestText((*path, key), "reply", "", call, call.tool))
        return
    if at.kind != "system":
        at = at._replace(kind=_ROLES.get(str(block.get("role")), at.kind))
    ids = [block[key] for key in _RESULT_IDS if isinstance(block.get(key), str)]
    if ids or "response" in block or block.get("role") in ("tool", "function"):
        names = [*ids, block.get("id"), block.get("tool_name"), block.get("name")]
        answered = next((calls[name] for name in names if name and name in calls), None)
        at = at._replace(kind="tool_result", call=answered, tool=answered and answered.tool)
    for key, item in block.items():
        inner = at._replace(path=(*at.path, key))
        if key in ("response", "json") and at.kind == "tool_result":
            yield _structured(item, inner)
        elif key in _TEXT_KEYS or (key == "data" and block.get("type") == "text"):
            yield from _texts(item, inner, calls)
        elif key not in ("annotations", "citations"):
            items = item if isinstance(item, list) else [item]
            if all(isinstance(each, dict) for each in items):
                yield from _texts(item, inner, calls)


def _structured(value: Any, at: RequestText) -> RequestText:
    if isinstance(value, dict | list):
        return at._replace(text=json.dumps(value, ensure_ascii=False), is_object=True)
    return at._replace(text=value if isinstance(value, str) else "")


def parsed_arguments(arguments: Any) -> Any:
    """Return a tool call's arguments as an object, where a provider gives them as JSON text."""
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


_Places = Sequence[tuple[RequestText, Sentence]]


def _question(places: _Places, is_quoted: Callable[[str], bool]) -> tuple[list[int], list[int]]:
    """Return what the user's last message asks, and the rest of that message if it is short."""
    users = [index for index, (passage, _) in enumerate(places) if passage.kind == "user"]
    last = [i for i in users if places[i][0].path[:2] == places[users[-1]][0].path[:2]]
    texts = {index: places[index][1].text for index in last}
    asks = [index for index in last if is_question(texts[index])]
    asks = asks or [index for index in last if _REQUEST.search(texts[index])]
    if sum(map(len, texts.values())) > _SHORT_QUESTION:
        return asks[-2:], []
    rest = [index for index in last if index not in asks and not is_quoted(texts[index])]
    return (asks, rest) if asks else (rest or last, [])


def is_prose(text: str) -> bool:
    return len(text.encode(errors="replace")) >= _PROSE


def is_question(text: str) -> bool:
    return text.rstrip("\"'”’*").endswith(("?", "？", "؟"))


def _json_mode_word(body: Json, places: _Places) -> list[int]:
    """Return a sentence with the word JSON, without which OpenAI refuses its JSON mode."""
    form = body.get("response_format") or (body.get("text") or {}).get("format")
    if not (isinstance(form, dict) and form.get("type") == "json_object"):
        return []
    return [
        index
        for index, (passage, sentence) in enumerate(places)
        if passage.kind != "tool_description" and "json" in sentence.text.lower()
    ][:1]


def _kept(places: _Places, keep: Sequence[str]) -> Iterator[int]:
    """Yield the sentences that have one of a text to keep, or that such a text runs across."""
    passages = {passage.path: passage.text for passage, _ in places}
    for text in keep:
        wanted = [fold(sentence.text) for sentence in split_text(text)]
        pattern = re.compile(r"\s*".join(map(re.escape, text.split())) or "(?!)", re.IGNORECASE)
        spans = {path: [m.span() for m in pattern.finditer(t)] for path, t in passages.items()}
        for index, (passage, sentence) in enumerate(places):
            start, end = sentence.span
            overlaps = any(a < end and start < b for a, b in spans[passage.path])
            if overlaps or any(each in fold(sentence.text) for each in wanted):
                yield index
