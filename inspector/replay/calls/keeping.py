"""The model calls of a run that is stored: which changes hold for them, and keeping them."""

import time
from collections.abc import Container, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from inspector.analysis.calls import ModelCall, ModelChanges, noted_changes
from inspector.analysis.calls.captured import CallKeeper, CapturedCalls
from inspector.analysis.calls.listing import checkpoints_of
from inspector.errors import Refusal
from inspector.history import History
from inspector.replay.calls.made import Made
from inspector.replay.calls.replies import RecordedReplies
from inspector.replay.calls.steering import Steering, no_longer_made
from inspector.replay.events import Notice, OnEvent
from inspector.replay.job import Start
from inspector.storage import Address

_MOST_NAMED = 3


class RunModels(Steering):
    """Steers the calls of a run, and stores them. One that cannot be stored stops no run."""

    def __init__(
        self,
        on_event: OnEvent,
        changes: Sequence[ModelChanges] = (),
        recording: RecordedReplies | None = None,
        *,
        recorded_replies: bool = False,
        earlier: Sequence[Made] = (),
    ) -> None:
        """`earlier` are calls that the run does not make, since it takes their task's writes."""
        super().__init__(on_event, self._note, changes, recording, recorded_replies)
        self._keeper: CallKeeper | None = None
        self._earlier = earlier
        self._opened = ExitStack()
        self.tokens = 0, 0
        """Those that models have read and written for this run."""

    def start(self, address: Address, thread: str, *, encrypted: bool, keep: bool) -> None:
        self.uncached = not keep
        if keep:
            self._keeper = CallKeeper(address, thread, time.time_ns() // 10**6, encrypted=encrypted)
        for made in self._earlier:
            self._keep(made)
        if self.recorded_replies and self.recording:
            db = self._opened.enter_context(address.open())
            self.recording.follow(lambda: History(db, thread))

    def finish(self, *, whole: bool, skipped: Container[str] = (), asks: bool = False) -> None:
        """End the run's calls, and report the recorded ones that it no longer made.

        `skipped` are the recorded tasks that were not meant to make their calls again.

        A run that `asks` a question may still make the rest, once that is answered.
        """
        super().finish(whole=whole)
        if whole and not asks and self.recorded_replies and self.recording:
            unasked = [call for call in self.recording.unasked() if call.task not in skipped]
            for call in unasked[:_MOST_NAMED]:
                self.on_event(Notice(no_longer_made(call)))
            if more := unasked[_MOST_NAMED:]:
                self.on_event(Notice(f"{len(more)} more of the recorded calls were not made."))

    def note_encryption(self) -> None:
        """Encrypt the calls that are kept, since the graph's own saver encrypts this thread."""
        if self._keeper:
            self._keeper.encrypted = True

    def _note(self, made: Made) -> None:
        if not made.answered_by and (reply := made.reply):
            self.tokens = self.tokens[0] + reply.usage.read, self.tokens[1] + reply.usage.written
        self._keep(made)

    def _keep(self, made: Made) -> None:
        if not (self._keeper and made.begun.caller):
            return
        try:
            self._keeper.keep(
                made.begun,
                made.ended,
                changed=made.changed,
                replayed=made.answered_by is not None,
                borrowed=made.is_borrowed,
            )
        except Refusal as refusal:
            self._keeper.close()
            self._keeper = None
            self.on_event(Notice(f"{refusal.cause} So this run's model calls are not kept."))

    def close(self) -> None:
        self._opened.close()
        if self._keeper:
            self._keeper.close()
        self._keeper = None


def changes_for(start: Start, on_event: OnEvent) -> list[ModelChanges]:
    """Return the changes that a fork has noted and not used up, and then the new ones."""
    earlier = [changes for changes in _still_holding(start) if changes]
    for changes in earlier:
        on_event(Notice(f"This fork uses your change to {changes.summary}."))
    return [*earlier, *([start.models] if start.models else [])]


def _still_holding(start: Start) -> Iterator[ModelChanges]:
    notes = noted_changes(start.history, start.at)
    past = _changed_calls(start, notes[0].at) if notes else []
    for index, (at, changes) in enumerate(notes):
        since = [call for call in past if call.checkpoint.id >= at]
        used = sum("reply" in call.changed for call in since)
        later = [noted.changes for noted in notes[index + 1 :]]
        overruled = any(each.replies for each in (*later, start.models))
        changes = replace(changes, replies=() if overruled else changes.replies[used:])
        owner = next((call for call in since if "system" in call.changed), None)
        if owner and changes.system is not None and changes.node is None:
            yield ModelChanges(changes.system, node=owner.node, agent=owner.agent)
            changes = replace(changes, system=None)
        yield changes


def _changed_calls(start: Start, since: str) -> list[ModelCall]:
    """Return the calls before the start that the user changed."""
    history, at = start.history, start.at
    line = checkpoints_of(history, tip=at and history.stack(at)[0])
    behind = [each for each in line if since <= each.id and (at is None or each.id < at.id)]
    with CapturedCalls(history) as captured:
        return [call for each in behind for call in captured.starting_at(each) if call.changed]
