"""What each part of a request is to the model, as far as that decides whether it is a cause."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache

from inspector.analysis.why.answers import Evasion, bids_it_answer, has_quantity, only_names
from inspector.analysis.why.request import RequestPart, SplitRequest, is_prose, is_question
from inspector.analysis.why.symptom import Symptom


@dataclass(frozen=True)
class Roles:
    """Parts by their numbers."""

    quoted: Collection[int] = ()
    """Those that have the wrong words."""
    given: Collection[int] = ()
    """What sets the task: the user's questions, and the bare naming of the tool."""
    purposes: Collection[int] = ()
    """What introduces the tool that was called. It is a cause only where nothing else is."""
    numbers: Collection[int] = ()
    """Those that can be sent with another number."""
    spared: Collection[int] = ()
    """Those that are cut only if it goes wrong without all the others."""
    is_mended_by: Callable[[int, Evasion], bool] = lambda *_: False
    """Whether such a reply is what the model should give, but for this instruction."""
    is_source: Callable[[int, Evasion], bool] = lambda *_: False
    """Whether such a reply may mean that the answer was drawn from this part."""


def roles_in(
    split: SplitRequest, symptom: Symptom, writer_of: Callable[[RequestPart], str]
) -> Roles:
    """`writer_of` gives `user`, `code`, or what else put a part into the run."""
    parts, tool = split.parts, symptom.calls

    def those(fits: Callable[[RequestPart], object]) -> set[int]:
        return {index for index, part in enumerate(parts) if fits(part)}

    def is_mended_by(index: int, evasion: Evasion) -> bool:
        if evasion == "rewords" or parts[index].passage.kind in ("tool_result", "reply"):
            return False
        if evasion == "calls a tool":
            return parts[index].passage.kind != "user"
        return bids_it_answer(parts[index].text)

    @cache
    def is_source(index: int, evasion: Evasion) -> bool:
        text = parts[index].text
        if evasion in ("calls a tool", "rewords") or not (is_prose(text) or text.count(" ") > 2):
            return False
        if symptom.has_number and has_quantity(text):
            return True
        writer = writer_of(parts[index])
        return evasion == "does not know" if writer == "user" else writer != "code"

    purposes = those(
        lambda part: (
            (part.passage.kind, part.passage.tool) == ("tool_description", tool)
            and part.passage.text.lstrip().startswith(part.text)
        )
    )
    quoted = those(lambda part: symptom.is_quoted(part.text)) - purposes
    questions = those(lambda part: part.passage.kind == "user" and is_question(part.text))
    return Roles(
        quoted,
        (questions - quoted) | {i for i in purposes if only_names(parts[i].text, tool or "")},
        purposes,
        those(split.with_other_numbers),
        split.spared,
        is_mended_by,
        is_source,
    )
