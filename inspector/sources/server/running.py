"""Forks that are made and run on the Agent Server itself, under its own code."""

import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from inspector.errors import Refusal, Remedy
from inspector.history import History, Origin
from inspector.history.channels import START
from inspector.replay.cancel import Cancel
from inspector.replay.events import Began, Failure, Notice, OnCheckpoint, OnEvent, Stopped, Stored
from inspector.replay.hosting import Host
from inspector.replay.planning import Plan, check_options, recorded_settings
from inspector.replay.process.given import kept_run
from inspector.replay.requests import RunOptions, Start
from inspector.replay.runs.answering import match_answers
from inspector.replay.runs.run import Outcome
from inspector.replay.runs.starting import Fork
from inspector.sources.server.client import Client
from inspector.sources.server.database import ServerDatabase
from inspector.sources.server.editing import Copy, make_copy
from inspector.sources.server.fetching import read_thread
from inspector.values import MISSING

SHARED_STORE = (
    "This runs on the server, on a copy of the thread. The store is shared:"
    " what a node puts there, every thread sees."
)
_TAKEN = ("answer", "answers", "input", "steps", "until", "context", "config", "recursion_limit")
_WITHOUT_EFFECT = ("awaited", "tokens")
_SERVERS_OWN = ("langgraph_", "run_attempt", "created_by", "graph_id", "assistant_id")
_LONGEST_REST = 1.0


class ServerHost(Host):
    def plan(self, start: Start, options: RunOptions) -> Plan:
        _check(start, options)
        history, at = start.history, start.at or start.history.head
        upcoming = tuple(node for node in history.status(at).next if node != START)
        if _stays_in_place(start):
            return Plan(history.thread, history.db.address, None, upcoming)
        return Plan("a copy", history.db.address, Origin(history.thread, at.id), upcoming)

    def fork(self, start: Start, on_event: OnEvent) -> Fork:
        _check(start, RunOptions())
        history, at = start.history, start.at or start.history.head
        thread = make_copy(_client(start), start, on_event).thread
        upcoming = History(history.db, thread, newest=1).status().next
        return Fork(thread, history.db.address, Origin(history.thread, at.id), upcoming)

    def resume(
        self,
        start: Start,
        options: RunOptions,
        on_event: OnEvent,
        on_checkpoint: OnCheckpoint | None,
        cancel: Cancel,
    ) -> Outcome:
        plan, client = self.plan(start, options), _client(start)
        answers = match_answers(start, options).answers
        if answers and len(answers.by_id) > 1 and (start.at or start.edits):
            raise Refusal(
                "After an edit or a step back, the server gives the questions new ids.",
                "Answer one, and then the others on the fork.",
            )
        settings = _settings(start, options)
        on_event(Notice(SHARED_STORE))
        cancel.check()
        copy = make_copy(client, start, on_event) if plan.origin else Copy(plan.thread, False)
        on_event(Began(copy.thread, plan.destination))
        given: dict[str, Any] = {"input": None if options.input is MISSING else options.input}
        if answers:
            only = next(iter(answers.by_id.values()))
            given = {"command": {"resume": only if copy.moved else dict(answers.by_id)}}
        plan = plan._replace(thread=copy.thread)
        return _Run(start, plan, options, settings, on_event, on_checkpoint, cancel).go(given)


def _client(start: Start) -> Client:
    assert isinstance(start.history.db, ServerDatabase)
    return start.history.db.client


def _stays_in_place(start: Start) -> bool:
    return bool(start.history.origin) and not (start.at or start.edits or start.as_node)


def _check(start: Start, options: RunOptions) -> None:
    check_options(options, start)
    locally = "Or do not write to the server, and the fork is made in a local file."
    if start.in_place and not _stays_in_place(start):
        raise Refusal("On an Agent Server only a copy is changed.", "Run it on a fork.")
    if start.where.name is not None:
        raise Refusal("An Agent Server names its threads itself.", f"Give no name. {locally}")
    if start.at and start.at.ns:
        raise Refusal(
            "A fork on the server starts in the root graph.",
            "Without writing to the server, a local fork starts anywhere. Or choose a root step.",
            Remedy("at"),
        )
    usual = RunOptions()
    if replace(options, **{n: getattr(usual, n) for n in (*_TAKEN, *_WITHOUT_EFFECT)}) != usual:
        raise Refusal(
            "The server runs its own code, so nothing can be reused or changed in a model call.",
            f"Leave that out. {locally}",
        )


def _settings(start: Start, options: RunOptions) -> dict[str, Any]:
    """A copy has no context, and would get the defaults in silence."""
    history, at = start.history, start.at or start.history.head
    kept, recorded = kept_run(history, at), recorded_settings(history, at)
    listed = read_thread(_client(start), history.thread)
    known = {**((listed and listed.metadata) or {}), **recorded}
    if not (assistant := known.get("assistant_id") or known.get("graph_id")):
        raise Refusal(f"Thread {history.thread!r} does not say which graph it is of.")
    context = kept.context if options.context is MISSING else options.context
    limit = options.recursion_limit or kept.recursion_limit
    config: dict[str, Any] = {"recursion_limit": limit} if limit else {}
    # The server takes only one of the two, and copies it to the other.
    if context is not None:
        context = {**context, **options.config} if isinstance(context, dict) else context
        return {"assistant_id": assistant, "config": config, "context": context}
    theirs = {key: v for key, v in recorded.items() if v != "" and not key.startswith(_SERVERS_OWN)}
    config["configurable"] = {**kept.config, **theirs, **options.config}
    return {"assistant_id": assistant, "config": config}


@dataclass
class _Run:
    """To be stepped, it is a run of the server's for each step of the root graph."""

    start: Start
    plan: Plan
    options: RunOptions
    settings: dict[str, Any]
    on_event: OnEvent
    on_checkpoint: OnCheckpoint | None
    cancel: Cancel
    ran: list[str] = field(default_factory=list)
    steps: int = 0
    stopped: bool = False

    def go(self, given: dict[str, Any]) -> Outcome:
        is_stepped = bool(self.options.steps or self.options.until or self.on_checkpoint)
        body = self.settings | ({"interrupt_after": "*"} if is_stepped else {})
        history = self._history()
        while True:
            head, was = history.head.id, self.steps
            ending = self._run(body | given)
            history, given = self._history(), {"input": None}
            self._report(history, head)
            goes_on = ending == "success" and history.status().name == "pending"
            if self.stopped or not (is_stepped and goes_on and self.steps > was):
                return self._outcome(history, ending)

    def _history(self) -> History:
        return History(self.start.history.db, self.plan.thread)

    def _run(self, body: dict[str, Any]) -> str:
        """How the server says that it ended."""
        client, path = _client(self.start), f"/threads/{self.plan.thread}/runs"
        run = client.change("POST", path, body | {"multitask_strategy": "reject"})
        path, rest = f"{path}/{run['run_id']}", 0.05
        try:
            while run["status"] in ("pending", "running"):
                self.cancel.check()
                time.sleep(rest := min(rest * 1.3, _LONGEST_REST))
                run = client.read(path, dict[str, Any])
        except (Stopped, KeyboardInterrupt) as stop:
            with suppress(Refusal):
                client.change("POST", f"{path}/cancel?wait=true")
            if isinstance(stop, KeyboardInterrupt):
                raise
            self.stopped = True
        except Refusal as refusal:
            going = f"The run may still be going on, in thread {self.plan.thread}."
            raise Refusal(f"{refusal.cause} {going}", refusal.way_out) from None
        return str(run["status"])

    def _report(self, history: History, after: str) -> None:
        for checkpoint in (each for each in history.branch() if each.id > after):
            step = history.step(checkpoint)
            if step.source not in ("input", "loop"):
                continue
            place = self.plan.thread, "", checkpoint.id
            stored = Stored(*place, step.number or 0, step.source, (), step.ran, step.next)
            if step.source == "loop" and step.ran != [START]:
                self.steps += 1
                self.ran += step.ran
            self.on_event(stored)
            self.stopped |= self.steps == self.options.steps or self.options.until in step.next
            if self.on_checkpoint and not self.stopped:
                self.stopped = not self.on_checkpoint(stored)

    def _outcome(self, history: History, ending: str) -> Outcome:
        status, failure = history.status(), None
        name = "pending" if self.stopped and status.name == "error" else status.name
        if ending in ("error", "timeout") or name == "error":
            said = status.error or f"The server says that the run ended with {ending}."
            name, failure = "error", Failure(said, "", status.node)
        return Outcome(
            thread=self.plan.thread,
            destination=self.plan.destination,
            origin=self.plan.origin,
            status=name,
            ran=self.ran,
            next=list(status.next),
            values=history.values(history.head),
            interrupts=list(status.interrupts),
            failure=failure,
            reused=[],
            stopped=self.stopped and name != "done",
        )
