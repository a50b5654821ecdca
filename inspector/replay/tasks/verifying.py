"""Running a recorded task again, and comparing what it writes with what it wrote."""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from inspector.analysis.calls import ModelCall, ModelChanges
from inspector.analysis.diff.checkpoints import changed_in_place
from inspector.analysis.diff.values import Change, change_document, diff_values
from inspector.errors import Refusal
from inspector.history.channels import (
    CONTROL_WRITES,
    ERROR,
    HANDLED,
    INTERRUPT,
    SENDS,
    edge_target,
    is_internal,
)
from inspector.protocol.questions import Answered, Prompt
from inspector.protocol.requests import (
    Questioned,
    TaskResult,
    Written,
)
from inspector.protocol.rows import Json
from inspector.protocol.seal import Effect
from inspector.protocol.tracing import LineListener
from inspector.replay.calls.keeping import changes_for
from inspector.replay.calls.made import Made
from inspector.replay.calls.replies import RecordedReplies
from inspector.replay.calls.steering import Steering, no_longer_made
from inspector.replay.events import Failure, OnEvent
from inspector.replay.job import Assignment, Attempt, Job, Reach, RunOptions, Start
from inspector.replay.process.graphs import CodeInChild, EventRelay
from inspector.replay.process.project import Project
from inspector.replay.results import seal_document
from inspector.replay.tasks.alone import run_alone
from inspector.replay.tasks.answers import askers_in, other_question
from inspector.replay.tasks.recorded import RecordedTask
from inspector.replay.tasks.retyped import hidden_change_sentence, hidden_changes
from inspector.storage import WriteRow
from inspector.values import Cell, Path, Value, format_path, opened, to_json
from inspector.values.generated import every_id, ids_in, known_ids, no_ids, without_generated
from inspector.values.sameness import essence

GOTO = "__goto__"
SENT = "__sends__"
ANY_PART = "*"


class Verdict(NamedTuple):
    """What a task did on today's code, beside what it did in the recording.

    Writes are JSON by channel, without generated ids, timings, usage and what is ignored.

    Routing is among them: `__goto__` has the nodes that are next, and `__sends__` the Sends. A task
    that did not finish has `__interrupt__` or `__error__` instead.
    """

    task: RecordedTask
    result: str
    """`same`, `different`, `failed`, `stopped` by the seal, or `recorded`.

    That last means the same, but only since a tool that would act took its recorded result.
    """
    changes: list[Change]
    recorded: dict[str, Any]
    writes: dict[str, Any]
    failure: Failure | None
    options: RunOptions
    project: Project | None = None
    graph: str = ""
    ignored: Sequence[Path] = ()
    start: Start | None = None
    """With the edits and the changes to the model that it ran with."""
    written: Mapping[str, Value] = {}
    """Today's writes by channel, with nothing left out."""
    rows: Sequence[WriteRow] = ()
    made: Sequence[Made] = ()
    unanswered: Sequence[Made] = ()
    """The calls at which it was stopped, for want of a recorded reply."""
    unasked: Sequence[ModelCall] = ()
    """The recorded calls that it no longer makes: under recorded replies, or if it made none."""
    seconds: float = 0
    in_place: Sequence[Path] = ()
    """Where it is not the same: what no stored write explains, around its step."""
    by_hand: Sequence[str] = ()
    """What the user set or executed while stepping through it."""
    answered: Sequence[Answered] = ()
    """The tool calls that would have acted, and took their recorded results."""
    of_answers: str | None = None
    """Why its recorded answers may not be for the questions that it asks today."""
    has_the_same_json: bool = False
    """Whether any changes are only of a type or of a secret."""

    @property
    def effect(self) -> Effect | None:
        """The act that it was stopped before, or for which a recorded result stands."""
        if self.failure:
            return self.failure.effect
        return self.answered[0].effect if self.answered else None

    @property
    def calls(self) -> list[ModelCall]:
        """The model calls that it made today, in its subgraphs too."""
        return [made.as_call(self.task) for made in self.made]

    @property
    def reply_texts(self) -> list[str]:
        return [made.reply.text for made in self.made if made.reply]

    @property
    def tokens(self) -> tuple[int, int]:
        """The tokens that models read and wrote for it today."""
        used = [made.reply.usage for made in self.made if made.reply and not made.answered_by]
        return sum(each.read for each in used), sum(each.written for each in used)

    @property
    def request_changes(self) -> list[Change]:
        """The changes from the captured requests whose replies it took to today's requests."""
        return [change for made in self.made for change in made.request_changes]

    @property
    def request_text(self) -> str | None:
        """All the text that it sent, or would have sent, to chat models. None if it asks none."""
        chats = [made for made in (*self.made, *self.unanswered) if made.is_chat]
        return "\n".join(made.request.text for made in chats) if chats else None

    @property
    def reason(self) -> str | None:
        if self.by_hand:
            return f"This is not the code's own result: you ran {'; '.join(self.by_hand)[:200]}."
        if self.of_answers:
            return self.of_answers
        if self.has_the_same_json and self.changes:
            return " ".join(map(hidden_change_sentence, self.changes[:5]))
        if self.unasked and not self.options.recorded_replies:
            return (
                "No model was asked, though one was in the recording, so this is no trial. If your"
                " app caches replies, turn that off. If the task needs no model now, check it with"
                " recorded replies."
            )
        if self.unasked:
            more = f" So it is with {len(self.unasked) - 1} more." if self.unasked[1:] else ""
            return no_longer_made(self.unasked[0]) + more
        if not self.in_place:
            return None
        return (
            f"{', '.join(map(format_path, self.in_place[:5]))} changed in place in the recording:"
            " a node changed the object that it was given, so the stored input may not be exact."
        )


def verdict_document(verdict: Verdict) -> dict[str, Any]:
    task = verdict.task
    return {
        "checkpoint": task.checkpoint.id,
        "step": task.step,
        "node": task.task.name,
        "result": verdict.result,
        "changes": [change_document(change) for change in verdict.changes],
        "ns": task.checkpoint.ns,
        "error": verdict.failure.summary if verdict.failure else None,
        "thread": task.history.thread,
        "reason": verdict.reason,
        "request_changes": [change_document(change) for change in verdict.request_changes],
        "tokens": dict(zip(("input", "output"), verdict.tokens, strict=True)),
        "seconds": round(verdict.seconds, 3),
        **seal_document(verdict.effect, verdict.answered),
    }


class _Prompter(EventRelay):
    def __init__(self, on_event: OnEvent, read_line: Callable[[str], str | None]) -> None:
        super().__init__(on_event)
        self._read_line = read_line

    def prompt(self, prompt: Prompt) -> str | None:
        return self._read_line(prompt.text)


@dataclass(frozen=True)
class OneTask(Reach[Verdict]):
    """Run one recorded task again, alone and in memory, and compare what it writes."""

    task: RecordedTask
    ignored: Sequence[Path] = ()
    """A difference at these paths does not count."""
    prompt: Callable[[str], str | None] | None = None
    """Stop in Python's debugger at the node's first line, and read its commands with this.

    The debugger prints as `Output`. None from it, like `q`, raises `Stopped`.
    """
    lines: LineListener | None = None
    """Stop our own tracer at that line, and let this command it."""

    def attempt(
        self, edits: Sequence[Assignment] = (), models: ModelChanges | None = None
    ) -> Attempt[Verdict]:
        """Return the attempt that runs this task from its own checkpoint, with these changes."""
        history, at, _ = self.task
        return Attempt(Start(history, at, edits, models=models or ModelChanges()), self, keep=False)


def verify(code: CodeInChild, start: Start, reach: OneTask, job: Job) -> Verdict:
    """Have the child run the task, and compare its writes with the recorded ones."""
    task, prompt, options, on_event = reach.task, reach.prompt, job.options, job.on_event
    made: list[Made] = []
    recording, changes = RecordedReplies.of_task(task), changes_for(start, on_event)
    steering = Steering(
        on_event, made.append, changes, recording, options.recorded_replies, uncached=True
    )
    listener = _Prompter(on_event, prompt) if prompt else EventRelay(on_event)
    listener.models, listener.lines = steering, reach.lines or listener.lines
    pdb, traced = prompt is not None, reach.lines is not None
    sent = run_alone(code, task, options, listener, start, pdb=pdb, traced=traced)
    steering.finish(whole=bool(start.models) and not sent.failure)
    assert code.name
    verdict = _compared(task, sent, options, reach.ignored)._replace(
        project=code.project, graph=code.name, start=start, made=made
    )
    if sent.questioned and (INTERRUPT,) not in reach.ignored and not verdict.effect:
        verdict = _with_questions_checked(verdict, sent.questioned, is_edited=bool(start.edits))
    if answered := code.sealing.answers:  # Their tools' own model calls were not made either.
        result = "recorded" if verdict.result == "same" else verdict.result
        verdict = verdict._replace(result=result, answered=answered)
    elif verdict.result in ("same", "different") and (
        options.recorded_replies or not any(each.is_chat for each in made)
    ):
        # A check that is gone, or a cache, may leave the writes as they were.
        unasked = recording.unasked(stored_too=not options.recorded_replies)
        return verdict._replace(result="different", unasked=unasked) if unasked else verdict
    return verdict._replace(unanswered=steering.unanswered)


def _with_questions_checked(
    verdict: Verdict, questioned: Sequence[Questioned], *, is_edited: bool
) -> Verdict:
    """Take back what a task made of an answer that was given for another question."""
    askers = list(askers_in(verdict.task))
    for today in questioned:
        other = other_question(askers[today.asker], today)
        if other and (other.is_moved or not is_edited):  # An edit may change a question's words.
            then, now = ({INTERRUPT: [to_json(each)]} for each in (other.then, other.now))
            changes = [c._replace(by=(verdict.task.task.name,)) for c in diff_values(then, now)]
            return verdict._replace(
                result="different",
                changes=changes,
                writes=now,
                written=now,
                rows=(),
                failure=None,
                has_the_same_json=False,
                of_answers="It asks other questions than it did, or in another order, so the"
                f" recorded answers do not hold. To use them all the same, ignore {INTERRUPT}.",
            )
    has_earlier = any(len(today.questions) > 1 and today.answers for today in questioned)
    if has_earlier and verdict.result == "different":
        doubt = "Only its last question is stored, so the earlier ones were answered in order."
        return verdict._replace(rows=(), of_answers=doubt)
    return verdict


def refused(task: RecordedTask, refusal: Refusal, options: RunOptions) -> Verdict:
    return Verdict(task, "failed", [], {}, {}, Failure("Refused", str(refusal)), options)


def _compared(
    task: RecordedTask, sent: TaskResult, options: RunOptions, ignored: Sequence[Path]
) -> Verdict:
    known = known_ids(set(ids_in(task.input())))
    written = by_channel(sent.writes, failed=bool(sent.failure))
    sides = by_channel(sent.recorded, failed=task.task.failed), written
    then, now = (without_generated(side, known) for side in sides)
    recorded, writes = (_without(to_json(side), ignored) for side in (then, now))
    failure = sent.failure or _unanswered(task, recorded, writes)
    found = diff_values(essence(recorded, every_id), essence(writes, every_id))
    if is_hidden := not (found or failure):
        types = task.history.db.holder(task.history.thread).address.keeps_types
        hidden = hidden_changes(essence(then, every_id), essence(now, every_id), types=types)
        found = [each for each in hidden if not any(_covers(p, each.path) for p in ignored)]
    changes = [] if failure else [change._replace(by=(task.task.name,)) for change in found]
    result = "failed" if failure else "different" if changes else "same"
    if failure and failure.effect:
        result = "stopped"
    return Verdict(task, result, changes, recorded, writes, failure, options)._replace(
        ignored=ignored,
        has_the_same_json=is_hidden,
        written=written,
        rows=sent.rows,
        seconds=sent.seconds,
        by_hand=sent.by_hand,
        in_place=() if result in ("same", "stopped") else _changed_in_place(task),
    )


def _changed_in_place(task: RecordedTask) -> list[Path]:
    """Return the paths that a node changed in place, around a task's step.

    A change to a task's input shows where it starts, or else one step later.
    """
    history, start = task.history, task.checkpoint
    around = [start, *history.children(start)[:1]]
    return list(dict.fromkeys(path for at in around for path in changed_in_place(history, at)))


def by_channel(rows: Sequence[Written], *, failed: bool) -> dict[str, Any]:
    """Return a task's writes by channel, with its route.

    A task may write and then fail, as when its router raises.
    """
    finished = not failed and any(row.channel not in CONTROL_WRITES for row in rows)
    channels: dict[str, list[Any]] = defaultdict(list)
    routes: dict[str, list[Any]] = defaultdict(list)
    for row in rows:
        channel = row.channel
        if target := edge_target(channel):
            routes[GOTO] = sorted({*routes[GOTO], target})
        elif channel == SENDS:
            routes[SENT].append(dict(Cell(*row.blob).value))
        elif channel == INTERRUPT and not finished:
            held = Cell(*row.blob).value  # LangGraph.js 1.0 stores one question, and no list.
            questions = [held] if isinstance(held, dict) else held
            routes[INTERRUPT] = [opened(asked).get("value") for asked in questions]
        elif not is_internal(channel) or (channel == ERROR and not finished):
            channels[channel].append(Cell(*row.blob).value)
    if ERROR in channels and not any(row.channel == HANDLED for row in rows):
        routes.pop(INTERRUPT, None)
    written = {name: each[0] if len(each) == 1 else each for name, each in channels.items()}
    return {**written, **routes}


def _unanswered(task: RecordedTask, recorded: Json, writes: Json) -> Failure | None:
    """Return a failure if the task stopped at a question that it had got past in the recording."""
    asked = [to_json(essence(each.value, no_ids)) for each in task.task.interrupts]
    if INTERRUPT in recorded or not asked or essence(writes.get(INTERRUPT), no_ids) != asked:
        return None
    return Failure(
        "AnswerNotRecorded",
        "LangGraph does not store the last answer of a node that asks twice and is answered by id.",
    )


def _covers(ignored: Path, path: Path) -> bool:
    """Whether an ignored path covers this one.

    An index from the end is taken for any, since a path counts from the start.
    """
    return len(ignored) <= len(path) and all(
        str(own) in (str(part), ANY_PART) or (isinstance(own, int) and own < 0)
        for own, part in zip(ignored, path, strict=False)
    )


def _without(writes: Json, ignored: Sequence[Path]) -> Json:
    writes = copy.deepcopy(writes) if ignored else writes
    for path in ignored:
        _remove(writes, path)
    return writes


def _remove(value: Any, path: Path) -> None:
    part, rest = path[0], path[1:]
    keys: list[Any] = []
    if isinstance(value, dict):
        keys = [key for key in value if str(part) in (key, ANY_PART)]
    elif isinstance(value, list):
        keys = [i for i in range(len(value)) if part in (i, i - len(value), ANY_PART)]
    for key in reversed(keys):
        if rest:
            _remove(value[key], rest)
        else:
            del value[key]
