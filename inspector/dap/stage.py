"""What the editor has been shown: the stop, its frames, and the numbers that name them."""

from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any, Generic, NamedTuple, TypeVar

from inspector.dap.launch import LaunchArguments
from inspector.dap.listing import ThreadListing
from inspector.dap.loop import RequestLoop
from inspector.dap.wire import Json
from inspector.debugger.position import Position
from inspector.debugger.session import Session
from inspector.errors import Refusal
from inspector.history import History, Status
from inspector.history.wording import status_detail
from inspector.values import one_line, printable

T = TypeVar("T")

THREAD = 1
"""The one thread's id. As threads, parallel tasks would seem able to move apart."""

_STOPS_KEPT = 16
_MOVES = ("next", "stepBack", "stepIn", "stepOut", "continue", "reverseContinue", "goto")


class EditorTraits(NamedTuple):
    """What the editor said of itself in `initialize`."""

    first_line: int = 1
    first_column: int = 1
    pages: bool = False
    invalidates: bool = False


class Handles(Generic[T]):
    """Numbers the things that an editor can ask about, and never uses a number twice.

    An editor asks about earlier stops too, so those of the last few stops are kept.
    """

    def __init__(self) -> None:
        self._numbers = count(1)
        self._stops: deque[dict[int, T]] = deque([{}], maxlen=_STOPS_KEPT)

    def add(self, item: T) -> int:
        self._stops[-1][number := next(self._numbers)] = item
        return number

    def __getitem__(self, number: int) -> T:
        for stop in reversed(self._stops):
            if number in stop:
                return stop[number]
        raise Refusal("That belongs to an earlier stop.")

    def age(self) -> None:
        self._stops.append({})


class Stage:
    def __init__(
        self, loop: RequestLoop, session: Session, launch: LaunchArguments, client: EditorTraits
    ) -> None:
        self.loop, self.wire = loop, loop.wire
        self.session, self.launch, self.client = session, launch, client
        self.shown: Position | None = None
        """Where the editor believes that it has stopped."""
        self.interrupt: Callable[[], object] | None = None
        """While the editor is told that something runs, this pauses it."""
        self.on_stop: list[Callable[[], object]] = []
        """Called just before the editor is told."""
        self._listings: dict[tuple[object, str], ThreadListing] = {}
        self._outgrown: deque[ThreadListing] = deque(maxlen=_STOPS_KEPT)
        """Earlier listings of threads that have grown, which an editor may still have open."""
        self._last_stop: Json = {}
        loop.on_refusal = self._repeat_stop

    def handles(self) -> Handles[Any]:
        handles: Handles[Any] = Handles()
        self.on_stop.append(handles.age)
        return handles

    @property
    def here(self) -> Position:
        return self.session.state.here

    def listing(self, history: History | None = None) -> ThreadListing:
        """Return a thread's listing, by default the open thread's."""
        history = history or self.here.history
        key = history.db, history.thread
        known = self._listings.get(key)
        if known and known.history is history:
            return known
        listing = ThreadListing(history, keeps_its_name=self.launch.dialogs)
        if known is None or history is self.here.history:
            self._listings[key] = listing
            if known and known.reference == listing.reference:
                self.wire.event("loadedSource", reason="changed", source=listing.source)
            elif known:
                self._outgrown.appendleft(known)
        return listing

    def listing_of(self, reference: object) -> ThreadListing | None:
        self.listing()
        known = (*self._listings.values(), *self._outgrown)
        return next((each for each in known if each.reference == reference), None)

    def announce(self, text: str) -> None:
        """Say what the user must not miss. VS Code hides the console, so there it pops up."""
        self.wire.say(text, "important" if self.launch.dialogs else "console")

    def offer(self, text: str, choices: dict[str, str]) -> None:
        """Offer console commands by their labels: as buttons or a list, or else to be typed."""
        if self.launch.dialogs:
            items = [{"label": printable(label), "line": line} for label, line in choices.items()]
            self.wire.event("inspector/offer", text=printable(text), choices=items)
        else:
            lines = " or ".join(f"`{line}`" for line in choices.values())
            self.wire.say(printable(f"{text} Type {lines}."))

    def show(self, title: str, text: str) -> None:
        """Give a long text to read: as a document in VS Code, and elsewhere in the console."""
        if self.launch.dialogs:
            self.wire.event("inspector/document", title=printable(title), text=text)
        else:
            self.wire.say(text)

    def line_in(self, line: int) -> int:
        return line + 1 - self.client.first_line

    def line_out(self, line: int) -> int:
        return line - 1 + self.client.first_line

    def require_rest(self) -> None:
        if self.interrupt:
            raise Refusal("It is still running.", "Pause it first.")

    def resume(self, interrupt: Callable[[], object]) -> None:
        self.interrupt = interrupt
        self.set_off()

    def set_off(self) -> None:
        """Tell the editor that the thread runs, so that it takes the reason of the next stop.

        It goes ahead of the response: VS Code drops the reason of a stop that follows it directly.
        """
        self.wire.event("continued", threadId=THREAD, allThreadsContinued=True)

    def jump(self, description: str = "", **more: Any) -> None:
        self.set_off()
        self.stop("goto", description, **more)

    def invalidate(self, area: str) -> None:
        """Have the editor read this stop's `stacks` or `variables` again."""
        if self.client.invalidates:
            self.wire.event("invalidated", areas=[area], threadId=THREAD)

    def stop(self, reason: str, description: str = "", **more: Any) -> None:
        """Tell the editor where the cursor is, after the response to the request in hand."""
        self.interrupt = None

        def tell() -> None:
            self.shown = self.here
            for listener in self.on_stop:
                listener()
            body: Json = {"description": one_line(description, 200)} if description else {}
            self._last_stop = {"reason": reason, "threadId": THREAD, "allThreadsStopped": True}
            self._last_stop |= body | more
            self.wire.event("stopped", **self._last_stop)
            self.session.keep_up()

        self.loop.afterwards(tell)

    def _repeat_stop(self, refused: str) -> None:
        """Stop again after a refused step. nvim-dap counts the thread as running until then."""
        if refused in _MOVES and self._last_stop and not self.interrupt:
            self.wire.event("stopped", **self._last_stop)

    def stop_at_the_end(self, reason: str, description: str = "") -> None:
        """Tell the editor of a stop. Where the run failed or asks, give that as the reason."""
        if status := trouble_at(self.here):
            reason, verb, text = "exception", "Failed", status_detail(status, 2000)
            if asked := status.interrupts:
                from inspector.debugger.answers import question_text

                reason, verb = "question", "Asks"
                text = printable(f"{status.node}: {'  '.join(map(question_text, asked[:5]))}")
            # VS Code leaves out its red box when the stop also opens the file.
            self.wire.say(f"{verb} in {text}", "console" if asked else "stderr")
            self.stop(reason, f"{verb} in {status.node}", text=one_line(text, 200))
        else:
            self.stop(reason, description)


def trouble_at(position: Position) -> Status | None:
    history, at = position
    status = None if history.children(at) else history.status(at)
    return status if status and status.name in ("error", "interrupted") else None
