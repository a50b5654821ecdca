"""Setting breakpoints, watches and bookmarks, and continuing through a recording."""

from collections.abc import Callable, Iterator
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any, TypeVar

from msgspec.structs import replace

from inspector.debugger.saved import Bookmark, Breakpoint, Saved, load, save
from inspector.errors import Refusal
from inspector.values import format_path

if TYPE_CHECKING:
    from inspector.debugger.breakpoints import Stop
    from inspector.history import History
    from inspector.tui.app import Inspector

T = TypeVar("T")

_BREAK_ON = (
    "A condition (order.total > 100), a value to stop when it changes (order.total),"
    " a node (pay, or checkout/pay), errors or interrupts."
)


class Marks:
    def __init__(self, app: "Inspector") -> None:
        self._app = app
        self._db = app.db
        self.saved = Saved()

    def load(self) -> None:
        try:
            self.saved = load(self._db)
        except Refusal as refusal:
            self._app.call_after_refresh(self._app.report, refusal)

    def _change(self, **fields: Any) -> None:
        self.saved = replace(self.saved, **fields)
        self._app.rebuild()
        self._app.panes.timeline.refresh()
        try:
            save(self._db, self.saved)
        except Refusal as refusal:
            self._app.call_after_refresh(self._app.report, refusal)

    def toggle_breakpoint(self) -> None:
        row = self._app.selection
        if row.path:
            self._toggle(Breakpoint("change", format_path(row.path)))
        elif row.node:
            self._toggle(Breakpoint("node", row.node, self._app.here.path))
        elif isinstance(row.item, Breakpoint):
            self.toggle_enabled(row.item)
        else:
            self.ask_for_breakpoint()

    def toggle_errors(self) -> None:
        self._toggle(Breakpoint("error"))

    def toggle_interrupts(self) -> None:
        self._toggle(Breakpoint("interrupt"))

    def _toggle(self, point: Breakpoint) -> None:
        if point in self.saved.breakpoints:
            self._app.say(f"Breakpoint removed: {point}")
            self._change(breakpoints=_without(self.saved.breakpoints, point))
        else:
            self._add(point)

    def _add(self, point: Breakpoint) -> None:
        others = _without(self.saved.breakpoints, point, replace(point, enabled=False))
        self._app.say(f"Breakpoint: {point}. c continues to it, C in reverse.")
        self._change(breakpoints=(*others, point))

    def toggle_enabled(self, point: Breakpoint) -> None:
        flipped = replace(point, enabled=not point.enabled)
        self._change(
            breakpoints=tuple(flipped if p == point else p for p in self.saved.breakpoints)
        )

    def ask_for_breakpoint(self) -> None:
        from inspector.debugger.breakpoints import check_names, parse_breakpoint

        history, nodes = self._app.here.history, [p[-1] for p in self._app.project.node_paths()]
        parse = partial(parse_breakpoint, history=history, nodes=nodes)
        self._ask("Break on", _BREAK_ON, "", parse, check_names, self._add)

    def watch(self, existing: str | None = None) -> None:
        """What is selected, or else what the user types; or change an existing watch."""

        from inspector.analysis.expressions.expression import Expression

        def add(source: str) -> None:
            self._change(watches=(*_without(self.saved.watches, source, existing), source))

        if not existing and (path := self._app.selection.path):
            text = format_path(path)
            add(f"state{text}" if text.startswith("[") else text)
        else:
            intro = "An expression over the state, such as len(messages) or order.total."
            self._ask(
                "Watch",
                intro,
                existing or "",
                Expression,
                Expression.check,
                lambda e: add(e.source),
            )

    def _ask(
        self,
        heading: str,
        intro: str,
        value: str,
        parse: Callable[[str], T],
        check: Callable[[T, "History"], None],
        accept: Callable[[T], None],
    ) -> None:
        """A name that no related thread has is refused once: a run may yet write it."""
        from inspector.analysis.expressions.expression import UnknownName
        from inspector.tui.dialogs import prompt

        family, doubted = self._app.navigation.family, set[str]()

        def read(text: str) -> T:
            parsed, first_error = parse(text), None
            for history in () if text in doubted else family:
                try:
                    check(parsed, history)
                except UnknownName as error:
                    first_error = first_error or error
                else:
                    return parsed
            if first_error:
                doubted.add(text)
                raise Refusal(str(first_error), "Enter again keeps it anyway.")
            return parsed

        dialog = prompt(heading, intro, lambda text: dialog.work(lambda: read(text), accept), value)
        self._app.push_screen(dialog)

    def bookmark(self) -> None:
        from inspector.tui.dialogs import prompt

        place = self._app.here.thread, self._app.here.checkpoint.id
        old = next((b for b in self.saved.bookmarks if (b.thread, b.checkpoint) == place), None)

        def accept(note: str) -> None:
            new = Bookmark(*place, note or "bookmark")
            self._change(bookmarks=(*_without(self.saved.bookmarks, old), new))

        self._app.push_screen(
            prompt("Bookmark", "A note on this step.", accept, old.note if old else "")
        )

    def remove(self) -> None:
        item, saved = self._app.selection.item, self.saved
        self._change(
            breakpoints=_without(saved.breakpoints, item),
            watches=_without(saved.watches, item),
            bookmarks=_without(saved.bookmarks, item),
        )

    def proceed(self, *, backwards: bool = False) -> None:
        app, position, points = self._app, self._app.here, self.saved.breakpoints
        if not position.history.complete:
            raise Refusal("The rest of this thread is still loading.")

        def work(stop: Event) -> Iterator["Stop"]:
            from inspector.debugger.breakpoints import continue_from

            yield continue_from(position, points, backwards=backwards, cancelled=stop.is_set)

        def stopped(stops: list["Stop"]) -> None:
            app.navigation.go(position.to(stops[0].checkpoint))
            app.say(f"{'Stopped: ' * stops[0].hit}{stops[0].reason}", "warn" * stops[0].hit)

        app.say("Looking for the next hit…  Esc stops")
        app.jobs.stream("continue", work, stopped)

    def reverse(self) -> None:
        self.proceed(backwards=True)


def _without(items: tuple[T, ...], *unwanted: object) -> tuple[T, ...]:
    return tuple(item for item in items if item not in unwanted)
