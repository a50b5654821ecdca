"""The Changes, State and Messages tabs: what a step did, and what the thread holds after it."""

from collections.abc import Iterator
from itertools import islice

from inspector.analysis.diff.checkpoints import Diff, diff_checkpoints, diff_step
from inspector.debugger.state import State
from inspector.tui.panes.pane import Pane, Snapshot
from inspector.tui.typesetting import Typesetter
from inspector.views.cause_marks import marks_at, with_marks
from inspector.views.change import diff_heading, diff_rows
from inspector.views.conversation import conversation_rows
from inspector.views.rows import BLANK, Row, note
from inspector.views.state import guess_rows, metadata_row, state_rows, write_rows
from inspector.views.timeline import stop_row

_FIRST_LINES = 400
_MORE = "more"


class ChangesPane(Pane):
    label = "Changes"
    chooses_on_click = False
    _most_lines = _FIRST_LINES
    _whole = False

    def build(self, view: Snapshot, width: int) -> list[Row]:
        lines = self.typesetter.lines(self._change_rows(view), width)
        shown = list(islice(lines, self._most_lines))
        if next(lines, None):
            shown.append(
                Row([("… more changes", "dim"), ("  Enter shows them", "faint")], item=_MORE)
            )
        if not view.base:
            writes = write_rows(view.position, internal=view.internal)
            shown += self.typesetter.lines([BLANK, *writes], width)
        return shown

    def _change_rows(self, view: Snapshot) -> Iterator[Row]:
        position, diff = view.position, diff_of(view)
        if stop := stop_row(position):
            yield from (stop, BLANK)
        heading = diff_heading(position, diff, view.base)
        yield heading._replace(right=[("m clears the mark", "dim")]) if view.base else heading
        yield from () if view.base else marks_at(position)
        if diff.problem:
            yield note(f"Checkpoint {diff.problem}.", "bad")
        elif not diff.changes and position.history.record(position.checkpoint).source == "input":
            yield note("The input has arrived. The next step adds it to the state.")
        else:
            # Where one node ran, the heading has named it.
            is_told = not view.base and len(position.history.step(position.checkpoint).ran) == 1
            rows = diff_rows(diff, full=self._whole)
            yield from (row._replace(right=()) for row in rows) if is_told else rows

    def show(self, built: list[Row]) -> None:
        was = self.selected
        stays = was and (was.item == _MORE or any(row.key == was.key for row in built if row.key))
        first_change = next((at for at, row in enumerate(built) if row.path), 0)
        self.set_rows(built, None if stays else first_change)

    def chosen(self, row: Row) -> None:
        if row.fold:
            self.typesetter.toggle(row)
        elif row.item == _MORE:
            self._most_lines *= 8
        else:
            self._whole = not self._whole
            self.host.say(f"Long values are now {'shown whole' if self._whole else 'shortened'}.")
        self.reload()


def diff_of(view: Snapshot) -> Diff:
    if base := view.base:
        history, checkpoint = view.position
        return diff_checkpoints(*base, checkpoint, history, internal=view.internal)
    return diff_step(*view.position, internal=view.internal)


class StatePane(Pane):
    label = "State"

    def rows_at(self, view: Snapshot) -> Iterator[Row]:
        yield from state_rows(view.position, internal=view.internal)
        yield from (BLANK, metadata_row(view.position, internal=view.internal))


class MessagesPane(Pane):
    """The conversation, scrolled to its end unless the user has moved up in it."""

    label = "Messages"
    _follows_the_end = True
    _thread: str | None = None

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.typesetter = Typesetter(is_tree=False)

    def follow(self, state: State) -> None:
        if state.position and state.position.thread != self._thread:
            self._thread, self._follows_the_end = state.position.thread, True

    def rows_at(self, view: Snapshot) -> list[Row]:
        history, checkpoint = view.position
        rows = list(with_marks(conversation_rows(history.values(checkpoint)), history))
        rows = rows or [note("The state holds no messages at this step.")]
        rows += guess_rows(history, checkpoint)
        return [*rows, BLANK, stop] if (stop := stop_row(view.position)) else rows

    def show(self, built: list[Row]) -> None:
        self.set_rows(built, len(built) - 1 if self._follows_the_end else None)
        self.reveal(self.cursor)

    def highlighted(self, row: Row) -> None:
        self._follows_the_end = self.cursor >= self.rows.size - 1
