"""The State, Writes and Metadata tabs: three trees over one checkpoint."""

from collections.abc import Iterator

from inspector.debugger.variables import channels
from inspector.history import Task
from inspector.history.wording import counted, names
from inspector.tui.lines import Row
from inspector.tui.panes.pane import View, hint, paragraph
from inspector.tui.panes.tree import Branch, TreePane

_OPEN_TASKS = 12


class StatePane(TreePane):
    label = "State"

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        if not (record := history.record(checkpoint)).readable:
            return paragraph([(f"This checkpoint cannot be read: {record.problem}", "bad")], width)
        rebuilt = history.rebuilt(checkpoint)
        rows: list[Row] = []
        for _, name, value, before in channels(view.position, internal=view.internal):
            remark = "rebuilt" if name in rebuilt else ""
            rows += self.branch_rows(Branch((name,), name, value, (name,), before, remark), width)
        if not rows and (given := history.cell(checkpoint, "__start__")):
            branch = Branch(("__start__",), "the run's input", given.value, ("__start__",))
            rows += self.branch_rows(branch, width, open_by_default=True)
        return rows or hint("No channel has a value yet.", width)


class WritesPane(TreePane):
    label = "Writes"

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        rows: list[Row] = []
        if makers := history.makers(checkpoint):
            rows.append(Row([("Made this step", "bold")]))
            rows += self._tasks(view, "made", makers, width)
        elif ran := history.step(checkpoint).ran:
            rows += hint(f"LangGraph kept no writes of {names(ran)}.", width)
        if tasks := history.tasks(checkpoint):
            rows += [Row(())] * bool(rows) + [Row([("Start from here", "bold")])]
            rows += self._tasks(view, "starts", tasks, width)
        return rows or hint("No task made this checkpoint, and none starts from it.", width)

    def _tasks(self, view: View, section: str, tasks: list[Task], width: int) -> Iterator[Row]:
        history, checkpoint = view.position
        origin = history.parent(checkpoint) if section == "made" else checkpoint
        sends = history.record(origin or checkpoint).sends()
        for number, task in enumerate(tasks):
            send = task.due.send if task.due else None
            key = (section, task.name, send)
            is_open = self._open.get(key, number < _OPEN_TASKS)
            writes = [write for write in task.writes if view.internal or not write.internal]
            outcome = _outcome(task, len(writes))
            name = task.name if send is None else f"{task.name} #{send}"
            spans = [("▾ " if is_open else "▸ ", "dim"), (name, "node"), ("  ", ""), outcome]
            yield Row(spans, key=key, value=task.id, node=task.name, item=is_open)
            if not is_open:
                continue
            parts = [("input", sends[send]["arg"], None)] if send is not None else []
            parts += [("asked", question.value, None) for question in task.interrupts]
            parts += [("answered", answer, None) for answer in task.answers]
            parts += [("error", task.error, None)] if task.error is not None else []
            if task.error is not None and (failure := history.notes.failure(task.id)):
                parts += [("traceback", "\n".join(failure.lines()), None)]
            written = [(write.channel, write.cell.value, (write.channel,)) for write in writes]
            for at, (label, value, path) in enumerate((*parts, *written)):
                branch = Branch((*key, (label, at)), label, value, node=task.name)
                for place, row in enumerate(self.branch_rows(branch, width, 1)):
                    # Only the channel is a path in the state: a reducer places what is inside.
                    row.path = None if place else path
                    yield row


def _outcome(task: Task, writes: int) -> tuple[str, str]:
    if task.finished:
        return counted(writes, "write"), "dim"
    if task.error is not None:
        return f"failed after {counted(writes, 'write')}" if writes else "failed", "bad"
    return ("asked a question", "warn") if task.interrupts else ("no result stored", "dim")


class MetadataPane(TreePane):
    label = "Metadata"

    def build(self, view: View, width: int) -> list[Row]:
        history, checkpoint = view.position
        record = history.record(checkpoint)
        facts = {
            "thread": history.thread,
            "id": checkpoint.id,
            "short id": checkpoint.short,
            "parent": checkpoint.parent,
            "namespace": checkpoint.ns,
            "time": record.time,
            "format": record.v,
            "bytes": record.size,
        }
        if checkpoint.owner != history.thread:
            facts["stored in"] = checkpoint.owner
        versions = {"channel_versions": record.versions, "versions_seen": record.seen}
        sections = {
            "Checkpoint": {**facts, **versions} if view.internal else facts,
            "Metadata": history.metadata(checkpoint),
        }
        rows = []
        for title, fields in sections.items():
            rows.append(Row([(title, "bold")]))
            for name, value in fields.items():
                rows += self.branch_rows(Branch((title, name), name, value), width)
        return rows
