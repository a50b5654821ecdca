"""The screen itself: what it shows, its help, and leaving it."""

from inspector.debugger.thread_list import ThreadFilter
from inspector.tui.controls.control import Control
from inspector.tui.lanes import Lane


class Layout(Control):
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
        self.screen.say(f"LangGraph's own channels are {shown}.")

    def toggle_folding(self) -> None:
        self.session.cursor.toggle_folding()
        shown = "shown" if self.state.unfolded else "folded"
        self.screen.say(f"Steps that changed nothing are {shown}.")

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
