"""The checks that need only rows and an outline of the graph, made here for any worker.

LangGraph itself would run on from a checkpoint that today's code does not fit, and silently do
nothing. It would also keep work that was begun with a value from before an edit.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from inspector.errors import Refusal, Remedy, suggest
from inspector.history import History, Record
from inspector.history.channels import JOIN, START, is_internal
from inspector.history.wiring import due_tasks, is_deferred
from inspector.protocol.call_copies import OnlyACopy, align
from inspector.protocol.channels import GOTO
from inspector.protocol.code import GraphOutline
from inspector.protocol.questions import (
    Aligning,
    Answering,
    Carried,
    CheckListener,
    Edited,
    Mismatched,
    Rerouting,
    Restart,
)
from inspector.protocol.reports import Refused
from inspector.protocol.requests import (
    Answers,
    Departure,
    EditRequest,
    ReadState,
    Request,
    RunRequest,
    Verify,
)
from inspector.protocol.rows import Json
from inspector.replay.events import Notice, OnEvent
from inspector.replay.forks.rerouting import other_work
from inspector.replay.forks.restarting import stale_work
from inspector.replay.runners.answering import mismatches
from inspector.values import opened

P = ParamSpec("P")
R = TypeVar("R")
_MOST_NAMES = 8


def _refusing(check: Callable[P, R]) -> Callable[P, R | Refused]:
    def replying(*given: P.args, **named: P.kwargs) -> R | Refused:
        try:
            return check(*given, **named)
        except Refusal as refusal:
            return Refused(refusal.cause, refusal.way_out, refusal.remedies)

    return replying


class Checks(CheckListener):
    """The checks of one request. A refusal goes back through the worker, which stays usable."""

    def __init__(self, request: Request[Any], history: History, on_event: OnEvent) -> None:
        assert isinstance(request, ReadState | EditRequest | RunRequest | Verify)
        self._request, self._history, self._on_event = request, history, on_event
        self._given = request.given if isinstance(request, RunRequest) else None
        self._departure: Departure | None = getattr(request, "departure", None)

    @_refusing
    def fitting(self, graphs: Mapping[str, GraphOutline]) -> None:
        newest = dict(sorted((row.ns, row.id) for row in self._request.rows.checkpoints))
        for ns, graph in graphs.items():
            self._check_fit(self._history.record(self._history.by_id[newest[ns]]), graph)

    @_refusing
    def edited(self, edited: Edited) -> Restart:
        request = self._request
        departure = request.edited if isinstance(request, Verify) else self._departure
        answered = self._given.askers.values() if isinstance(self._given, Answers) else ()
        assert departure
        return stale_work(request.rows, departure, edited, answered, self._on_event)

    @_refusing
    def rerouting(self, asked: Rerouting) -> Carried:
        assert self._departure
        return other_work(self._departure, asked, self._on_event)

    def aligning(self, asked: Aligning) -> Sequence[Json] | Refused:
        try:
            for old, new in asked.messages:
                align(old, new)
        except OnlyACopy as mistake:
            return Refused(f"What is edited {mistake}", "", ())
        return [new for _, new in asked.messages]

    def answering(self, asked: Answering) -> Sequence[Mismatched]:
        departure, history = self._departure, self._history
        is_edited = departure and (departure.edits or history.edits(history.by_id[departure.at.id]))
        return list(mismatches(asked, is_edited=bool(is_edited)))

    def _check_fit(self, record: Record, graph: GraphOutline) -> None:
        path = "/".join(p.partition(":")[0] for p in record.ns.split("|") if not p.isdecimal())
        name = f"the subgraph of {path}" if record.ns else "the graph"
        seen = [node for node in record.seen if not node.startswith("__")]
        gone = [c for c in record.held if not is_internal(c) and c not in graph.channels]
        if seen and gone and set(seen).isdisjoint(graph.nodes):
            raise Refusal(
                f"This thread was made by another graph: it ran {', '.join(seen[:_MOST_NAMES])},"
                f" and {name} has {', '.join(graph.nodes[:_MOST_NAMES])}.",
                "Name the right one.",
                Remedy("graph"),
            )
        departure, runs = self._departure, isinstance(self._request, RunRequest)
        is_tip = bool(departure and record.ns == departure.at.ns)
        is_new_turn = self._given is not None and not isinstance(self._given, Answers)
        continues = departure and not is_new_turn and not (departure.as_node and is_tip)
        if continues:
            self._check_next(record, graph, name)
        # Such a channel has a version once it is written, though no value.
        untracked = sorted(set(graph.untracked) & record.versions.keys())
        if untracked and (isinstance(self._request, Verify) or (continues and runs)):
            lost = ", ".join(untracked)
            self._say(f"No checkpoint holds what is untracked, so this run starts without {lost}.")
        if gone:
            self._say(f"{', '.join(gone)} is no longer in the state of {name}, and is dropped.")
        if departure and continues and runs and is_tip:
            self._warn_of_skipped_nodes(record, graph, departure)

    def _check_next(self, record: Record, graph: GraphOutline, name: str) -> None:
        way_out = "Start from an earlier step, or route again."
        remedies = Remedy("at"), Remedy("as-node")
        steps = (step for step in self._request.rows.unapplied if step.at.id == record.id)
        upcoming = [due.name for due in due_tasks(record, None)]
        upcoming += [node for step in steps for node in step.nodes.values()]
        upcoming += [each.removeprefix(GOTO) for each in record.held if each.startswith(GOTO)]
        for node in upcoming:
            if node not in graph.nodes and node != START:
                raise Refusal(
                    f"{node!r} is next at this checkpoint, but {name} has no such node.",
                    f"{suggest(node, graph.nodes)} Is it the right graph? {way_out}",
                    Remedy("graph"),
                    *remedies,
                )
        for channel in record.held:
            if channel.startswith(JOIN) and channel not in graph.channels:
                held = record.cell(channel).value
                if opened(held[0]) if is_deferred(held) else held:
                    sources, _, node = channel.removeprefix(JOIN).rpartition(":")
                    raise Refusal(
                        f"{node!r} waits for {sources} at this checkpoint, but {name} has no such"
                        " join.",
                        way_out,
                        *remedies,
                    )

    def _warn_of_skipped_nodes(
        self, record: Record, graph: GraphOutline, departure: Departure
    ) -> None:
        """Warn of an edge that is not taken, since its node ran before it was added."""
        ran = {routing.node for routing in departure.last_step}
        for source, target in sorted(graph.edges):
            if source in ran and target in graph.nodes and GOTO + target not in record.held:
                self._say(
                    f"The graph now goes from {source} to {target}, but this checkpoint does not."
                    f" To run {target}, route again from {source}.",
                    Remedy("as-node", source),
                )

    def _say(self, text: str, *remedies: Remedy) -> None:
        self._on_event(Notice(text, remedies))
