"""The Call stack pane: the subgraphs that the cursor is inside."""

import os

from inspector.analysis.story.subagents import subagent
from inspector.debugger.source import Place
from inspector.history import Checkpoint, History, graph_path
from inspector.history.wording import step_number
from inspector.tui.lines import Row
from inspector.tui.panes.pane import Pane, View


class StackPane(Pane):
    label = "Call stack"

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self._names: dict[str, str] = {}
        """By namespace, for the frames in sight: naming a subagent reads its whole run."""

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        frames, known = history.stack(checkpoint), self._names
        names = self._names = {at.ns: known.get(at.ns) or _name(history, at) for at in frames}
        lines = view.inside.stand.stack if view.inside and view.inside.stand else ()
        top = None if lines else checkpoint
        calls = [
            Row(
                [("  " if level else "▶ ", "bold accent"), (line.function, "node")],
                [(f"{os.path.basename(line.file)}:{line.line}", "dim")],
                item=Place(line.file, line.line),
            )
            for level, line in enumerate(lines)
        ]
        return calls + [
            Row(
                [("▶ " if frame is top else "  ", "bold accent"), (names[frame.ns], "node")],
                [(f"step {step_number(history.record(frame).step)}", "dim")],
                position=view.position.to(frame),
            )
            for frame in reversed(frames)
        ]


def _name(history: History, frame: Checkpoint) -> str:
    call = history.call_of(frame)
    return subagent(history, call).name if call else (graph_path(frame.ns) or ["(root)"])[-1]
