"""What a diagnosis is, and the thread that it examines."""

import time
from collections.abc import Callable, Hashable, Iterable
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal, NamedTuple

from inspector.analysis.problems.conversations import Conversation, conversations_at
from inspector.analysis.problems.ends import End, open_ends
from inspector.analysis.problems.javascript import in_javascript
from inspector.analysis.problems.model import Finding, Problem
from inspector.analysis.stored import Page, StoredStep
from inspector.cancel import Cancel
from inspector.history import Checkpoint, History, turn_at
from inspector.history.cache import SizedCache
from inspector.history.task_ids import is_javascript
from inspector.history.times import parse_time
from inspector.values import printable

MOMENT = 0.5
"""Seconds within which a live run stores what it has already worked out."""

# A thread that had been silent for so long when it was read is not read again.
_LONG_AGO = 3600
_MESSAGE_OVERHEAD = 1500
_Names = Iterable[str]


class Diagnosis(NamedTuple):
    kinds: tuple[str, ...]
    """Every kind that `explain` may report. `--kind` accepts only those that are declared."""
    looks_at: Literal["ends", "steps"]
    """What `sign` is given: every checkpoint, or the last of each turn and subgraph call."""
    sign: Callable[[Page], list[StoredStep]]
    """Picks the checkpoints that deserve a closer look. It sees every thread, so it is quick."""
    explain: Callable[["Subject", list[Checkpoint]], Iterable[Problem]]
    """Is given those checkpoints, oldest first. It is not called if there are none."""


class Subject:
    """The thread that the diagnoses examine, and what they have worked out about it.

    Until `deadline`, on the monotonic clock, it may wait to see whether a run goes on.
    """

    def __init__(self, history: History, cancel: Cancel, deadline: float) -> None:
        self.history, self.cancel, self._deadline = history, cancel, deadline
        self._conversations: SizedCache[list[Conversation]] = SizedCache(16 << 20)
        self._ends: SizedCache[list[End]] = SizedCache(0)
        self._examined: set[Hashable] = set()

    def stops(self, ends: Iterable[Checkpoint]) -> list[Checkpoint]:
        """Return the checkpoints at which these ends' turns stopped, without a fork's past."""
        history = self.history
        roots = dict.fromkeys(history.stack(end)[0] for end in ends)
        own = (at for at in roots if at.owner == history.thread and at.ns == history.head.ns)
        return [at for at in own if not history.goes_on(at)]

    def ends(self, stop: Checkpoint) -> list[End]:
        """Return a turn's own end, and then those of the subgraph calls that did not return."""
        if (found := self._ends.get(stop.id)) is None:
            self._ends.put(stop.id, found := list(open_ends(self.history, stop)), 1)
        return found

    def run_of(self, at: Checkpoint) -> list[Checkpoint]:
        """Return the checkpoints of the turn, or of the subgraph call, that one is in."""
        return (self.history.call_of(at) or turn_at(self.history, at)).checkpoints

    def is_new(self, key: Hashable) -> bool:
        """Return True the first time that it is asked about a key."""
        was_seen = key in self._examined
        self._examined.add(key)
        return not was_seen

    def conversations(self, checkpoint: Checkpoint) -> list[Conversation]:
        if (found := self._conversations.get(checkpoint.id)) is None:
            found = list(conversations_at(self.history, checkpoint))
            opened = _MESSAGE_OVERHEAD * sum(len(messages) for _, messages in found)
            size = self.history.record(checkpoint).size + opened
            self._conversations.put(checkpoint.id, found, size)
        return found

    def in_latest_turn(self, checkpoint: Checkpoint) -> bool:
        return checkpoint == self.history.head or self.history.stack(checkpoint)[0] in self._latest

    @cached_property
    def _latest(self) -> set[Checkpoint]:
        return set(turn_at(self.history, self.history.head).checkpoints)

    def has_stopped(self, patience: float = MOMENT) -> bool:
        """Whether the run failed, or has stored nothing for `patience` seconds.

        A database does not say that a run is alive. Only its silence says that it is not.
        """
        history = self.history
        if history.status().name == "error":
            return True
        if not (written := parse_time(history.record(history.checkpoints[-1]).time)):
            return True
        silence = (datetime.now(UTC) - written).total_seconds()
        if silence >= max(patience, _LONG_AGO):
            return True
        sure_at = time.monotonic() + patience - silence
        if silence < patience and sure_at > self._deadline:
            return False
        while all(link[0] in history.by_id for link in history.db.links(history.thread, 1)):
            if time.monotonic() >= sure_at:
                return True
            if self.cancel.is_set():
                break
            time.sleep(0.05)
        return False

    @cached_property
    def is_javascript(self) -> bool:
        return is_javascript(self.history.record(self.history.checkpoints[0]))

    def report(
        self, at: Checkpoint, found: Finding, nodes: _Names, *channels: str, fades: bool = False
    ) -> Problem:
        """Place a finding at a checkpoint. One that `fades` is only a note in an earlier turn."""
        kind, severity, said, mend, detail, cause = found
        record, message = self.history.record(at), said + detail
        if fades and not self.in_latest_turn(at):
            is_sentence = message.startswith(("A ", "An ", "The "))
            message = f"Earlier, {message[0].lower() if is_sentence else message[0]}{message[1:]}"
            severity = "info"
        return Problem(
            kind,
            severity,
            self.history.thread,
            at.id,
            record.step,
            printable(message),
            printable(in_javascript(mend) if self.is_javascript else mend),
            tuple(dict.fromkeys(nodes)),
            tuple(channels),
            printable(cause or said + "." * bool(detail)),
            record.time or None,
        )
