"""What a child has said and the parent has not yet heard, in order and within bounds."""

import threading
import time
from collections import deque
from itertools import groupby

from inspector.protocol.questions import NewWrites, OpenQuestion
from inspector.protocol.reports import Ending, Notice, Output, Report, Whereabouts

Message = Report | Whereabouts | NewWrites | OpenQuestion | Ending

# Output is measured in characters. So much passes at once, and so much more each second.
BURST = 2_000_000
RATE = 50_000
TAIL = 20_000
"""The end of a flood is always kept: it says where a node hung or died."""
_PIECE_COST = 10
_SPEAKER_COST = 100
"""Pieces of one stream and node are shown together, so a change of those costs more."""

_MOST_UNJOINED = 20
_MOST_WAITING = 64
_GATHER_SECONDS = 0.05
_GATHER_FLOOD_SECONDS = 0.5
# Windows delivers ctrl+C only between waits.
_LONGEST_WAIT_SECONDS = 0.1


class Inbox:
    """A queue that any thread may fill. Output never waits, but is dropped; other messages wait."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._ready: deque[Message | Exception] = deque()
        self._ending = False
        self._last: Notice | None = None
        self._held: deque[tuple[Output, int]] = deque()
        self._held_cost = 0
        self._allowance = float(BURST)
        self._released_at = 0.0
        self._dropped_lines = self._dropped_characters = 0

    @property
    def flooded(self) -> bool:
        return self._dropped_characters > 0

    def put(self, message: Message | Exception) -> None:
        """Add a message. An exception is raised by every `take` from its turn on."""
        with self._changed:
            if isinstance(message, Output):
                if not self._held:
                    self._changed.notify_all()
                self._hold(message)
                return
            if isinstance(message, Notice) and message == self._last:  # Said in a loop.
                return
            self._last = message if isinstance(message, Notice) else None
            self._changed.wait_for(lambda: self._ending or len(self._ready) < _MOST_WAITING)
            self._release()
            self._ready.append(message)
            self._changed.notify_all()

    def take(self) -> Message:
        with self._changed:
            while not self._ready:
                gather = _GATHER_FLOOD_SECONDS if self.flooded else _GATHER_SECONDS
                due = self._released_at + gather - time.monotonic()
                if self._held and due <= 0:
                    self._release()
                else:
                    self._changed.wait(min(due if self._held else 1, _LONGEST_WAIT_SECONDS))
            if isinstance(message := self._ready[0], Exception):
                raise message
            self._ready.popleft()
            self._changed.notify_all()
            return message

    def end(self) -> None:
        """Let every message in without waiting for room, since little more can come."""
        with self._changed:
            self._ending = True
            self._changed.notify_all()

    def _hold(self, output: Output) -> None:
        goes_on = self._held and _speaker(self._held[-1][0]) == _speaker(output)
        cost = len(output.text) + (_PIECE_COST if goes_on else _SPEAKER_COST)
        self._held.append((output, cost))
        self._held_cost += cost
        room = max(self._allowance_now(), TAIL)
        while (excess := self._held_cost - room) > 0:
            oldest, cost = self._held.popleft()
            text = oldest.text
            # Up to the end of a line, unless that would take most of the tail along.
            cut = text.find("\n", excess, excess + TAIL // 2) + 1 or min(excess, len(text))
            self._dropped_lines += text.count("\n", 0, cut)
            self._dropped_characters += cut
            self._held_cost -= cut if text[cut:] else cost
            if text[cut:]:
                self._held.appendleft((oldest._replace(text=text[cut:]), cost - cut))

    def _allowance_now(self) -> int:
        return int(min(self._allowance + (time.monotonic() - self._released_at) * RATE, BURST))

    def _release(self) -> None:
        if not self._held:
            return
        if self.flooded:
            lines = f" ({self._dropped_lines:,} lines)" if self._dropped_lines > 1 else ""
            dropped = f"Dropped {self._dropped_characters:,} characters{lines} of output"
            self._ready.append(Notice(f"{dropped}, which came too fast to show."))
        pieces = [output for output, _ in self._held]
        if len(pieces) > _MOST_UNJOINED:
            pieces = [
                Output(stream, "".join(piece.text for piece in run), node)
                for (stream, node), run in groupby(pieces, _speaker)
            ]
        self._ready += pieces
        self._allowance = max(self._allowance_now() - self._held_cost, 0)
        self._released_at = time.monotonic()
        self._held.clear()
        self._held_cost = self._dropped_lines = self._dropped_characters = 0


def _speaker(output: Output) -> tuple[str, str | None]:
    return output.stream, output.node
