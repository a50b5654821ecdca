"""A thread as a document, a checkpoint a line: the source of whatever has no code."""

import re
from zlib import crc32

from inspector.analysis.diff.edits import edited_at
from inspector.analysis.story.outline import OutlineEntry, outline
from inspector.analysis.story.subagents import subagent
from inspector.analysis.story.summary import summarize, walk_to_summarize
from inspector.cancel import Cancel
from inspector.dap.wire import Json
from inspector.history import Checkpoint, History, ending_at, short_ids
from inspector.history.channels import START
from inspector.history.wording import STATUS_MARKS, ending_text, names, status_detail, step_number
from inspector.values import printable

MIME_TYPE = "text/x-langgraph-run"


class ThreadListing:
    """A thread's steps as the lines of a document, counted from 1."""

    def __init__(self, history: History, *, keeps_its_name: bool) -> None:
        """`keeps_its_name` is for an editor that reloads a listing when told that it has grown."""
        self.history = history
        self.entries = outline(history)
        self._lines = {entry.checkpoint.id: at for at, entry in enumerate(self.entries, 1)}
        # An editor keeps its breakpoints under this number, from one session to the next.
        version = () if keeps_its_name else (len(self.entries), history.head.id)
        identity = ascii((history.db.address.identity, history.thread, *version))
        self.reference = crc32(identity.encode()) % 0x7FFFFFFF + 1

    @property
    def source(self) -> Json:
        thread = self.history.thread
        name = re.sub(r"[^\w.-]", "_", short_ids([thread])[thread])[:80]
        return {"name": f"{name}.langgraph-run", "sourceReference": self.reference}

    def line_of(self, checkpoint: Checkpoint) -> int:
        return self._lines[checkpoint.id]

    def checkpoint_at(self, line: int) -> Checkpoint | None:
        return self.entries[line - 1].checkpoint if 0 < line <= len(self.entries) else None

    def text(self, cancel: Cancel) -> str:
        lines = []
        visits = walk_to_summarize(self.history, (entry.checkpoint for entry in self.entries))
        for entry, _ in zip(self.entries, visits, strict=True):
            if cancel.is_set():
                break
            lines.append(f"{'    ' * entry.depth}{'   '.join(filter(None, self.row(entry)))}\n")
        return "".join(lines)

    def row(self, entry: OutlineEntry) -> tuple[str, str]:
        """Return what happened, `3  coupon: order.discount 0 → 20`, and what follows, `▸ price`."""
        history, at = self.history, entry.checkpoint
        step, parent = history.step(at), history.parent(at)
        notes = []
        if entry.begins:
            notes.append(f"[in {subagent(history, entry.begins).name}]")
        if parent and history.children(parent)[:1] != [at]:
            notes.append(f"[a branch from line {self.line_of(parent)}]")
        if edited := edited_at(history, at):
            notes.append(f"[✎ {', '.join(edited)}]")
        ahead = f"▸ {names(step.next)}" if set(step.next) - {START} else ""
        if (ending := ending_at(history, at)) and ending.status.name != "pending":
            ahead = ending_text(ending)
        elif not history.children(at) and (status := history.status(at)).name != "pending":
            ahead = f"{STATUS_MARKS[status.name]} {status_detail(status) or status.name}"
        told = " ".join([summarize(history, at, step).text, *notes])
        return printable(f"{step_number(step.number):>2}  {told}".rstrip()), printable(ahead)
