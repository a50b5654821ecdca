"""What all controls have in common: the session, and a small view of the screen."""

from typing import TYPE_CHECKING, Protocol

from inspector.debugger.jobs import Jobs
from inspector.debugger.session import Session
from inspector.debugger.source import SourceLine
from inspector.debugger.state import State
from inspector.tui.dialogs import Dialog
from inspector.tui.workbench import Workbench
from inspector.views.rows import Row

if TYPE_CHECKING:
    from inspector.tui.help import ListedAction


class Surface(Protocol):
    jobs: Jobs
    panes: Workbench

    @property
    def selection(self) -> Row:
        """The row that the focused pane's cursor is on."""

    def say(self, text: str, role: str = "") -> None: ...

    def report(self, error: Exception) -> None: ...

    def ask(self, dialog: Dialog) -> None: ...

    def perform(self, name: str) -> None: ...

    def listed_actions(self) -> list["ListedAction"]: ...

    def copy_to_clipboard(self, text: str) -> None: ...

    def open_editor(self, place: SourceLine) -> None: ...

    def toggle_theme(self) -> None: ...

    def exit(self) -> None: ...


class Control:
    """Carries out actions: it asks the user, calls the session, and words the result.

    Its methods run on the UI thread, so whatever may query goes to `jobs`.
    """

    def __init__(self, session: Session, screen: Surface) -> None:
        self.session, self.screen = session, screen
        self.jobs, self.panes = screen.jobs, screen.panes

    @property
    def state(self) -> State:
        return self.session.state
