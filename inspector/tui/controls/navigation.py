"""Getting around: threads, steps and turns, and the screen's own panes and dialogs."""

from functools import partial

from inspector.analysis.shape import Node
from inspector.cancel import Cancel
from inspector.debugger.thread_list import ThreadFilter
from inspector.tui.controls.control import Control
from inspector.tui.dialogs import prompt
from inspector.tui.lanes import Lane


class Navigation(Control):
    def start(self, thread: str | None, ref: str | None) -> None:
        self.jobs.start(Lane.OPEN, lambda: self.session.start(thread, ref, quickly=True))

    def open_thread(self, thread: str, ref: str | None = None) -> None:
        def work(stop: Cancel) -> tuple[()]:
            self.session.cursor.open(thread, ref, stop, quickly=True)
            return ()

        self.jobs.cancel(Lane.CONTINUE)
        self.jobs.stream(Lane.OPEN, work)

    def pick_thread(self, thread: str) -> None:
        panes = self.panes
        if panes.timeline.frame.current in (panes.results, panes.output):
            panes.show(panes.timeline)  # Those are about the last thread.
        self.open_thread(thread)

    def go(self, thread: str, checkpoint: str | None) -> None:
        self.jobs.cancel(Lane.CONTINUE)
        self.jobs.cancel(Lane.OPEN)
        if not self.session.cursor.move(thread, checkpoint):
            self.open_thread(thread, checkpoint)

    def go_to_head(self) -> None:
        self.jobs.cancel(Lane.CONTINUE)
        self.session.cursor.to_front()

    def next_turn(self) -> None:
        self._step_turn(backwards=False)

    def last_turn(self) -> None:
        self._step_turn(backwards=True)

    def _step_turn(self, *, backwards: bool) -> None:
        def stepped(moved: bool) -> None:
            if not moved:
                self.screen.say(f"This is the {'first' if backwards else 'last'} turn.")

        self.jobs.cancel(Lane.CONTINUE)
        step = partial(self.session.cursor.step_turn, backwards=backwards)
        self.jobs.start(Lane.TURN_STEP, step, stepped, overtake=False)

    def ask_for_step(self) -> None:
        thread = self.state.here.thread
        intro = "Type a step number, a checkpoint id, or head~2 for two before the latest."
        self.screen.ask(prompt("Go to", intro, lambda ref: self.open_thread(thread, ref)))

    def visit(self, node: Node) -> None:
        visit, visits = self.session.cursor.visit(node)
        if visits:
            self.screen.say(f"{node.name}: visit {visit:,} of {visits:,}")
        else:
            self.screen.say(f"{node.name} has not finished in this thread.")

    def refresh(self) -> None:
        self.session.catalogue.refresh()


class Viewing(Control):
    """What the screen shows, its help, and leaving it."""

    def escape(self) -> None:
        panes = self.panes
        self.jobs.cancel(Lane.CONTINUE)
        if panes.results.stop() or panes.restore():
            return
        if panes.threads.has_focus and any(self.state.thread_filter):
            self.session.catalogue.set_filter(ThreadFilter())
        else:
            panes.show(panes.timeline, focus=True)

    def toggle_internal(self) -> None:
        self.session.cursor.toggle_internal()
        shown = "shown" if self.state.internal else "hidden"
        self.screen.say(f"LangGraph's own channels are now {shown}.")

    def toggle_folding(self) -> None:
        self.session.cursor.toggle_folding()
        shown = "shown" if self.state.unfolded else "folded"
        self.screen.say(f"Other turns, and steps that changed nothing, are now {shown}.")

    def toggle_theme(self) -> None:
        self.screen.toggle_theme()

    def palette(self) -> None:
        from inspector.tui.help import Palette

        self.screen.ask(Palette(self.screen.listed_actions()))

    def help(self) -> None:
        from inspector.tui.help import help_dialog

        self.screen.ask(help_dialog(self.screen.listed_actions()))

    def quit(self) -> None:
        self.screen.exit()
