"""What each part of a request is to the model, as far as that decides whether it is a cause."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from inspector.analysis.why.answers import (
    Evasion,
    bids_it_answer,
    gives_a_role,
    has_quantity,
    ids_in,
    only_names,
)
from inspector.analysis.why.request import RequestPart, SplitRequest, is_prose, is_question
from inspector.analysis.why.symptom import Symptom

_OF_WORDING = "rewords", "loses form"


@dataclass(frozen=True)
class Roles:
    """Parts by their numbers."""

    quoted: Collection[int] = ()
    """Those that have the wrong words."""
    naming: Collection[int] = ()
    """Those of them that have only the name of a tool or a label, as instructions do."""
    given: Collection[int] = ()
    """What sets the task: the user's questions, and the bare naming of the tool."""
    purposes: Collection[int] = ()
    """What introduces the tool that was called. It is a cause only where nothing else is."""
    numbers: Collection[int] = ()
    """Those that can be sent with another number or truth value."""
    values: Collection[int] = ()
    """Those that are a name, an id or a number, and say nothing by themselves."""
    spared: Collection[int] = ()
    """Those that are cut only if it goes wrong without all the others."""
    is_mended_by: Callable[[int, Evasion], bool] = lambda *_: False
    """Whether such a reply is what the model should give, but for this instruction."""
    is_source: Callable[[int, Evasion], bool] = lambda *_: False
    """Whether such a reply may mean that the answer, or the act, came from this part."""


def roles_in(
    split: SplitRequest, symptom: Symptom, said: str, writer_of: Callable[[RequestPart], str]
) -> Roles:
    """`said` is the wrong reply. `writer_of` gives `user`, `code`, or what else wrote a part."""
    parts, tool = split.parts, symptom.calls
    subjects = ids_in(f"{split.question} {said}")

    def those(fits: Callable[[RequestPart], object]) -> set[int]:
        return {index for index, part in enumerate(parts) if fits(part)}

    values = those(lambda part: _is_a_value(part.text))

    def is_mended_by(index: int, evasion: Evasion) -> bool:
        if evasion in _OF_WORDING or parts[index].passage.kind in ("tool_result", "reply"):
            return False
        if evasion == "calls a tool":
            return parts[index].passage.kind != "user"
        return bids_it_answer(parts[index].text)

    @cache
    def is_source(index: int, evasion: Evasion) -> bool:
        part = parts[index]
        text = part.text
        if evasion in ("calls a tool", *_OF_WORDING):
            return False
        if index in values and (evasion != "declines" or ids_in(text)):
            return False
        holds_back = evasion in ("declines", "holds back")
        if symptom.has_number and has_quantity(text):
            return True
        writer, names_the_subject = writer_of(part), bool(subjects & ids_in(text))
        if writer not in ("user", "code"):
            return holds_back or not names_the_subject
        if writer == "user" and ids_in(text):
            return False
        if writer == "code" and (names_the_subject or _opens(part) or gives_a_role(text)):
            return False
        if evasion == "does not know":
            return part.passage.kind == "user"
        return holds_back or (evasion == "asks what" and writer == "code")

    purposes = those(
        lambda part: (
            (part.passage.kind, part.passage.tool) == ("tool_description", tool) and _opens(part)
        )
    )
    quoted = those(lambda part: symptom.is_quoted(part.text)) - purposes
    questions = those(lambda part: part.passage.kind == "user" and is_question(part.text))
    return Roles(
        quoted,
        () if symptom.says else quoted,
        (questions - quoted) | {i for i in purposes if only_names(parts[i].text, tool or "")},
        purposes,
        those(split.with_other_numbers),
        values,
        split.spared,
        is_mended_by,
        is_source,
    )


def _is_a_value(text: str) -> bool:
    return not (is_prose(text) or text.count(" ") > 2 or text.endswith((".", "!", "。")))


def _opens(part: RequestPart) -> bool:
    return part.passage.text.lstrip().startswith(part.text)
