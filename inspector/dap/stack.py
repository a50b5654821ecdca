"""The thread, its call stack and its sources."""

import os
from typing import NamedTuple

from inspector.analysis.story.subagents import subagent
from inspector.dap.listing import MIME_TYPE
from inspector.dap.loop import Handler, Later
from inspector.dap.stage import THREAD, Handles, Stage, trouble_at
from inspector.dap.wire import Arguments, Json
from inspector.debugger.answers import open_questions, question_text
from inspector.debugger.frames import TaskFrame, caller_frames, next_frames, place_of
from inspector.debugger.functions import heading
from inspector.debugger.state import Visit
from inspector.errors import Refusal
from inspector.history import History, short_ids
from inspector.history.status import waiting_tasks
from inspector.history.titles import opening_of
from inspector.history.wording import names, step_place
from inspector.protocol.tracing import Line, Spot
from inspector.values import one_line, printable


class StackRow(NamedTuple):
    frame: TaskFrame
    label: str = ""
    """Set on a row that only heads those under it."""
    is_caller: bool = False
    spot: Spot | None = None
    line: Line | None = None
    """With `spot`, set on a Python frame of that task."""


class Stack:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._handles: Handles[StackRow] = stage.handles()
        self._rows: dict[int, StackRow] | None = None
        stage.on_stop.append(self._forget)
        self.handlers: dict[str, Handler] = {
            "threads": self._threads,
            "stackTrace": self._stack_trace,
            "source": self._source,
            "exceptionInfo": self._exception_info,
        }

    def _forget(self) -> None:
        self._rows = None

    @property
    def visit(self) -> Visit | None:
        """The node that is entered, unless the cursor has gone elsewhere."""
        visit = self._stage.session.state.inside
        place = visit and (visit.task.history.thread, visit.task.checkpoint.id)
        return visit if place == self._stage.here.place else None

    def rows(self) -> dict[int, StackRow]:
        """Return the rows of the call stack by id. The ids last as long as the stop."""
        if self._rows is None:
            position = self._stage.shown or self._stage.here
            first, *others = next_frames(position)
            rows = [StackRow(first)]
            if (visit := self.visit) and (stand := visit.stand):
                own = TaskFrame(position, visit.task.task)
                lines = enumerate(stand.stack)
                rows = [StackRow(own, spot=Spot(stand.moment, at), line=line) for at, line in lines]
                rows.append(StackRow(own, is_caller=True))
            elif others:
                rows += [StackRow(first, "in parallel"), *map(StackRow, others)]
            if callers := caller_frames(position):
                rows += [
                    StackRow(first, "called from"),
                    *(StackRow(f, is_caller=True) for f in callers),
                ]
            self._rows = {self._handles.add(row): row for row in rows}
        return self._rows

    def row(self, id: int | None = None) -> StackRow:
        """Return the row with that id, or else the top one."""
        return self._handles[id] if id else next(iter(self.rows().values()))

    def _threads(self, _: Arguments) -> Json:
        return {"threads": [{"id": THREAD, "name": thread_name(self._stage.here.history)}]}

    def _stack_trace(self, arguments: Arguments) -> Json:
        rows, start = list(self.rows().items()), arguments.get("startFrame") or 0
        page = rows[start : start + (arguments.get("levels") or len(rows))]
        return {"stackFrames": [self._document(*each) for each in page], "totalFrames": len(rows)}

    def _document(self, id: int, row: StackRow) -> Json:
        stage, (history, at) = self._stage, row.frame.position
        if row.label:
            return {"id": id, "name": row.label, "line": 0, "column": 0} | {
                "presentationHint": "label",
                "canRestart": False,
            }
        name = f"{title(row)} · {step_place(at, history.record(at).step)}"
        if row.line:
            source, line, name = file_source(row.line.file), row.line.line, row.line.function
        elif place := place_of(stage.session.state.graph, row.frame):
            source, line = file_source(place.file), heading(place)
        else:
            listing = stage.listing(history)
            source, line = listing.source, listing.line_of(at)
        return {
            "id": id,
            "name": printable(name),
            "source": source,
            "line": stage.line_out(line),
            "column": stage.client.first_column,
        }

    def _source(self, arguments: Arguments) -> Later:
        reference = (arguments.get("source") or {}).get("sourceReference")
        if not (listing := self._stage.listing_of(reference or arguments["sourceReference"])):
            raise Refusal("That is the listing of a thread that is not open.")
        return Later(listing.text, lambda text: {"content": text, "mimeType": MIME_TYPE})

    def _exception_info(self, _: Arguments) -> Json:
        position = self._stage.shown or self._stage.here
        status, tasks = trouble_at(position), position.history.tasks(position.checkpoint)
        failed = next((task for task in tasks if task.error is not None), None)
        if status and not status.interrupts:
            name, text = f"{status.node} failed", status.error or ""
        elif failed and not status:
            name, text = f"{failed.name} failed", failed.error or ""
        elif questions := open_questions(position):
            asker = next((task.name for task in tasks if task.interrupts), "the graph")
            name = f"{status.node if status else asker} asks"
            text = "\n".join(map(question_text, questions[:20]))
        else:
            raise Refusal("Nothing failed or asked at this step.")
        description = printable(text, lines=True)
        return {"exceptionId": printable(name), "description": description, "breakMode": "always"}


def thread_name(history: History) -> str:
    """Name a thread by its short id, and say what it is a fork of or how it begins."""
    origin = history.origin
    short = short_ids([history.thread, *([origin.thread] if origin else [])])
    name = short[history.thread]
    if origin:
        name += f" (a fork of {short[origin.thread]})"
    elif name != history.thread:  # A UUID says nothing.
        name += f" {one_line(opening_of(history, history.checkpoints), 60)}"
    return printable(name)


def title(row: StackRow) -> str:
    (history, at), task = row.frame
    if task is None:
        return "a subgraph's caller" if row.is_caller else "the end"
    name = task.name
    if task.due and task.due.send is not None:
        name += f" [{task.due.send}]"
    if tools := row.frame.tools:
        name += f": {names(tools)}"
    if agents := {subagent(history, call).name for call in row.frame.calls[:5]} - {
        task.name,
        *tools,
    }:
        name += f" ▸ {names(sorted(agents))}"
    if row.is_caller:
        return f"in {name}"
    if task.interrupts and not history.children(at) and waiting_tasks([task]):
        return f"{name} asks"
    return f"{name} failed" if task.failed and not task.cancelled else f"before {name}"


def file_source(file: str) -> Json:
    return {"name": os.path.basename(file), "path": file}
