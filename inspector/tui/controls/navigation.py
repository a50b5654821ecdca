"""Opening threads, and going to a step that the user names."""

from threading import Event

from inspector.analysis.shape import Node
from inspector.tui.controls.control import Control
from inspector.tui.dialogs import prompt
from inspector.tui.lanes import Lane


class Navigation(Control):
    def start(self, thread: str | None, ref: str | None) -> None:
        self.jobs.start(Lane.OPEN, lambda: self.session.start(thread, ref, quickly=True))

    def open_thread(self, thread: str, ref: str | None = None) -> None:
        def work(stop: Event) -> tuple[()]:
            self.session.cursor.open(thread, ref, stop.is_set, quickly=True)
            return ()

        self.jobs.cancel(Lane.CONTINUE)
        self.jobs.stream(Lane.OPEN, work)

    def pick_thread(self, thread: str) -> None:
        panes = self.panes
        if panes.timeline.frame.current in (panes.results, panes.output):
            panes.timeline.frame.switch(panes.timeline)  # Those are about the last thread.
        self.open_thread(thread)

    def go(self, thread: str, checkpoint: str | None) -> None:
        self.jobs.cancel(Lane.CONTINUE)
        self.jobs.cancel(Lane.OPEN)
        if not self.session.cursor.move(thread, checkpoint):
            self.open_thread(thread, checkpoint)

    def go_to_head(self) -> None:
        self.jobs.cancel(Lane.CONTINUE)
        self.session.cursor.to_front()

    def ask_for_step(self) -> None:
        thread = self.state.here.thread
        intro = "A step number, a checkpoint id or its short form, head or head~N."
        self.screen.ask(prompt("Go to", intro, lambda ref: self.open_thread(thread, ref)))

    def visit(self, node: Node) -> None:
        visit, visits = self.session.cursor.visit(node)
        if visits:
            self.screen.say(f"{node.name}: visit {visit:,} of {visits:,}")
        else:
            self.screen.say(f"{node.name} has not finished in this thread.")

    def refresh(self) -> None:
        self.session.catalogue.refresh()
