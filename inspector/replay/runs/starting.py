"""The three ways to a new line of steps: a fork, a resume and a new thread."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from inspector.analysis.calls.captured import forget_calls
from inspector.errors import Refusal, Remedy
from inspector.history import History, Origin
from inspector.protocol.code import Given
from inspector.protocol.requests import EditRequest, RowChanges, Rows, RunRequest
from inspector.replay.calls.keeping import RunModels, changes_for
from inspector.replay.calls.replies import RecordedReplies
from inspector.replay.calls.steering import Made
from inspector.replay.cancel import Cancel
from inspector.replay.events import Notice, OnCheckpoint, OnEvent
from inspector.replay.forks import forking
from inspector.replay.forks.selection import select
from inspector.replay.planning import Plan, plan_new, plan_start
from inspector.replay.process.launcher import Launcher, address_of
from inspector.replay.requests import RunOptions, Start, Where
from inspector.replay.runs.answering import match_answers
from inspector.replay.runs.reuse import Recording, Reusable
from inspector.replay.runs.run import Outcome, Run
from inspector.storage import Address
from inspector.values import MISSING


class Fork(NamedTuple):
    thread: str
    destination: Address
    origin: Origin
    next: Sequence[str]


class Tried(NamedTuple):
    """A step whose tasks have run already."""

    writes: Reusable
    calls: Sequence[Made]


def fork_document(fork: Fork) -> dict[str, Any]:
    return {
        "thread": fork.thread,
        "forked_from": fork.origin._asdict(),
        "next": fork.next,
        "database": fork.destination.label,
    }


def fork(
    launcher: Launcher, start: Start, options: RunOptions, on_event: OnEvent, cancel: Cancel | None
) -> Fork:
    history = start.history
    plan = plan_start(start, None)
    rows = select(history, start.at or history.head, keep_results=start.at is None)
    changes = RowChanges()
    if start.as_node:
        rows.forget_failures(history, errors_too=False)
    if start.edits or start.as_node:
        with launcher.code(
            history, on_event, cancel, at=start.at, optional=not start.as_node
        ) as code:
            departure = forking.departure(start, rows)
            changes = code.call(
                EditRequest(
                    code.setup(options),
                    rows.for_child(plan.thread, forking.replaced_channels(start)),
                    departure,
                )
            )
    if cancel:
        cancel.check()
    with plan.destination.writer() as writer:
        thread = forking.store(start, plan, rows, changes, writer, on_event)
        with plan.destination.open() as db:
            stored = History(db, thread, newest=2)
            ns = start.at.ns if start.at else ""
            tip = max(checkpoint for checkpoint in stored.checkpoints if checkpoint.ns == ns)
            upcoming = stored.status(tip).next
    assert plan.origin
    return Fork(thread, plan.destination, plan.origin, upcoming)


def resume(
    launcher: Launcher,
    start: Start,
    options: RunOptions,
    on_event: OnEvent,
    on_checkpoint: OnCheckpoint | None,
    cancel: Cancel | None,
    tried: Tried | None = None,
) -> Outcome:
    history = start.history
    plan = plan_start(start, options)
    asked = match_answers(start, options)
    askers = asked.answers.askers if asked.answers else ()
    ours = bool(plan.origin or history.origin)
    recorded = cache(lambda: _origin_of(start, plan))
    reusable = tried.writes if tried else None
    if options.reuse and not tried:
        reusable = Recording(recorded(), options.reuse)
    _warn_of_idle_run(start, options, on_event)
    models = RunModels(
        on_event,
        changes_for(start, on_event),
        RecordedReplies(recorded, start.at or history.head),
        recorded_replies=options.recorded_replies,
        earlier=tried.calls if tried else (),
    )

    def attempt(placeholders: frozenset[str]) -> Outcome:
        with (
            plan.destination.writer() as out,
            launcher.code(
                history, on_event, cancel, at=start.at, placeholders=placeholders
            ) as code,
        ):
            if not plan.origin:
                out.hold(plan.thread, history.head.id)
            rows = select(history, asked.tip, keep_results=start.at is None, asking=askers)
            if plan.origin or options.input is MISSING:
                rows.forget_failures(history, errors_too=ours)
            request = RunRequest(
                setup=code.setup(options),
                rows=rows.for_child(plan.thread, forking.replaced_channels(start)),
                departure=forking.departure(start, rows),
                given=asked.answers if options.input is MISSING else Given(options.input),
                until=options.until,
                reuse=options.reuse,
                recorded_nodes=sorted({call.node for call in history.all_calls}),
                changed_node=start.models.node,
            )
            return Run(
                code,
                plan,
                out,
                options,
                on_checkpoint,
                lambda changes: forking.store(start, plan, rows, changes, out, on_event),
                models,
                reusable,
                earlier=list(rows.writes.values()),
                shared=not ours,
            ).go(request)

    if not options.recorded_replies:
        return attempt(frozenset())
    return launcher.placeholders.attempt(attempt, lambda _: None, on_event)


def run(
    launcher: Launcher,
    subject: History | Address,
    options: RunOptions,
    where: Where,
    on_event: OnEvent,
    on_checkpoint: OnCheckpoint | None,
    cancel: Cancel | None,
) -> Outcome:
    plan = plan_new(address_of(subject), options, where)
    with launcher.code(subject, on_event, cancel) as code, plan.destination.writer() as out:
        request = RunRequest(
            setup=code.setup(options),
            rows=Rows(plan.thread, forking.holds_encrypted_threads(plan.destination)),
            departure=None,
            given=Given(options.input),
            until=options.until,
            reuse=(),
        )

        def claim_name(_: RowChanges) -> str:
            out.create_thread(plan.thread, (), ())
            out.hold(plan.thread, None)
            with suppress(Refusal):  # Its first call says so.
                forget_calls(plan.destination, plan.thread)
            return plan.thread

        return Run(code, plan, out, options, on_checkpoint, claim_name, RunModels(on_event)).go(
            request
        )


def _origin_of(start: Start, plan: Plan) -> History:
    """The recording that a run departs from."""
    history, origin = start.history, start.history.origin
    if origin and not plan.origin and history.db.links(origin.thread, 1):
        return History(history.db, origin.thread)
    return history


def _warn_of_idle_run(start: Start, options: RunOptions, on_event: OnEvent) -> None:
    status = start.history.status(start.at)
    if options.input is not MISSING:
        if status.next and not start.at:
            on_event(Notice(f"The new turn drops what was next: {', '.join(status.next)}."))
    elif status.name == "done" and not start.as_node and not (start.at and start.at.ns):
        remedies = Remedy("at"), Remedy("input")
        on_event(Notice("Nothing is next here. Go back, or start a new turn.", remedies))
