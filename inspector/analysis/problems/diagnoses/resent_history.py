"""`duplicated-items`: a client that sends the whole conversation with each turn."""

from collections.abc import Iterator

from inspector.analysis.problems.conversations import as_messages
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, Record
from inspector.history.channels import START
from inspector.history.wording import counted, located
from inspector.values.messages import Message

# A client that does this does it at every turn, so a few turns tell.
_TURNS = 8


def _sends_several(given: Record) -> bool:
    value = given.cell(START).value
    parts = value.values() if isinstance(value, dict) else [value]
    return any(isinstance(part, list) and len(part) > 1 for part in parts)


def _later_turns(page: Page) -> list[Stored]:
    """Under exit durability the input is not stored, and one checkpoint holds a whole turn."""
    return [
        step
        for step in page
        if (before := step.before)
        and (
            (before.step != -1 and _sends_several(before))
            if START in before.held
            else not (step.made_by or step.record.follows(before))
        )
    ]


def _said(messages: list[Message]) -> list[tuple[str, str]]:
    return [(m.role, m.text) for m in messages if m.role in ("human", "ai") and m.text]


def _came_again(before: list[Message], after: list[Message], *, whole_turn: bool) -> int:
    """How many messages that the thread held came in again, ahead of the user's new one."""
    held, added = _said(before), _said(after[len(before) :])
    newest = max((at for at, (role, _) in enumerate(added) if role == "human"), default=0)
    again = added[:newest]
    asked = [said for said in again if said[0] == "human"]
    # A client may word the replies its own way. In a whole turn, nodes may speak as the user.
    known = set(again if whole_turn else asked) <= set(held)
    return newest if asked and known and _said(after)[: len(held)] == held else 0


def _resent(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    told = set()
    for at in dict.fromkeys((*leads[:_TURNS], *leads[-_TURNS:])):
        if not (parent := history.parent(at)):
            continue
        whole_turn = START not in history.record(parent).held
        for channel, after in subject.conversations(at):
            before = as_messages(history.value_at(parent, (channel,)))
            again = _came_again(before, after, whole_turn=whole_turn)
            if not again or (place := located(at, channel)) in told:
                continue
            told.add(place)
            yield subject.problem(
                at,
                "duplicated-items",
                "warning",
                f"The input sent the conversation again, so {counted(again, 'message')} came twice"
                f" in {place}, which then held {len(after):,}.",
                "The thread remembers. Send only the new message, or give each message an id that"
                " stays the same from turn to turn and merge them with add_messages.",
                channels=[channel],
                cause=f"The input sent the conversation in {place} again.",
            )


DIAGNOSIS = Diagnosis(("duplicated-items",), "steps", _later_turns, _resent)
