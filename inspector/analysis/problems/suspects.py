"""Messages that may show trouble, each found once, however many subgraphs held it."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from inspector.analysis.problems.conversations import Source, source_of
from inspector.analysis.problems.subject import Subject
from inspector.history import Checkpoint, graph_path
from inspector.values.messages import Message

# A run that may still be alive gets this many seconds to put things right by itself.
_TIME_TO_RECOVER = 600

MOST_TRACED = 20
"""Finding where a message came from reads the conversation at several checkpoints."""


class Suspect(NamedTuple):
    end: Checkpoint
    channel: str
    conversation: list[Message]
    position: int

    @property
    def message(self) -> Message:
        return self.conversation[self.position]

    @property
    def later(self) -> list[Message]:
        return self.conversation[self.position + 1 :]

    @property
    def rest_of_turn(self) -> list[Message]:
        return list(takewhile(lambda message: message.role != "human", self.later))


def suspects(
    subject: Subject, ends: list[Checkpoint], is_suspect: Callable[[Message], object]
) -> Iterator[Suspect]:
    """Newest first, each in the outermost conversation: that one knows how things went on."""
    seen: set[object] = set()
    for end in sorted(ends, key=lambda end: (-len(graph_path(end.ns)), end.id), reverse=True):
        if subject.cancelled():
            return
        # A channel with the latest reply alone repeats what the conversation has.
        for channel, messages in sorted(subject.conversations(end), key=lambda c: -len(c.messages)):
            found = {
                at: m.id or (m.answers, m.text) for at, m in enumerate(messages) if is_suspect(m)
            }
            for position, key in reversed(found.items()):
                if key not in seen:
                    yield Suspect(end, channel, messages, position)
            seen.update(found.values())


def settled_source(subject: Subject, suspect: Suspect) -> Source | None:
    """None if the graph did not make the message, or if its turn may still be going on."""
    history = subject.history
    source = source_of(history, suspect.end, suspect.channel, suspect.message)
    may_go_on = (
        history.status().name == "pending"
        and subject.in_latest_turn(source.checkpoint)
        and not subject.has_stopped(_TIME_TO_RECOVER)
    )
    return None if source.given or may_go_on else source
