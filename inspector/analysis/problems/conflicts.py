"""Steps whose tasks all finished, but whose writes LangGraph could not apply.

It raises, and records no error. Parallel writers give a `write-conflict`, and a write that its
reducer cannot take gives an `error`.
"""

from collections import defaultdict
from collections.abc import Iterator

from inspector.analysis.problems.model import Problem, listed, problem_at
from inspector.analysis.problems.stops import End
from inspector.history import NULL_TASK, Checkpoint, History, graph_path
from inspector.history.channels import END, RETURN
from inspector.history.deltas import overwritten_with
from inspector.history.wording import located
from inspector.values import MISSING, Unreadable, Value, preview, same
from inspector.values.messages import REMOVE_ALL, messages_in

# How many earlier steps are searched for signs of a reducer.
_WITNESSES = 200

_Written = list[tuple[str, Value]]


def unapplied_step(history: History, end: End) -> Iterator[Problem]:
    step = [task for task in end.tasks if task.id != NULL_TASK]
    if not all(task.finished for task in step):
        return
    written: dict[str, _Written] = defaultdict(list)
    for task in step:
        own = {write.channel: write.cell.value for write in task.writes if not write.internal}
        for channel, value in own.items():
            written[channel].append((task.name, value))
    written.pop(RETURN, None)
    if not written or history.children(end.checkpoint) or END in written:
        return
    rejected = list(_rejected_writes(history, end.checkpoint, written))
    explained = {problem.channels[0] for problem in rejected}
    shared = {c: writes for c, writes in written.items() if len(writes) > 1 and c not in explained}
    if channels := _suspects(history, end.checkpoint, shared):
        yield _conflict(history, end, shared, channels)
    else:
        yield from rejected


def _rejected_writes(
    history: History, at: Checkpoint, written: dict[str, _Written]
) -> Iterator[Problem]:
    for channel, writes in written.items():
        held = history.value_at(at, (channel,))
        if isinstance(held, list) and (found := _misfit(held, writes)):
            node, what, mend = found
            yield problem_at(
                history,
                at,
                "error",
                "error",
                f"{located(at, node)} {what} {channel}, and the step never completed.",
                f"A reducer that raises leaves no error on record. {mend}",
                nodes=[node],
                channels=[channel],
            )


def _misfit(held: list[Value], writes: _Written) -> tuple[str, str, str] | None:
    """The node, what it did and the mend, for a write that the usual list reducers refuse."""
    present = {message.id for message in messages_in(held)}
    messages = [(node, message) for node, value in writes for message in messages_in(value)]
    removable = present | {REMOVE_ALL} | {m.id for _, m in messages if m.role != "remove"}
    for node, message in messages:
        if message.role == "remove" and message.id not in removable:
            what = f"removed the message {message.id!r}, which is not in"
            return node, what, "Remove only messages that are still there."
    items = [
        (node, value)
        for node, value in writes
        if not isinstance(value, list | Unreadable) and overwritten_with(value) is MISSING
    ]
    # The messages reducer takes one item as well; several bare writers suggest no reducer at all.
    if len(items) == 1 and not present and not messages:
        node, value = items[0]
        return node, f"wrote {preview(value, 60)} to the list", "Return a list of the new items."
    return None


def _conflict(
    history: History, end: End, shared: dict[str, _Written], channels: list[str]
) -> Problem:
    tasks = [node for channel in channels for node, _ in shared[channel]]
    nodes = list(dict.fromkeys(tasks))
    who = listed([located(end.checkpoint, node) for node in nodes])
    if len(nodes) == 1:
        who = f"{len(shared[channels[0]]):,} tasks of {who}"
    return problem_at(
        history,
        end.checkpoint,
        "write-conflict",
        "error",
        f"{who} wrote {listed(channels)} in the same step, and the step never completed.",
        f"A channel takes one value in a step, unless it has a reducer. Give {listed(channels)}"
        " one, as in Annotated[list, operator.add], or let only one node write it.",
        nodes=nodes,
        channels=channels,
    )


def _suspects(history: History, end: Checkpoint, shared: dict[str, _Written]) -> list[str]:
    """Reducers are not stored, so this goes from the surest sign to the weakest."""
    overwritten = [
        channel
        for channel, writes in shared.items()
        if sum(overwritten_with(value) is not MISSING for _, value in writes) > 1
    ]
    if overwritten or not shared:
        return overwritten
    reduced = _seen_reducing(history, end, set(shared))
    unproven = [channel for channel in shared if channel not in reduced]
    single_values = [c for c in unproven if not all(_is_mergeable(v) for _, v in shared[c])]
    return single_values or unproven


def _is_mergeable(value: Value) -> bool:
    return isinstance(value, list) or type(value) is dict or any(messages_in(value))


def _seen_reducing(history: History, end: Checkpoint, channels: set[str]) -> set[str]:
    """Those that once took two writes in a step, or came out unlike what was written."""
    reduced = channels & set(history.record(end).deltas())
    path = graph_path(end.ns)
    line = [c for c in history.checkpoints if graph_path(c.ns) == path][-_WITNESSES:]
    for checkpoint in history.walk(line, writes=True):
        record = history.record(checkpoint)
        if history.edits(checkpoint):
            continue
        cells = defaultdict(list)
        for task in history.makers(checkpoint):
            for write in task.writes:
                if task.due and write.channel in record.held:
                    cells[write.channel].append(write.cell)
        for channel in (channels - reduced) & cells.keys():
            first, after = cells[channel][0].value, record.cell(channel).value
            readable = not isinstance(first, Unreadable) and not isinstance(after, Unreadable)
            if len(cells[channel]) > 1 or (readable and not same(first, after)):
                reduced.add(channel)
    return reduced
