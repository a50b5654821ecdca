"""The Model tab: what a step's model was sent, what that takes of its context, and its reply."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from inspector.debugger.position import Position
from inspector.tui.host import Perform
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View

if TYPE_CHECKING:
    from inspector.analysis.calls import ModelCall


PartKind = Literal["call", "unknown", "system", "parameters", "tools", "message", "reply"]


class Part(NamedTuple):
    """What a row stands for."""

    start: Position
    call: "ModelCall | None"
    kind: PartKind
    opens: object = None
    """What Enter unfolds."""


class ModelPane(Pane):
    label = "Model"
    chooses_on_click = False

    def __init__(self) -> None:
        super().__init__("model")
        self._open: frozenset[object] = frozenset()

    def build(self, view: View, width: int) -> list[Row]:
        from inspector.tui.panes.model_rows import model_rows

        return list(model_rows(view, self._open, width))

    def show(self, built: list[Row]) -> None:
        was = self.selected
        stays = was and was.key is not None and any(row.key == was.key for row in built)
        leads = (at for at, row in enumerate(built) if _kind(row) in ("unknown", "system"))
        self.set_rows(built, None if stays else next(leads, 0))

    def chosen(self, row: Row) -> None:
        if _kind(row) == "unknown":
            self.host.request(Perform("rebuild"))
        elif _kind(row) and row.item.opens is not None:
            self._open ^= {row.item.opens}
            self.host.rebuild()


def _kind(row: Row) -> str | None:
    return row.item.kind if isinstance(row.item, Part) else None
