"""Opening a thread and moving the cursor in it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from inspector.analysis.shape import Node
from inspector.debugger import stepping
from inspector.debugger.position import Position, prepared
from inspector.debugger.timeline import Timeline, family_of
from inspector.errors import Refusal
from inspector.history import Checkpoint, History, graph_path, resolve
from inspector.history.wording import step_number, what_happened
from inspector.tui.spans import Spans
from inspector.values import preview

if TYPE_CHECKING:
    from inspector.tui.app import Inspector

_FIRST_STEPS = 300
_MOST_CHOICES = 2000
_TO_HEAD = ("  → head", "accent")

Step = Callable[[History, Checkpoint], list[Checkpoint]]


class Navigation:
    def __init__(self, app: "Inspector") -> None:
        self._app = app
        self._root: Timeline | None = None
        self.wanted: str | None = None
        self._came_from: dict[str, str] = {}
        self.is_tracking = False

    @property
    def family(self) -> Sequence[History]:
        """The threads in the timeline."""
        return self._root.family if self._root else []

    def open_thread(
        self, thread: str, ref: str | None = None, then: Callable[[], object] = lambda: None
    ) -> None:
        app, db = self._app, self._app.db
        self.wanted = thread
        app.panes.threads.mark(thread)
        app.jobs.cancel("reread")

        def load() -> tuple[Timeline, Position]:
            history = prepared(History(db, thread, None if ref else _FIRST_STEPS))
            family = family_of(history, app.catalogue.forks) if history.complete else [history]
            return Timeline(family), Position(history, resolve(history, ref))

        def loaded(result: tuple[Timeline, Position]) -> None:
            self._root, position = result
            self._move(position)
            family = {history.thread for history in self._root.family}
            if not position.history.complete or not family >= set(
                app.catalogue.forks.get(thread, ())
            ):
                app.call_after_refresh(self.reread)
            then()

        app.jobs.start("open", load, loaded)

    def reread(self) -> None:
        """Pick up the open thread's new steps. The cursor stays, unless it is at the head."""
        position, root = self._app.position, self._root
        if not position or not root or position.thread != self.wanted:
            return

        def load() -> Timeline | None:
            if not self._app.db.links(position.thread, 1):
                raise Refusal(f"{position.thread} has been deleted from the database.")
            family = family_of(
                prepared(History(self._app.db, position.thread)), self._app.catalogue.forks
            )
            known = {history.thread: history for history in root.family}
            # What has been worked out from a thread that has not changed stays good.
            family = [known[h.thread] if _unchanged(known.get(h.thread), h) else h for h in family]
            return None if set(family) == set(root.family) else Timeline(family)

        def loaded(timeline: Timeline | None) -> None:
            now = self._app.position
            member = timeline and now and _member(timeline, now.thread)
            if now and member and now.thread == self.wanted:
                self._root = timeline
                self._move(
                    Position(member, member.head)
                    if now.at_head and not (self._app.live or self._app.is_running_graph)
                    else now.within(member)
                )

        self._app.jobs.start("reread", load, loaded, overtake=False)

    def track(
        self, thread: str, checkpoint: str | None, then: Callable[[], object] = lambda: None
    ) -> None:
        """Go to a checkpoint that was just stored; with None, to where the thread now stands."""
        from inspector.debugger.live import front_of

        app = self._app
        self.wanted = thread
        known = [h for h in (self._root.family if self._root else ()) if h.thread != thread]

        def load() -> tuple[Timeline, Position]:
            history = prepared(History(app.db, thread))
            related = history.origin and any(h.thread == history.origin.thread for h in known)
            family = [history, *known] if related else family_of(history, app.catalogue.forks)
            at = history.by_id.get(checkpoint or "") or front_of(history)
            return Timeline(family), Position(history, at)

        def loaded(result: tuple[Timeline, Position]) -> None:
            app.jobs.cancel("open")
            app.jobs.cancel("reread")
            self._root, self.is_tracking = result[0], True
            self._move(result[1])
            self.is_tracking = False
            then()

        def failed(error: Exception) -> None:
            app.set_running(False)
            app.report(error)

        app.jobs.start("track", load, loaded, failed, overtake=False)

    def go(self, position: Position) -> None:
        self.go_to(position.thread, position.checkpoint.id)

    def go_to(self, thread: str, checkpoint: str | None) -> None:
        history = self._root and _member(self._root, thread)
        if history and checkpoint in history.by_id:
            self._app.jobs.cancel("open")
            self._move(Position(history, history.by_id[checkpoint or ""]))
        else:
            self.open_thread(thread, checkpoint)

    def _move(self, position: Position) -> None:
        app, pane = self._app, self._app.panes.timeline
        history, checkpoint = position
        self.wanted = position.thread
        app.jobs.cancel("continue")
        if checkpoint.parent:
            self._came_from[checkpoint.parent] = checkpoint.id
        app.panes.threads.mark(position.thread)
        app.moved(position)
        call = history.call_of(checkpoint)
        if call and not (pane.timeline and pane.timeline.call is call):

            def laid_out(timeline: Timeline) -> None:
                pane.show_timeline(timeline, app.position or position)

            app.jobs.start("lay out", lambda: Timeline([history], call), laid_out)
        elif timeline := pane.timeline if call else self._root:
            app.jobs.cancel("lay out")
            pane.show_timeline(timeline, position)

    def step_over(self) -> None:
        self._step(stepping.step_over, "Which branch?", "This is the end of the recording.")

    def step_back(self) -> None:
        self._step(stepping.step_back, "", "This is the start of the recording.")

    def step_into(self) -> None:
        self._step(stepping.step_into, "Which subgraph?", "No subgraph runs at this step.")

    def step_out(self) -> None:
        self._step(stepping.step_out, "Which branch?", "This is the root graph.")

    def go_to_head(self) -> None:
        if self._app.live and (front := self._app.running.front):
            self.go_to(*front)
        else:
            self._move(self._app.here.to(self._app.here.history.head))

    def ask_for_step(self) -> None:
        from inspector.tui.dialogs import prompt

        thread = self._app.here.thread
        intro = "A step number, a checkpoint id or its short form, head or head~N."
        self._app.push_screen(prompt("Go to", intro, lambda ref: self.open_thread(thread, ref)))

    def _step(self, step: Step, question: str, nowhere: str) -> None:
        position = self._app.here
        places = step(*position)
        if not places:
            self._app.say(nowhere if position.history.complete else "The rest is still loading.")
        elif len(places) == 1:
            self._move(position.to(places[0]))
        else:
            cut = f" The first {_MOST_CHOICES:,} of {len(places):,}" * (len(places) > _MOST_CHOICES)
            self._choose(question + cut, position, places[:_MOST_CHOICES])

    def _choose(self, question: str, position: Position, places: list[Checkpoint]) -> None:
        from inspector.tui.dialogs import StepChoice

        history, came_from = position.history, self._came_from.get(position.checkpoint.id)

        def ask(options: list[Spans]) -> None:
            def accept(at: int) -> None:
                self.go(position.to(places[at]))

            ways = [at for at, place in enumerate(places) if place.id == came_from]
            ways += [at for at, spans in enumerate(options) if _TO_HEAD in spans]
            preferred = next(iter(ways), 0)
            self._app.push_screen(StepChoice(question, options, accept, preferred=preferred))

        def describe() -> list[Spans]:
            return [_describe(position, place) for place in history.walk(places)]

        self._app.jobs.start("choices", describe, ask)

    def visit(self, node: Node) -> None:
        """Go to a node's next visit, round and round; a subgraph's visit opens it."""
        app, position = self._app, self._app.here
        history = position.history
        calls = [c for c in history.all_calls if graph_path(c.ns) == (*position.path, node.name)]
        visits = [stepping.entry(history, call).id for call in calls] or list(node.made)
        if visits:
            since = position.checkpoint.parent or "" if calls else position.checkpoint.id
            at = next((at for at, id in enumerate(visits) if id > since), 0)
            self.go_to(position.thread, visits[at])
            app.say(f"{node.name}: visit {at + 1:,} of {len(visits):,}")
        else:
            app.say(f"{node.name} has not finished in this thread.")
        if not calls:
            app.select_node(node.name)


def _member(timeline: Timeline, thread: str) -> History | None:
    return next((history for history in timeline.family if history.thread == thread), None)


def _unchanged(old: History | None, new: History) -> bool:
    if old is None or not old.complete or old.checkpoints != new.checkpoints:
        return False
    return all(
        old.write_rows(end) == new.write_rows(end) for end in (new.head, new.checkpoints[-1])
    )


def _describe(origin: Position, place: Checkpoint) -> Spans:
    history = origin.history
    call = history.call_of(place)
    if (
        call
        and call is not history.call_of(origin.checkpoint)
        and len(place.ns) > len(origin.checkpoint.ns)
    ):
        when = "runs next" if call.caller == origin.checkpoint.id else "just ran"
        return [
            (call.node, "node"),
            (f"  {when}  ", "dim"),
            (preview(history.values(place), 44), ""),
        ]
    step = history.step(place)
    leads_to_head = stepping.branch_through(history, place)[-1] == history.head
    facts = f"  step {step_number(step.number)}  {place.short}  {' '.join(step.changed)}"
    return [(what_happened(step), "node"), (facts, "dim"), *[_TO_HEAD] * leads_to_head]
