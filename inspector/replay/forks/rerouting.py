"""Choosing the work that is kept when an edit counts as a node's output."""

from inspector.errors import Refusal
from inspector.history.channels import CONTROL_WRITES, SENDS
from inspector.history.record import as_send
from inspector.protocol.questions import Carried, Rerouting
from inspector.protocol.requests import Departure
from inspector.protocol.rows import WriteRow
from inspector.replay.events import Notice, OnEvent
from inspector.values import Cell, opened


def other_work(departure: Departure, asked: Rerouting, on_event: OnEvent) -> Carried:
    """Return what LangGraph's own update would drop: parallel branches, and a goto."""
    node = departure.as_node
    if any(routing.node == node for routing in departure.last_step):
        kept = [each for each in departure.last_step if each.node != node or not asked.has_edges]
        own = [row for routing in kept if routing.node == node for row in routing.writes]
        if departure.edits and any(map(_sends_data, own)):
            raise Refusal(
                f"{node} sent its tasks with a Command, so it has no router to give them the edit.",
                "Make the edit without counting it as that node's output.",
            )
        if own:
            on_event(Notice(f"{node} chose its own way with a Command, so that way is kept."))
        return Carried([row for routing in kept for row in routing.writes], ())

    writes, tasks = [], []
    for task in departure.tasks if any(each.node == node for each in departure.tasks) else ():
        output = [w for w in asked.writes if w.task == task.id and w.channel not in CONTROL_WRITES]
        if output and (task.node != node or task.send_index is not None):
            writes += output
        elif task.node != node:
            tasks.append(task)
    return Carried(writes, tasks)


def _sends_data(row: WriteRow) -> bool:
    return row.channel == SENDS and opened(as_send(opened(Cell(*row.blob).value))["arg"]) != {}
