"""Forks that are made and run on the Agent Server itself, under its own code."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from inspector.errors import Refusal
from inspector.history import History, Origin
from inspector.history.channels import START
from inspector.protocol.abilities import Ability
from inspector.replay.events import Began, Failure, Notice, StepStored, Stopped
from inspector.replay.job import TO_THE_END, Attempt, Job, RunOptions, Start, Steps
from inspector.replay.planning import Plan, check_options, recorded_settings
from inspector.replay.process.given import kept_run
from inspector.replay.results import Fork, Outcome
from inspector.replay.runners.answering import match_answers
from inspector.replay.runners.runner import refuse_what_is_not_taken
from inspector.sources.server.client import Client
from inspector.sources.server.database import ServerDatabase
from inspector.sources.server.editing import Copy, make_copy
from inspector.sources.server.fetching import read_thread
from inspector.values import MISSING

R = TypeVar("R")

_LOCALLY = "Or do not write to the server, and the fork is made and run here."
SHARED_STORE = (
    "This runs on the server, on a copy of the thread. The store is shared:"
    " what a node puts there, every thread sees."
)
_SERVERS_OWN = ("langgraph_", "run_attempt", "created_by", "graph_id", "assistant_id")
_LONGEST_REST = 1.0


class ServerRunner:
    """A `Runner` that has the server copy a thread and run the copy."""

    takes: frozenset[Ability] = frozenset({"edits", "rerouting"})

    def plan(self, attempt: Attempt[R], job: Job) -> Plan:
        start = attempt.start
        check_options(job.options, start)
        refuse_what_is_not_taken(attempt, job, self.takes, "An Agent Server", _LOCALLY)
        history, at = start.history, start.checkpoint
        upcoming = tuple(node for node in history.status(at).next if node != START)
        if start.continues_a_fork:
            return Plan(history.thread, history.db.address, None, upcoming)
        return Plan("a copy", history.db.address, Origin(history.thread, at.id), upcoming)

    def fork(self, start: Start, job: Job) -> Fork:
        self.plan(Attempt(start, TO_THE_END), job)
        history, origin = start.history, Origin(start.history.thread, start.checkpoint.id)
        thread = make_copy(_client(start), start, job.on_event).thread
        upcoming = History(history.db, thread, newest=1).status().next
        return Fork(thread, history.db.address, origin, upcoming)

    def run(self, attempt: Attempt[R], job: Job) -> R:
        start, reach, options, on_event = attempt.start, attempt.reach, job.options, job.on_event
        plan, client = self.plan(attempt, job), _client(start)
        assert isinstance(reach, Steps)
        answers = match_answers(start, options).answers
        if answers and len(answers.by_id) > 1 and (start.at or start.edits):
            raise Refusal(
                "After an edit or a step back, the server gives the questions new ids.",
                "Answer one, and then the others on the fork.",
            )
        settings = _settings(start, options)
        on_event(Notice(SHARED_STORE))
        job.cancel.check()
        copy = make_copy(client, start, on_event) if plan.origin else Copy(plan.thread, False)
        on_event(Began(copy.thread, plan.destination))
        given: dict[str, Any] = {"input": None if options.input is MISSING else options.input}
        if answers:
            only = next(iter(answers.by_id.values()))
            given = {"command": {"resume": only if copy.moved else dict(answers.by_id)}}
        plan = plan._replace(thread=copy.thread)
        return cast(R, _ServerRun(start, plan, reach, settings, job).go(given))


def _client(start: Start) -> Client:
    assert isinstance(start.history.db, ServerDatabase)
    return start.history.db.client


def _settings(start: Start, options: RunOptions) -> dict[str, Any]:
    """Return the assistant, config and context for a run on the server.

    A copy has no context, and would get the defaults in silence.
    """
    history, at = start.settings_from or (start.history, start.checkpoint)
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
class _ServerRun:
    """One run on the server; or, to be stepped, one for each step of the root graph."""

    start: Start
    plan: Plan
    reach: Steps
    settings: dict[str, Any]
    job: Job
    ran: list[str] = field(default_factory=list)
    steps: int = 0
    stopped: bool = False

    def go(self, given: dict[str, Any]) -> Outcome:
        is_stepped = self.reach != TO_THE_END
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
        """Have the server run the thread once, and return how it says that the run ended."""
        client, path = _client(self.start), f"/threads/{self.plan.thread}/runs"
        run = client.change("POST", path, body | {"multitask_strategy": "reject"})
        path, rest = f"{path}/{run['run_id']}", 0.05
        try:
            while run["status"] in ("pending", "running"):
                self.job.cancel.check()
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
            stored = StepStored(*place, step.number or 0, step.source, (), step.ran, step.next)
            if step.source == "loop" and step.ran != [START]:
                self.steps += 1
                self.ran += step.ran
            self.job.on_event(stored)
            self.stopped |= self.steps == self.reach.count or self.reach.until in step.next
            if self.reach.on_checkpoint and not self.stopped:
                self.stopped = not self.reach.on_checkpoint(stored)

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
