"""Handing each action, and each request of a pane, to its control."""

from functools import cached_property
from typing import TYPE_CHECKING, assert_never

from inspector.debugger.session import Session
from inspector.tui import host
from inspector.tui.actions import ACTIONS, Tab
from inspector.tui.controls.answering import Supplying
from inspector.tui.controls.checking import Checking
from inspector.tui.controls.control import Control, Surface
from inspector.tui.controls.editing import Editing
from inspector.tui.controls.explaining import Explaining
from inspector.tui.controls.investigation import Investigation
from inspector.tui.controls.launching import Loading
from inspector.tui.controls.marking import Marking
from inspector.tui.controls.navigation import Navigation, Viewing
from inspector.tui.controls.prompting import Prompting
from inspector.tui.controls.saving import Saving
from inspector.tui.controls.stepping import Stepping

if TYPE_CHECKING:
    from inspector.tui.controls.tracing import Tracing


class Dispatch(Control):
    def __init__(self, session: Session, screen: Surface) -> None:
        super().__init__(session, screen)
        self.navigation, self.project = Navigation(session, screen), Loading(session, screen)
        self.checking, self.marking = Checking(session, screen), Marking(session, screen)
        self.investigation = Investigation(session, screen)
        kinds = Supplying, Editing, Explaining, Viewing, Prompting, Saving, Stepping
        others = [kind(session, screen) for kind in kinds]
        named = (self.navigation, self.project, self.checking, self.marking, self.investigation)
        self._owners = [screen.panes, *named, *others]

    @cached_property
    def tracing(self) -> "Tracing":
        from inspector.tui.controls.tracing import Tracing

        return Tracing(self.session, self.screen)

    def _enters_a_node(self, name: str) -> bool:
        on_source = self.panes.focused is self.panes.source
        state = self.state
        return name == "step_into" and on_source and not state.is_live and state.can("lines")

    def perform(self, name: str) -> None:
        action = ACTIONS[name]
        if reason := action.unavailable(self):
            self.screen.say(reason, "warn")
        elif not action.deed or (action.inside and self.state.inside) or self._enters_a_node(name):
            self.tracing.perform(name)
        elif isinstance(action.deed, Tab):
            self.panes.show(action.deed.pane(self.panes), focus=True)
        else:
            name = action.deed.__name__
            action.deed(next(o for o in self._owners if getattr(type(o), name, 0) is action.deed))

    def handle(self, request: host.PaneRequest) -> None:
        match request:
            case host.Perform(action):
                self.perform(action)
            case host.GoTo(thread, checkpoint):
                self.navigation.go(thread, checkpoint)
            case host.OpenThread(thread):
                self.navigation.pick_thread(thread)
            case host.ListOnly(found):
                self.investigation.list_only(self.state.thread_filter._replace(found=found))
            case host.FocusTimeline():
                self.panes.show(self.panes.timeline, focus=True)
            case host.VisitNode(node):
                self.navigation.visit(node)
            case host.SelectNode(name):
                self.session.cursor.select_node(name)
            case host.EditWatch(source):
                self.marking.watch(source)
            case host.ToggleEnabled(point):
                self.session.marks.toggle_enabled(point)
            case host.ConsoleLine(text) if self.state.inside and text.strip():
                self.tracing.read_console(text)
            case host.ConsoleLine(text):
                self.investigation.read_console(text)
            case _:
                assert_never(request)
