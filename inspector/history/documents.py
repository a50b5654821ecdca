"""The JSON forms of threads and checkpoints, which commands print and the screen saves."""

from collections.abc import Iterable
from typing import Any

from inspector.history.history import History, Step
from inspector.history.tasks import Interrupt, Task
from inspector.history.threads import Thread
from inspector.history.tree import Checkpoint
from inspector.history.turns import ending_at
from inspector.values import to_json

Document = dict[str, Any]


def thread_document(thread: Thread) -> Document:
    status = thread.status
    return {
        "thread": thread.id,
        "status": status.name,
        "next": status.next,
        "updated": thread.updated,
        "checkpoints": thread.checkpoints or None,
        "error": status.error,
        "interrupts": interrupt_documents(status.interrupts) if status.interrupts else (),
        "forked_from": thread.origin._asdict() if thread.origin else None,
        "node": status.node,
        "problem": thread.problem,
        "may_be_paused": bool(status.may_be_paused_after),
        "title": thread.title,
    }


def interrupt_documents(interrupts: Iterable[Interrupt]) -> list[Document]:
    return [{"id": asked.id, "value": to_json(asked.value)} for asked in interrupts]


def step_document(history: History, checkpoint: Checkpoint, step: Step | None = None) -> Document:
    step = step or history.step(checkpoint)
    status = None if history.children(checkpoint) else history.status(checkpoint)
    ending = ending_at(history, checkpoint)
    return {
        "id": checkpoint.id,
        "ns": checkpoint.ns,
        "parent": checkpoint.parent,
        "step": step.number,
        "source": step.source,
        "time": step.time,
        "ran": step.ran,
        "next": step.next,
        "changed": step.changed,
        "problem": step.problem,
        "status": status.name if status else None,
        "error": status.error if status else None,
        "turn": history.turn_number(checkpoint),
        "ending": ending.name if ending else None,
    }


def state_document(history: History, checkpoint: Checkpoint, *, internal: bool = False) -> Document:
    return {
        **step_document(history, checkpoint),
        "values": to_json(history.values(checkpoint, internal=internal)),
        "rebuilt": history.rebuilt(checkpoint),
        "metadata": to_json(history.metadata(checkpoint)),
        "tasks": [_task_document(history, task, internal) for task in history.tasks(checkpoint)],
        "traceback": _traceback(history, checkpoint.id),
    }


def _traceback(history: History, id: str) -> str | None:
    failure = history.notes.failure(id)
    return failure.traceback if failure else None


def _task_document(history: History, task: Task, internal: bool) -> Document:
    return {
        "id": task.id,
        "name": task.name,
        "writes": [
            {"channel": write.channel, "value": to_json(write.cell.value)}
            for write in task.writes
            if internal or not write.internal
        ],
        "error": task.error,
        "traceback": None if task.error is None else _traceback(history, task.id),
        "failed": task.failed,
        "handed_off": task.handed_off,
        "interrupts": interrupt_documents(task.interrupts),
    }
