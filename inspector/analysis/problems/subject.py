"""The thread that is being examined, and what its diagnoses share."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cached_property

from inspector.analysis.problems.conversations import Conversation, conversations_at
from inspector.analysis.problems.ends import End, Failure, failures, open_ends
from inspector.analysis.problems.javascript import in_javascript
from inspector.analysis.problems.model import Problem, Severity
from inspector.analysis.sweep import Cancelled
from inspector.history import Checkpoint, History
from inspector.history.cache import SizedCache
from inspector.history.task_ids import is_javascript
from inspector.history.times import parse_time
from inspector.values import printable

MOMENT = 0.5
"""Seconds within which a live run stores what it has already worked out."""

# A thread that had been silent for so long when it was read is not read again.
_LONG_AGO = 3600
_MESSAGE_OVERHEAD = 1500


class Subject:
    """Until `deadline`, on the monotonic clock, it may wait to see whether a run goes on."""

    def __init__(self, history: History, cancelled: Cancelled, deadline: float) -> None:
        self.history, self.cancelled, self._deadline = history, cancelled, deadline
        self._conversations: SizedCache[list[Conversation]] = SizedCache(16 << 20)

    @cached_property
    def ends(self) -> list[End]:
        """The head's end first, and then those of the subgraph calls that have not returned."""
        return list(open_ends(self.history, self.history.head))

    @cached_property
    def failures(self) -> list[Failure]:
        """Those that ended the run."""
        return list(failures(self.ends[0]))

    def conversations(self, checkpoint: Checkpoint) -> list[Conversation]:
        if (found := self._conversations.get(checkpoint.id)) is None:
            found = list(conversations_at(self.history, checkpoint))
            opened = _MESSAGE_OVERHEAD * sum(len(messages) for _, messages in found)
            self._conversations.put(
                checkpoint.id, found, self.history.record(checkpoint).size + opened
            )
        return found

    def in_latest_turn(self, checkpoint: Checkpoint) -> bool:
        return checkpoint.id >= self._turn_start.id

    @cached_property
    def _turn_start(self) -> Checkpoint:
        history = self.history
        for at in history.walk(reversed(history.branch())):
            record, parent = history.record(at), history.parent(at)
            if not parent or record.source == "input":
                break
            if not record.follows(history.record(parent)):  # One checkpoint for a whole turn.
                break
        return at

    def has_stopped(self, patience: float = MOMENT) -> bool:
        """Whether the run failed, or has stored nothing for `patience` seconds.

        A database does not say that a run is alive. Only its silence says that it is not.
        """
        history = self.history
        if self.failures:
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
            if self.cancelled():
                break
            time.sleep(0.05)
        return False

    @cached_property
    def _is_javascript(self) -> bool:
        return is_javascript(self.history.record(self.history.checkpoints[0]))

    def problem(
        self,
        at: Checkpoint,
        kind: str,
        severity: Severity,
        message: str,
        mend: str,
        *,
        nodes: Iterable[str] = (),
        channels: Iterable[str] = (),
        cause: str | None = None,
    ) -> Problem:
        """Give a `cause` if the message has more of this thread's own than ids and numbers."""
        record = self.history.record(at)
        return Problem(
            kind,
            severity,
            self.history.thread,
            at.id,
            record.step,
            printable(message),
            printable(in_javascript(mend) if self._is_javascript else mend),
            tuple(dict.fromkeys(nodes)),
            tuple(channels),
            printable(cause or message),
            record.time or None,
        )
