"""The runner that runs the user's graph in a child process on this machine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar, cast

from inspector.analysis.calls.captured import forget_calls
from inspector.errors import Refusal
from inspector.history import Checkpoint, History
from inspector.protocol.abilities import ALL_ABILITIES, Ability
from inspector.protocol.code import Given
from inspector.protocol.requests import (
    Describe,
    EditRequest,
    ReadState,
    RowChanges,
    Rows,
    RunRequest,
)
from inspector.protocol.rows import Place
from inspector.replay.calls.keeping import RunModels, changes_for
from inspector.replay.calls.replies import RecordedReplies
from inspector.replay.events import NOTHING_NEXT, Failure, NeedsSends, Notice, OnEvent, Reused
from inspector.replay.forks import forking
from inspector.replay.forks.selection import select
from inspector.replay.forks.sending_again import sent_again
from inspector.replay.job import TO_THE_END, Attempt, Job, RunOptions, Start, Steps, Where
from inspector.replay.planning import Plan, plan_new, plan_start, recorded_settings
from inspector.replay.process.graphs import CodeInChild, ExactState, GraphInfo
from inspector.replay.process.launcher import Launcher, address_of
from inspector.replay.process.project import NoGraph, describe_target
from inspector.replay.process.sealing import Sealing
from inspector.replay.results import Fork, Outcome
from inspector.replay.runners.answering import match_answers
from inspector.replay.runners.reuse import RecordedResults, Reusable, TriedStep, has_writes
from inspector.replay.runners.run import GraphRun
from inspector.replay.runners.runner import refuse_lacking, refuse_what_is_not_taken
from inspector.replay.tasks.memoising import Memoising
from inspector.replay.tasks.recorded import all_tasks
from inspector.replay.tasks.verifying import OneTask, Verdict, verify
from inspector.storage import Address
from inspector.values import MISSING, Cell

R = TypeVar("R")


class LocalRunner(Launcher):
    """A `Runner` whose child process stays warm until `close`.

    While a run is paused, other calls get a child of their own.
    """

    takes = ALL_ABILITIES

    def __init__(
        self, graph: str | None = None, python: str | None = None, folder: Path | None = None
    ) -> None:
        super().__init__(graph, python, folder)
        self._memoising = Memoising()

    def describe(self, subject: History | Address, job: Job, *, fresh: bool = False) -> GraphInfo:
        """Load the graph, unless it is loaded, and describe it. Raises `LoadFailure`.

        `fresh` reads the code anew. If that fails, the earlier code stays loaded.
        """
        with self.code(subject, job, fresh=fresh) as code:
            assert code.project and code.name
            described, takes = code.call(Describe(code.setup(RunOptions()))), code.takes
        return GraphInfo(
            label=describe_target(code.project.graphs[code.name]),
            python=code.project.python,
            langgraph=described.langgraph,
            shape=described.shape,
            input_schema=described.input_schema,
            context_schema=described.context_schema,
            files=[*map(Path, described.files), *code.project.settings_files],
            takes=takes,
            last_lines=dict(described.last_lines),
        )

    def require(self, ability: Ability, history: History, job: Job) -> None:
        """Refuse by name what the worker for this thread's graph cannot do."""
        with self.code(history, job) as code:
            refuse_lacking([ability], code.takes, code.who)

    def state(self, history: History, checkpoint: Checkpoint, job: Job) -> ExactState:
        """Return a checkpoint as the graph reads it, with its own reducers and defaults."""
        rows = select(history, checkpoint, keep_results=False).for_child(history.thread)
        with self.code(history, job, at=checkpoint) as code:
            at = Place(checkpoint.ns, checkpoint.id)
            state = code.call(ReadState(code.setup(RunOptions()), rows, at))
        values = {name: Cell(*blob).value for name, blob in state.values.items()}
        return ExactState(values, state.next)

    def settle(self, history: History, checkpoint: Checkpoint) -> bool:
        """Make `history` give exact values there, and say whether any was only rebuilt before."""
        if doubtful := bool(history.rebuilt(checkpoint)):
            history.settle(checkpoint, self.state(history, checkpoint, Job()).values)
        return doubtful

    def plan(self, attempt: Attempt[R], job: Job) -> Plan:
        return plan_start(attempt.start, job.options, keep=attempt.keep)

    def fork(self, start: Start, job: Job) -> Fork:
        return self._with_sends(lambda start: self._fork(start, job), start, job)

    def _fork(self, start: Start, job: Job) -> Fork:
        history, plan = start.history, plan_start(start, None)
        rows = select(history, start.checkpoint, keep_results=start.at is None)
        changes = RowChanges()
        if start.as_node:
            rows.forget_failures(history, errors_too=False)
        if start.edits or start.as_node:
            with self._code_for(
                Attempt(start, TO_THE_END), job, optional=not start.as_node
            ) as code:
                held = rows.for_child(plan.thread, forking.replaced_channels(start))
                departure = forking.departure(start, rows)
                changes = code.call(EditRequest(code.setup(job.options), held, departure))
        job.cancel.check()
        with plan.destination.writer() as writer:
            thread = forking.store(start, plan, rows, changes, writer, job.on_event)
            with plan.destination.open() as db:
                stored = History(db, thread, newest=2)
                ns = start.at.ns if start.at else ""
                tip = max(checkpoint for checkpoint in stored.checkpoints if checkpoint.ns == ns)
                upcoming = stored.status(tip).next
        assert plan.origin
        return Fork(thread, plan.destination, plan.origin, upcoming)

    def run(self, attempt: Attempt[R], job: Job) -> R:
        def work(start: Start) -> Verdict | Outcome:
            if isinstance(attempt.reach, OneTask):
                return self._run_task(Attempt(start, attempt.reach, attempt.keep), job)
            return self._run_steps(cast(Attempt[Outcome], replace(attempt, start=start)), job)

        return cast(R, self._with_sends(work, attempt.start, job))

    def _with_sends(self, work: Callable[[Start], R], start: Start, job: Job) -> R:
        """Do the work. If the worker cannot carry an edit into the Sends, ask their senders."""
        try:
            return work(start)
        except NeedsSends as unknown:
            try:
                resent = sent_again(self, start, job)
            except NoGraph:
                raise unknown from None
        return work(replace(start, resent=resent))

    def start_thread(
        self, subject: History | Address, where: Where, reach: Steps, job: Job
    ) -> Outcome:
        """Run a new thread from the job's input: in a database, or with the graph of a thread."""
        plan = plan_new(address_of(subject), job.options, where)
        sealing = Sealing(job, self.folder, "real", stores=True)
        with self.code(subject, job, sealing=sealing) as code, plan.destination.writer() as out:
            request = RunRequest(
                setup=code.setup(job.options),
                rows=Rows(plan.thread, forking.holds_encrypted_threads(plan.destination)),
                departure=None,
                given=Given(job.options.input),
                until=reach.until,
                reuse=(),
            )

            def claim_name(_: RowChanges) -> str:
                out.create_thread(plan.thread, (), ())
                out.hold(plan.thread, None)
                with suppress(Refusal):  # Its first call says so.
                    forget_calls(plan.destination, plan.thread)
                return plan.thread

            models, given = RunModels(job.on_event), code.run_note(job.options)
            return GraphRun(code, plan, out, reach, claim_name, models, given=given).go(request)

    def fork_trial(self, verdict: Verdict, where: Where, job: Job) -> Outcome:
        """Store a fork that stands just after a trial's step, with its edits, changes and writes.

        Of the other tasks in that step, only one that had not finished is run.
        """
        if not has_writes(verdict):
            raise Refusal(
                "That trial failed, asked or handed off, so it has no writes for a fork to take.",
                "Resume from its checkpoint instead.",
            )
        ns = verdict.task.checkpoint.ns
        one_step = Steps(on_checkpoint=lambda stored: stored.ns != ns)
        job = replace(job, options=verdict.options)
        return self.run_on_from([verdict], where, one_step, job, sealed=True)

    def run_on_from(
        self,
        verdicts: Sequence[Verdict],
        where: Where,
        reach: Steps,
        job: Job,
        *,
        sealed: bool = False,
    ) -> Outcome:
        """Run a fork in which tasks of one step take the writes that they made when tried alone.

        The step's other tasks keep their recorded writes. A task that has none runs.
        """
        start, step = verdicts[0].start, TriedStep(verdicts)
        assert start
        # Replies that it did not take are not for the calls that follow.
        models = replace(start.models, replies=start.models.replies[: len(verdicts[0].made)])
        quiet = Job(
            replace(job.options, reuse=step.nodes),
            lambda event: None if isinstance(event, Reused) else job.on_event(event),
            job.cancel,
        )
        start = replace(start, where=where, models=models)
        return self._run_steps(Attempt(start, reach), quiet, step, sealed=sealed)

    @contextmanager
    def _code_for(
        self,
        attempt: Attempt[R],
        job: Job,
        placeholders: frozenset[str] = frozenset(),
        sealing: Sealing | None = None,
        *,
        optional: bool = False,
    ) -> Iterator[CodeInChild]:
        """Lend a child for an attempt, or refuse what that child cannot do."""
        history, at = attempt.start.history, attempt.start.at
        with self.code(
            history, job, at=at, optional=optional, placeholders=placeholders, sealing=sealing
        ) as code:
            refuse_what_is_not_taken(attempt, job, code.takes, code.who)
            for text in history.db.holder(history.thread).run_notices(attempt.start.checkpoint.key):
                job.on_event(Notice(text))
            if place := attempt.start.settings_from:
                code = replace(code, settings=recorded_settings(*place), settings_from=place)
            yield code

    def _with_keys(
        self, work: Callable[[frozenset[str]], R], failure: Callable[[R], Failure | None], job: Job
    ) -> R:
        """Do the work. If no model will be asked, placeholders stand in for missing keys."""
        if job.options.recorded_replies:
            return self.placeholders.attempt(work, failure, job.on_event)
        return work(frozenset())

    def _run_task(self, attempt: Attempt[Verdict], job: Job) -> Verdict:
        reach = attempt.reach
        assert isinstance(reach, OneTask)
        task = reach.task
        sealing = Sealing(job, self.folder, "sealed", recording=lambda: [task, *task.inner()])

        def work(placeholders: frozenset[str]) -> Verdict:
            while True:
                with self._code_for(attempt, job, placeholders, sealing) as code:
                    verdict = verify(code, attempt.start, reach, job)
                    is_stepped = reach.prompt or reach.lines
                    if not is_stepped and self._memoising.spoils(code.child, verdict):
                        continue
                sealing.report(verdict.failure)
                if not sealing.can_go_on():
                    return verdict

        return self._with_keys(work, lambda verdict: verdict.failure, job)

    def _run_steps(
        self,
        attempt: Attempt[Outcome],
        job: Job,
        tried: TriedStep | None = None,
        *,
        sealed: bool = False,
    ) -> Outcome:
        """Run on. If a tool call with a recorded result ends the child, go on in another."""
        start, reach, plan = attempt.start, attempt.reach, self.plan(attempt, job)
        assert isinstance(reach, Steps)
        recorded = cache(lambda: _origin_of(start, plan))
        sealing = Sealing(
            job,
            self.folder,
            "real" if attempt.keep and not sealed else "sealed",
            stores=start.in_place or start.where.write,
            announces=True,
            recording=lambda: list(all_tasks(recorded())),
        )
        outcome = self._run_planned(attempt, job, plan, recorded, sealing, tried)
        steps = 0
        while sealing.can_go_on():
            steps += outcome.steps
            rest = replace(reach, count=reach.count and reach.count - steps)
            going_on = replace(job.options, answer=MISSING, answers={}, input=MISSING)
            with plan.destination.open() as db:
                later = self._run_planned(
                    Attempt(
                        Start(History(db, outcome.thread), settings_from=start.settings_from),
                        rest,
                        attempt.keep,
                    ),
                    replace(job, options=going_on),
                    plan._replace(thread=outcome.thread, origin=None),
                    recorded,
                    sealing,
                )
            ran, reused = outcome.ran + later.ran, outcome.reused + later.reused
            outcome = later._replace(origin=outcome.origin, ran=ran, reused=reused)
        return outcome._replace(steps=steps + outcome.steps)

    def _run_planned(
        self,
        attempt: Attempt[Outcome],
        job: Job,
        plan: Plan,
        recorded: Callable[[], History],
        sealing: Sealing,
        tried: TriedStep | None = None,
    ) -> Outcome:
        start, reach, options, on_event = attempt.start, attempt.reach, job.options, job.on_event
        assert isinstance(reach, Steps)
        history = start.history
        asked = match_answers(start, options)
        askers = asked.answers.askers if asked.answers else ()
        ours = bool(plan.origin or history.origin)
        reusable: Reusable | None = tried
        if options.reuse and not tried:
            reusable = RecordedResults(recorded(), options, on_event)
        _warn_of_idle_run(start, options, on_event)
        changes = changes_for(start, on_event)
        models = RunModels(
            on_event,
            changes,
            RecordedReplies(recorded, start.checkpoint),
            recorded_replies=options.recorded_replies,
            earlier=tried.calls if tried else (),
        )

        def work(placeholders: frozenset[str]) -> Outcome:
            with (
                plan.destination.writer() as out,
                self._code_for(attempt, job, placeholders, sealing) as code,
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
                    until=reach.until,
                    reuse=options.reuse,
                    stored_input=options.stored_input,
                    asked_at=forking.asked_at(start, rows),
                    changes_models=bool(changes),
                )
                given = code.run_note(options)
                return GraphRun(
                    code,
                    plan,
                    out,
                    reach,
                    lambda made: forking.store(
                        start, plan, rows, made, out, on_event, runs=True, given=given
                    ),
                    models,
                    reusable,
                    earlier=list(rows.writes.values()),
                    shared=not ours,
                    given=given,
                    named=[*options.reuse, *filter(None, [start.models.node])],
                    callers={call.node for call in history.all_calls},
                ).go(request)

        return self._with_keys(work, lambda _: None, job)


def _origin_of(start: Start, plan: Plan) -> History:
    """Return the recording that a run departs from."""
    history, origin = start.history, start.history.origin
    if start.settings_from:
        return start.settings_from[0]
    if origin and not plan.origin and history.opened_in.links(origin.thread, 1):
        return History(history.opened_in, origin.thread)
    return history


def _warn_of_idle_run(start: Start, options: RunOptions, on_event: OnEvent) -> None:
    status = start.history.status(start.at)
    if options.input is not MISSING:
        if status.next and not start.at:
            on_event(Notice(f"The new turn drops what was next: {', '.join(status.next)}."))
    elif status.name == "done" and not start.as_node and not (start.at and start.at.ns):
        on_event(NOTHING_NEXT)
