"""A thread's calls: those that were captured, and those that a stored reply tells of."""

import re
from collections.abc import Iterator, Sequence

from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.calls.model import ModelCall
from inspector.errors import Refusal, suggest
from inspector.history import Checkpoint, History, Task, graph_path
from inspector.history.channels import SENDS, START
from inspector.history.tasks import CALL
from inspector.values import Cell, Packed, Value, opened
from inspector.values.content import field
from inspector.values.messages import Message, as_message, message_object, messages_in

_MODEL_NODES = ("model", "agent")
_FURTHEST_BACK = 200
_CALL_NUMBER = re.compile(r", (\d{10}), 0000000001$")
SUMMARY = "summarization"
# What Deep Agents and LangChain put around a model's summary.
_IN_SUMMARY = re.compile(r"<summary>\n(.+)\n</summary>|conversation to date:\n\n(.+)", re.DOTALL)


def calls_of(
    history: History, nodes: Sequence[str] = (), at: Checkpoint | None = None
) -> Iterator[ModelCall]:
    """Yield the calls on the head's branch, or of the step that starts `at`, oldest first."""
    line = checkpoints_of(history, at)
    check_nodes(history, nodes)
    with CapturedCalls(history) as captured:
        for checkpoint in history.walk(line, writes=True):
            calls = calls_from(history, checkpoint, captured)
            yield from (call for call in calls if is_within(call.path, nodes))


def checkpoints_of(
    history: History, at: Checkpoint | None = None, tip: Checkpoint | None = None
) -> list[Checkpoint]:
    """Return `at`, or else the branch to `tip`, with their subgraphs' runs, oldest first."""
    found = {checkpoint.id: checkpoint for checkpoint in ([at] if at else history.branch(tip))}
    line = list(found.values())
    for checkpoint in line:  # Grows as it goes.
        for call in history.calls(checkpoint):
            inner = [each for each in call.checkpoints if each.id not in found]
            found.update({each.id: each for each in inner})
            line += inner
    return sorted(line)


def is_within(path: Sequence[str], nodes: Sequence[str]) -> bool:
    """Whether a node is one of these, or inside one. With none named, every node is."""
    names = [*path, *("/".join(path[: end + 1]) for end in range(len(path)))]
    return not nodes or any(name in nodes for name in names)


def check_nodes(history: History, nodes: Sequence[str]) -> None:
    missing, known = list(nodes), dict[str, None]()
    for checkpoint in history.walk(history.checkpoints if nodes else (), writes=True):
        for task in history.tasks(checkpoint):
            path = (*graph_path(checkpoint.ns), task.name)
            missing = [node for node in missing if not is_within(path, [node])]
            known.update({task.name: None} if task.due and task.name != START else {})
        if not missing:
            return
    for node in missing:
        raise Refusal(f"Thread {history.thread!r} has no node {node!r}.", suggest(node, known))


def calls_from(
    history: History, checkpoint: Checkpoint, captured: CapturedCalls | None = None
) -> list[ModelCall]:
    """Return the calls of the tasks that start from a checkpoint, but not of their subgraphs."""
    if captured is None:
        with CapturedCalls(history) as own:
            return calls_from(history, checkpoint, own)
    calls = captured.starting_at(checkpoint)
    answered = {call.task for call in calls if call.reply is not None}
    tasks, step = history.tasks(checkpoint), history.record(checkpoint).step
    for task in tasks:
        if (task.due or task.handles) and task.name != START and task.id not in answered:
            path = (*graph_path(checkpoint.ns), task.name)
            calls += [
                ModelCall(checkpoint, step, task.id, path, "stored", None, reply, purpose=SUMMARY)
                for reply in _stored_summaries(history, checkpoint, task)
            ]
            calls += [
                ModelCall(checkpoint, step, task.id, path, "stored", None, reply.fields, lane=lane)
                for reply, lane in _stored_replies(history, checkpoint, task, tasks)
            ]
    return calls


def previous_call(history: History, call: ModelCall) -> ModelCall | None:
    """Return the same node's call before it, in the same run of its subgraph."""
    at: Checkpoint | None = call.checkpoint
    with CapturedCalls(history) as captured:
        for _ in range(_FURTHEST_BACK):
            if at is None:
                break
            calls = [c for c in calls_from(history, at, captured) if c.path == call.path]
            if at == call.checkpoint:
                mark = call.task, call.reply, call.error
                marks = [(each.task, each.reply, each.error) for each in calls]
                calls = calls[: marks.index(mark) if mark in marks else 0]
            if calls := [each for each in calls if each.purpose == call.purpose]:
                return calls[-1]
            at = history.parent(at)
    return None


def _stored_replies(
    history: History, checkpoint: Checkpoint, task: Task, tasks: Sequence[Task]
) -> list[tuple[Message, int | None]]:
    """Return the replies that a task wrote, less those it was given or that a subgraph made.

    Each comes with the number of the `@task` call that returned it, where that is stored.
    """
    functions = [each for each in tasks if each.name == CALL]  # An entrypoint's `@task`s.
    writers = [*functions, task] if functions and sum(bool(t.due) for t in tasks) == 1 else [task]
    replies = {
        message.id or id(message.fields): message
        for writer in writers
        for write in writer.writes
        if write.channel != SENDS
        for message in messages_in(write.cell.value)
        if _is_from_a_model(message, task.name)
    }
    if not replies:
        return []
    ends = [
        call.checkpoints[-1]
        for call in history.calls(checkpoint)
        if (call.task == task.id if call.task else call.node == task.name)
    ]
    if any(inner.handed_off and inner.writes for end in ends for inner in history.tasks(end)):
        return []
    held = [cell for at in (checkpoint, *ends) for cell in history.cells(at).values()]
    lanes = {
        message.id: int(number[1])
        for function in functions
        if (number := _CALL_NUMBER.search(function.path))
        for write in function.writes
        for message in messages_in(write.cell.value)
    }
    new = (reply for reply in replies.values() if not any(_holds(c, reply) for c in held))
    return [(reply, lanes.get(reply.id) if reply.id else None) for reply in new]


def _stored_summaries(history: History, checkpoint: Checkpoint, task: Task) -> Iterator[Value]:
    """Yield the reply from which middleware made each new summary that a task wrote."""
    for write in task.writes:
        payload = write.cell.payload
        if write.channel == SENDS or (payload and SUMMARY.encode() not in bytes(payload[1])):
            continue
        value = write.cell.value
        for message in messages_in(field(value, "summary_message") or value):
            found = _IN_SUMMARY.search(message.text) if message.is_summary else None
            if found and _is_new(history, checkpoint, task, message):
                yield message_object({"role": "ai", "content": found[1] or found[2]})


def _is_new(history: History, checkpoint: Checkpoint, task: Task, summary: Message) -> bool:
    """Whether this task made a summary itself.

    A subgraph hands back the summaries that it made, and a node may pass on an old one.
    """
    if any(call.task == task.id or call.node == task.name for call in history.calls(checkpoint)):
        return False
    values = (cell.value for cell in history.cells(checkpoint).values())
    held = (
        each for value in values for each in messages_in(field(value, "summary_message") or value)
    )
    return not any(each.is_summary and each.text == summary.text for each in held)


def _is_from_a_model(message: Message, node: str) -> bool:
    """Code also writes such messages by hand."""
    return message.role == "ai" and bool(
        any(message.usage)
        or message.model
        or message.finish_reason
        or (message.id or "").startswith(("lc_run", "run-"))
        or node in _MODEL_NODES
    )


def _holds(cell: Cell, reply: Message) -> bool:
    """Bytes are searched first, since a long conversation is slow to decode."""
    mark = (reply.id or "").encode(errors="replace")
    if (payload := cell.payload) and mark not in bytes(payload[1]):
        return False
    value: Value = opened(cell.value)
    for item in reversed(value) if isinstance(value, list) else [value]:
        if type(item) is Packed and mark not in bytes(item.data):
            continue
        message = as_message(item)
        if message and (message.id == reply.id if reply.id else message.fields == reply.fields):
            return True
    return False
