"""Keeping each line's picture, stopping where a step ends, and taking commands there."""

import os
import sys
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from ...protocol.tracing import (
    Advance,
    Answer,
    Assign,
    Command,
    Evaluate,
    Line,
    Open,
    PauseSettings,
    Reason,
    ShownRows,
    Spot,
    Stand,
)
from . import events
from .breaks import Breaks
from .looking import RETURNED, Looking
from .past import FunctionCall, Level, Moment, Past, Stride, step_back
from .pictures import Camera
from .reprs import error_text

# A picture's size for each local, in values.
_PASSING, _STOPPED = 400, 4000
# In one move, a line is kept so many times, or fewer once pictures have cost so much.
MOST_VISITS, _FEWEST_VISITS, _MOST_WORK = 200, 2, 300_000
_MOST_LEVELS, _MOST_RAISES, _MOST_LOCALS = 30, 100, 500
_NOTHING: Mapping[str, Any] = {}
_POLL_SECONDS = 0.1
_POLLS_BEFORE_WAITING = 3


class Tracer:
    """One run of a node. While it stands, every other thread waits at its next line of the user's.

    `wait` gives the answer to the last command, and gets the next. `poll` asks while it runs.
    """

    def __init__(
        self, wait: Callable[[Answer], Command], poll: Callable[[], PauseSettings]
    ) -> None:
        self._wait, self._poll = wait, poll
        self._lock = threading.RLock()
        self._past, self._camera, self._breaks = Past(), Camera(), Breaks()
        self._stride, self._entry = Stride("into"), list[CodeType]()
        self._visits: Counter[tuple[CodeType, int, str]] = Counter()
        self._work_before = self._stops = 0
        self._pause = False
        self._latest: FunctionCall | None = None
        self._raises: dict[int, Moment] = {}
        self.lines = 0
        """How many of the user's have begun."""
        self.changed: list[str] = []
        """What the user has set or executed."""
        self.lost = False
        """Whether some lines ran unseen."""

    @contextmanager
    def following(self, entry: CodeType | None = None) -> Iterator[None]:
        """Stop at the first line of `entry`; where that is a library's, at the user's first."""
        self._entry = [entry] if entry and events.is_stepped(entry) else []
        self._breaks, ended = Breaks(self._poll().breakpoints), threading.Event()
        listener = threading.Thread(target=self._listen, args=[ended], daemon=True)
        listener.start()
        hook, sys.breakpointhook = sys.breakpointhook, self._break_here
        try:
            with events.followed_by(self):
                try:
                    yield
                finally:
                    self.lost = not events.is_followed()
        finally:
            sys.breakpointhook = hook
            ended.set()
            listener.join()
            with self._lock:  # A thread that the node left behind may stand at a line.
                self._camera.reprs.close()

    def _break_here(self, *_: object, **__: object) -> None:
        self._pause = True

    def line(self, call: FunctionCall, frame: FrameType) -> None:
        number = frame.f_lineno
        # A comprehension's rounds are no lines of their own.
        if number == call.level.line and not self._pause:
            return
        with self._lock:
            self.lines += 1
            self._latest = call
            call.level = Level(call, number, None, call.caller.level if call.caller else None)
            conditions: dict[str, bool] = {}
            hit = None
            if number in self._breaks.lines:
                hit = self._breaks.hit_now(frame, call.level, conditions)
            if reason := "breakpoint" if hit is not None else self._reason(call):
                self._stop(
                    Moment(call.level, self.lines, conditions=conditions), frame, reason, hit
                )
            elif moment := self._passing(call, frame, "line"):
                call.level, moment.conditions = moment.top, conditions
                self._past.add(moment)

    def _reason(self, call: FunctionCall) -> Reason | None:
        if self._pause:
            return "pause"
        if self._entry:
            return "step" if call.code is self._entry[0] else None
        return "step" if self._stride.ends_at(call, self.lines) else None

    def returned(self, call: FunctionCall, frame: FrameType, value: Any) -> None:
        call.ended = self.lines
        if not (caller := call.caller):
            return
        with self._lock:
            self._latest = caller
            if (outer := next(events.users_frames(frame.f_back), None)) is None:
                return
            if not self._entry and self._stride.ends_at(caller, self.lines, call):
                moment = Moment(caller.level, self.lines, "returned", call)
                self._stop(moment, outer, "step", returned={RETURNED: value})
            elif passed := self._passing(caller, outer, "returned", {RETURNED: value}):
                passed.callee = call
                self._past.add(passed)

    def unwound(self, call: FunctionCall) -> None:
        call.ended = self.lines

    def raised(self, call: FunctionCall, frame: FrameType, error: BaseException) -> None:
        """Note an exception. Only later is it known whether it leaves the node."""
        with self._lock:
            self._raises.pop(id(error), None)
            if moment := self._passing(call, frame, "raised"):
                self._raises[id(error)] = moment
                if len(self._raises) > _MOST_RAISES:
                    del self._raises[next(iter(self._raises))]

    def _passing(
        self, call: FunctionCall, frame: FrameType, kind: Any, more: Mapping[str, Any] = _NOTHING
    ) -> Moment | None:
        """Note a line that is passed, and return its moment.

        Return None for a line that this move has passed too often, since a loop would crawl.
        """
        camera, key = self._camera, (call.code, call.level.line, kind)
        is_dear = camera.work - self._work_before > _MOST_WORK
        if self._visits[key] >= (_FEWEST_VISITS if is_dear else MOST_VISITS):
            return None
        self._visits[key] += 1
        before = camera.work
        picture = camera.frame({**frame.f_locals, **call.extras, **more}, _PASSING)
        level = call.level._replace(picture=picture)
        return Moment(level, self.lines, kind, weight=camera.work - before)

    def _picture_anew(
        self, moment: Moment, frames: Sequence[FrameType], returned: Mapping[str, Any] = _NOTHING
    ) -> None:
        """Take a moment's picture again, in detail and with the callers as they are now."""
        levels = list(moment.top.outwards())
        count, before = min(len(frames), len(levels), _MOST_LEVELS), self._camera.work
        outer = levels[count] if count < len(levels) else None
        for at in reversed(range(count)):
            call, more = levels[at].call, {} if at else returned
            found = {**frames[at].f_locals, **call.extras, **more}
            picture = self._camera.frame(found, _PASSING if at else _STOPPED)
            outer = call.level = levels[at]._replace(picture=picture, outer=outer)
        moment.top = outer or moment.top
        if not moment.number:
            moment.weight = self._camera.work - before

    def _stop(
        self,
        moment: Moment,
        frame: FrameType,
        reason: Reason,
        note: str | None = None,
        returned: Mapping[str, Any] = _NOTHING,
    ) -> None:
        self._stand(moment, list(events.users_frames(frame)), reason, note or "", returned)

    def failed(self, error: BaseException) -> None:
        """Stop at the raise of an exception that has left the node."""
        found: list[tuple[FrameType, int, FunctionCall]] = []
        cause, seen = error, set()
        while cause and id(cause) not in seen and not found:
            seen.add(id(cause))
            found, origin = events.frames_of(cause.__traceback__), cause
            cause = cause.__cause__ or cause.__context__  # type: ignore[assignment]
        with self._lock:
            frames: list[FrameType] = []
            if not found:
                if not self._past.moments:
                    return
                last = self._past.moments[-1]
                moment = Moment(last.top, last.lines, "raised")
                moment.note = "Raised outside your code, after this line"
            elif (kept := self._raises.get(id(origin))) and kept.lines < self.lines:
                moment = kept
            else:
                level = None
                for frame, line, call in found:
                    level = Level(call, line, None, level)
                    frames.insert(0, frame)
                assert level
                moment = Moment(level, self.lines, "raised")
                if not kept:
                    moment.note = "The locals are as the exception left them"
            moment.error = error_text(error)
            self._stand(moment, frames, "exception")
            self._camera.reprs.close()

    def _listen(self, ended: threading.Event) -> None:
        unheeded = 0
        while not ended.wait(_POLL_SECONDS):
            with self._lock:
                stops = self._stops
            wishes = self._poll()
            with self._lock:
                if stops != self._stops:
                    continue
                self._breaks = Breaks(wishes.breakpoints)
                unheeded = unheeded + 1 if wishes.pause and self._pause else 0
                self._pause |= wishes.pause
                if unheeded >= _POLLS_BEFORE_WAITING and self._latest and not ended.is_set():
                    self._stand_waiting(self._latest)

    def _stand_waiting(self, call: FunctionCall) -> None:
        """Pause where no line comes: in a library, a sleep or a request, which goes on."""
        while call.ended is not None and call.caller:
            call = call.caller
        moment = Moment(call.level, self.lines, "waiting")
        moment.note = (
            "This line is still running. The locals are from before it"
            if call.ended is None
            else "A library is running, after this line"
        )
        self._stand(moment, [], "pause")

    def _stand(
        self,
        now: Moment,
        frames: Sequence[FrameType],
        reason: Reason,
        note: str = "",
        returned: Mapping[str, Any] = _NOTHING,
    ) -> None:
        """Pause, and answer the user's commands until a step leads past `now`."""
        self._picture_anew(now, frames, returned)
        self._past.add(now)
        looking = Looking(self._past, self._camera, now, frames, returned)
        here = now
        answer: Answer = self._described(here, looking, reason, note)
        while True:
            command = self._wait(answer)
            if not isinstance(command, Advance):
                before = [level.picture for level in now.top.outwards()]
                with events.deaf():
                    answer = looking.answer(command)
                if frames and (typed := _typed(command)):
                    self._picture_anew(now, frames, returned)
                    is_set = isinstance(answer, ShownRows) and (
                        type(command) is Assign or not answer.rows
                    )
                    if is_set or before != [level.picture for level in now.top.outwards()]:
                        self.changed.append(typed)
                continue
            self._breaks = Breaks(command.breakpoints)
            if command.way in ("back", "reverse"):
                there, reason, note = self._backwards(here, to_a_hit=command.way == "reverse")
            else:
                self._stride = Stride(command.way, here)
                if not (ahead := self._forwards(here)):
                    break
                there, reason, note = ahead
            if gap := abs(there.dropped - here.dropped):
                note = ". ".join(filter(None, [note, f"On the way, {_lines(gap)} not kept"]))
            here, answer = there, self._described(there, looking, reason, note)
        self._stops += 1
        self._entry, self._pause, self._work_before = [], False, self._camera.work
        self._visits.clear()

    def _backwards(self, here: Moment, *, to_a_hit: bool) -> tuple[Moment, Reason, str]:
        earlier = self._past.before(here)
        if earlier and not to_a_hit:
            return step_back(here, earlier), "step", ""
        for moment in earlier:
            if (hit := self._breaks.hit_then(moment)) is not None:
                return moment, "breakpoint", hit
        oldest = earlier[-1] if earlier else here
        if oldest.lines > 1:
            return oldest, "step", f"Before this, {_lines(oldest.lines - 1)} not kept"
        return oldest, "step", "This is the node's first line"

    def _forwards(self, here: Moment) -> tuple[Moment, Reason, str] | None:
        for moment in self._past.after(here):
            if moment.kind == "raised":
                return moment, "exception", ""
            if (hit := self._breaks.hit_then(moment)) is not None:
                return moment, "breakpoint", hit
            if moment.kind != "waiting" and self._stride.ends_at(
                moment.top.call, moment.lines, moment.callee
            ):
                return moment, "step", ""
        return None

    def _described(self, moment: Moment, looking: Looking, reason: Reason, note: str) -> Stand:
        stack = [
            Line(os.path.abspath(call.code.co_filename), line, call.code.co_name)
            for call, line, *_ in moment.top.outwards()
        ]
        listed = looking.answer(Open(Spot(moment.number), 0, _MOST_LOCALS))
        returned = f"{moment.callee.code.co_name} has returned" if moment.callee else ""
        return Stand(
            moment.number,
            reason,
            stack,
            listed.rows if isinstance(listed, ShownRows) else (),
            live=looking.is_live(moment),
            first=moment.number == 1 and moment.lines == 1,
            note=". ".join(filter(None, [returned, moment.note, note])),
            error=moment.error,
        )


def _typed(command: Command) -> str:
    """Return what the user wrote in a command, if it may change something."""
    if isinstance(command, Assign):
        return f"{command.name} = {command.source}"
    return command.source if isinstance(command, Evaluate) and command.statements else ""


def _lines(count: int) -> str:
    return "1 line was" if count == 1 else f"{count:,} lines were"
