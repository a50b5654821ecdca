"""The request that today's code makes of a recorded task's input. Nothing is sent."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.analysis.calls import ModelCall, calls_from
from inspector.analysis.calls.context import estimated_parts
from inspector.analysis.calls.listing import check_nodes, checkpoints_of, is_within
from inspector.analysis.calls.model import same_model
from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.protocol.calls import Begun, Decision, Ended, ModelListener, Outgoing, Ruling
from inspector.replay.calls.made import Made
from inspector.replay.calls.replies import RecordedReplies, answer_with
from inspector.replay.calls.steering import NO_REPLY, CutShort, another_model
from inspector.replay.events import Failure, Notice
from inspector.replay.forks.selection import made_call
from inspector.replay.job import Job
from inspector.replay.process.graphs import EventRelay
from inspector.replay.process.launcher import Launcher
from inspector.replay.process.sealing import Sealing
from inspector.replay.tasks.alone import run_alone
from inspector.replay.tasks.recorded import RecordedTask
from inspector.values import format_path

_FAR_OFF = 2.5
_FEW_TOKENS = 500
_TOO_FEW_REPLIES = (
    "This task makes more calls than it stored replies, so it is not known which call each answers."
)
_UNCHECKED = (
    "This task was not run past its call. If it makes another, the stored reply may belong to that."
)


class Rebuilt(NamedTuple):
    calls: list[ModelCall]
    """Those that were reached, and then the recorded ones that were not."""
    failure: Failure | None = None
    skipped: bool = False


class _Rebuilder(ModelListener):
    """Answers a call only where that may lead to another one."""

    def __init__(self, task: RecordedTask, *, may_act: bool) -> None:
        self._may_act = may_act
        self._recording = RecordedReplies.of_task(task)
        self._begun: dict[int, Begun] = {}
        self.reached: list[Made] = []
        self.is_checking = False
        """Whether all replies are given, and the task runs on only to show that it asks no more."""
        self.has_more_calls = False
        self.is_in_doubt = False
        """Whether the last reply is paired by order alone."""

    def begun(self, call: Begun) -> Decision:
        self._begun[call.number] = call
        return Decision(sends=False)

    def ready(self, call: Outgoing) -> Ruling:
        made = Made(self._begun[call.number], Ended(call.number, http=call.http))
        if made.begun.caller and made.begun.caller.position:
            return Ruling(stop="Another task calls a model first.")
        if self.is_checking:
            self.has_more_calls = not made.begun.purpose
            return Ruling(stop="The request is rebuilt.")
        recorded = self._recording.take(made)
        self.reached.append(made.taking(recorded))
        if recorded and not self._recording.left_for(made):
            # A task with more calls than stored replies may have stored those of its last calls.
            self.is_in_doubt = not _is_known_to_answer(recorded, made)
            self.is_checking = self.is_in_doubt and not self._may_act
        if recorded and (self.is_checking or self._recording.left_for(made)):
            return answer_with(recorded, made)
        return Ruling(stop="The request is rebuilt.")

    def stop_would_be_caught(self, reason: str) -> None:
        raise CutShort(reason)


def _is_known_to_answer(recorded: ModelCall, made: Made) -> bool:
    offered = {tool["name"] for tool in made.request.tools}
    called = recorded.message.tool_calls if recorded.message else ()
    return bool(recorded.request or recorded.purpose or any(c.name in offered for c in called))


def rebuild(
    launcher: Launcher,
    task: RecordedTask,
    job: Job,
    *,
    only_a_model: bool = False,
) -> Rebuilt:
    """Run a task up to its last known model call, and send nothing.

    With `only_a_model`, a node whose code refers to no chat model is not run.
    """
    options, on_event = job.options, job.on_event
    known = [c for c in calls_from(task.history, task.checkpoint) if c.task == task.task.id]

    def attempt(placeholders: frozenset[str]) -> Rebuilt:
        sealing = Sealing(job, launcher.folder, "sealed")
        listener, rebuilder = (
            EventRelay(on_event),
            _Rebuilder(task, may_act=bool(sealing.permit.allowed.names)),
        )
        listener.models = rebuilder
        with launcher.code(
            task.history, job, at=task.checkpoint, placeholders=placeholders, sealing=sealing
        ) as code:
            result = run_alone(code, task, options, listener, only_a_model=only_a_model)
        reached = rebuilder.reached
        calls = [_as_rebuilt(task, made) for made in reached]
        if rebuilder.has_more_calls:
            reached, calls = [], [calls[0]._replace(reply=None, warnings=[_TOO_FEW_REPLIES])]
        elif rebuilder.is_in_doubt and (result.failure or not rebuilder.is_checking):
            calls[-1] = calls[-1]._replace(warnings=[*calls[-1].warnings, _UNCHECKED])
        taken = [made.answered_by for made in reached]
        missed = [call for call in known if call not in taken and (call.message or not calls)]
        is_cut = result.failure and result.failure.type == NO_REPLY
        stopped = calls and (is_cut or rebuilder.is_checking)
        sealing.report(None if stopped else result.failure)
        return Rebuilt([*calls, *missed], None if stopped else result.failure, result.skipped)

    rebuilt = launcher.placeholders.attempt(attempt, lambda done: done.failure, on_event)
    if remark := _remark(rebuilt):
        on_event(Notice(f"{'/'.join(task.path)}, from step {task.step}: {remark}"))
    return rebuilt


def _remark(rebuilt: Rebuilt) -> str | None:
    reached = [call for call in rebuilt.calls if call.source == "rebuilt"]
    if rebuilt.failure and (effect := rebuilt.failure.effect):
        return f"it was stopped before {'its next' if reached else 'any'} call: it {effect.phrase}."
    if rebuilt.failure:
        return (
            f"it failed before {'its next' if reached else 'any'} call: {rebuilt.failure.summary}"
        )
    if not reached and not rebuilt.skipped:
        return "it ran to its end with no call of a model."
    return None


def _as_rebuilt(task: RecordedTask, made: Made) -> ModelCall:
    call, recorded = made.begun, made.answered_by
    failed = recorded.error if recorded else task.task.error if task.task.failed else None
    rebuilt = ModelCall(
        task.checkpoint,
        task.step,
        task.task.id,
        task.path,
        "rebuilt",
        made.request,
        reply=recorded.reply if recorded else None,
        error=failed,
        agent=call.agent,
        purpose=call.purpose,
    )
    if recorded:
        return rebuilt._replace(warnings=list(_signs_of_change(made, recorded)))
    if not task.task.finished:
        return rebuilt
    unanswered = "No reply to this call is recorded, so a later call of its task cannot be reached."
    return rebuilt._replace(warnings=[unanswered])


def _signs_of_change(made: Made, recorded: ModelCall) -> Iterator[str]:
    request = made.request
    asked, replied = request.model, recorded.model
    if asked and replied and request.names_its_model and not same_model(asked, replied):
        yield another_model(made.node, asked, replied)
    if recorded.request:
        if changes := made.request_changes:
            places = ", ".join(dict.fromkeys(format_path(change.path[:1]) for change in changes))
            yield f"The captured request differs in: {places}."
        return
    size, counted = sum(p.tokens for p in estimated_parts(request)), recorded.usage.read
    low, high = sorted((size, counted))
    if counted and high > low * _FAR_OFF + _FEW_TOKENS:
        yield f"This request has about {size:,} tokens, and the recorded reply counts {counted:,}."


def rebuild_all(
    launcher: Launcher,
    history: History,
    nodes: Sequence[str],
    at: Checkpoint | None,
    job: Job,
) -> Iterator[Rebuilt]:
    """Rebuild each task's requests. A node is run only if it is named or has a model."""
    check_nodes(history, nodes)
    without_model: set[tuple[str, ...]] = set()
    for checkpoint in history.walk(checkpoints_of(history, at), writes=True):
        known = calls_from(history, checkpoint)
        for each in history.tasks(checkpoint):
            task = RecordedTask(history, checkpoint, each)
            calls = [call for call in known if call.task == each.id]
            if each.name == START or not is_within(task.path, nodes):
                continue
            encloses = any(made_call(each, call) for call in history.calls(checkpoint))
            doubted = not calls and not task.is_named(nodes)
            if not each.due or (encloses and not calls) or (doubted and task.path in without_model):
                yield Rebuilt(calls)
                continue
            rebuilt = rebuild(launcher, task, job, only_a_model=doubted)
            if rebuilt.skipped:
                without_model.add(task.path)
            yield rebuilt
