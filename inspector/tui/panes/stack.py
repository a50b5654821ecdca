"""The Call stack pane: the subgraphs that the cursor is inside."""

from inspector.history import graph_path
from inspector.history.wording import step_number
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View


class StackPane(Pane):
    label = "Call stack"

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        return [
            Row(
                [
                    ("▶ " if frame is checkpoint else "  ", "bold accent"),
                    ((graph_path(frame.ns) or ["(root)"])[-1], "node"),
                ],
                [(f"step {step_number(history.record(frame).step)}", "dim")],
                position=view.position.to(frame),
            )
            for frame in reversed(history.stack(checkpoint))
        ]
