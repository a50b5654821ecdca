"""The steps of a thread: who ran, what they did, what it took, and how each branch ends."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from inspector.analysis.diff.edits import edited_at
from inspector.analysis.shape import is_hook
from inspector.analysis.story.outline import outline
from inspector.analysis.story.subagents import calls_that_made, subagent
from inspector.analysis.story.summary import (
    Summary,
    changed_nothing,
    describe,
    summarize,
    summarize_calls,
    walk_to_summarize,
)
from inspector.debugger import stepping
from inspector.debugger.position import Position
from inspector.debugger.timeline import step_tokens
from inspector.history import Call, Checkpoint, History, Status, Step, ending_at
from inspector.history.times import seconds_between
from inspector.history.turns import Turn
from inspector.history.wording import (
    ENDING_MARKS,
    ENDING_ROLES,
    STATUS_MARKS,
    STATUS_ROLES,
    duration,
    ending_text,
    status_detail,
    step_number,
    what_happened,
)
from inspector.values import MISSING, one_line, preview
from inspector.views.rows import GIST, Row, Span, Spans, note, spaced

_MOST_CALLS = 50
_LONGEST_ERROR = 4000
_LONGEST_QUESTION = 48


class ToldStep(NamedTuple):
    """One checkpoint in the outline of a whole thread."""

    checkpoint: Checkpoint
    step: Step
    depth: int
    """How many subgraphs it is inside."""
    heading: Spans
    """Names the subgraph run or subagent that begins here."""
    branches_off: Checkpoint | None
    """Its parent, where that is not the step listed before it."""
    ending: Spans
    """Why the run stopped here, if it is the last of a turn or a branch that did not simply end."""


def a_step_behind(walk: Iterable[Checkpoint]) -> Iterator[Checkpoint]:
    """Yield each step of a walk once the next is read too, since that shows if a turn ended."""
    return (at for at, _ in pairwise(chain(walk, [None])) if at)


def told_steps(history: History) -> Iterator[ToldStep]:
    """Yield every checkpoint once, with each subgraph's run under the step that began it."""
    entries = outline(history)
    latest: dict[str, str] = {}
    line = walk_to_summarize(history, (entry.checkpoint for entry in entries))
    for entry, at in zip(entries, a_step_behind(line), strict=True):
        parent = None if latest.get(at.ns) == at.parent else history.parent(at)
        latest[at.ns] = at.id
        agent = entry.begins and subagent(history, entry.begins)
        heading = [("▸ ", "accent"), *describe(agent)] if agent else []
        yield ToldStep(at, history.step(at), entry.depth, heading, parent, _standing(history, at))


def thread_rows(history: History, *, unfolded: bool = False) -> Iterator[Row]:
    """Yield a whole thread, oldest first, without steps that changed nothing unless `unfolded`.

    Every row has a position. That of a step, and not a heading or an ending, has its `ToldStep`.
    """
    for told in told_steps(history):
        at, depth, position = told.checkpoint, told.depth, Position(history, told.checkpoint)
        if told.heading:
            yield Row(told.heading, depth=max(depth - 1, 0), position=position)
        if unfolded or told.branches_off or not changed_nothing(history, at, told.step):
            spans = [*branch_spans(told), *step_spans(summarize(history, at, told.step))]
            yield Row(spans, depth=depth, key=at.id, position=position, item=told)
        if told.ending:
            yield Row(told.ending, depth=depth, position=position)


def branch_spans(told: ToldStep) -> Spans:
    return [(f"(branches off {told.branches_off.short}) ", "keyword")] if told.branches_off else ()


def step_spans(summary: Summary) -> list[Span]:
    """Return `model → look_up(order=4812)`, or `price: order.total 120 → 96`."""
    if not summary.spans:
        return [(summary.who, "node")]
    gap = " " if summary.spans[0][0].startswith(("→", "←")) else ": "
    return [(summary.who, "node"), (gap, "dim"), *summary.spans]


def stop_at(history: History, at: Checkpoint) -> Status | None:
    """Return why the run stopped at a checkpoint, unless it went on or simply ended there."""
    if history.children(at) and not ending_at(history, at):
        return None
    return None if (status := history.status(at)).label == "done" else status


def stop_row(position: Position) -> Row | None:
    """Return the error or the question at which the run stopped here, if it did."""
    if not (status := stop_at(*position)) or status.name in ("pending", "done"):
        return None
    role, detail = STATUS_ROLES[status.name], status_detail(status, _LONGEST_ERROR)
    lead = [(f"{STATUS_MARKS[status.name]} ", role)]
    return note(detail, role, lead=lead, most_lines=5, key=("stop",), value=status.error or detail)


def _standing(history: History, at: Checkpoint) -> Spans:
    if not (status := stop_at(history, at)):
        return ()
    role = STATUS_ROLES[status.name]
    mark = [(f"{STATUS_MARKS[status.name]} {status.label}", role)]
    return spaced(mark, [(status_detail(status), role)])


def is_idle_middleware(history: History, told: ToldStep) -> bool:
    """Return whether only middleware ran in a step, and left nothing to tell."""
    is_hooks = bool(told.step.ran) and all(map(is_hook, told.step.ran))
    if not is_hooks or told.heading or told.branches_off or told.ending:
        return False
    return changed_nothing(history, told.checkpoint, told.step)


class StepDetail(NamedTuple):
    """All that a timeline says of one step. Finding it out reads the step's values."""

    step: Step
    summary: Summary
    seconds: float | None
    tokens: int
    edited: list[str]
    has_subgraph: bool
    unfinished: Spans
    """At the end of a branch, the subagents of the step that made no checkpoint."""
    stop: Status | None
    """Why an earlier turn stopped here, if it did not simply end."""
    is_end: bool
    """Whether it is the last of its branch, so that more may yet become known of it."""


def read_step(history: History, checkpoint: Checkpoint) -> StepDetail:
    step, calls = history.step(checkpoint), calls_that_made(history, checkpoint)
    # A subgraph that shares the conversation hands back the messages that it paid for.
    inside = _tokens_of(history, calls) if 0 < len(calls) <= _MOST_CALLS else 0
    return StepDetail(
        step,
        summarize(history, checkpoint, step),
        _seconds(history, checkpoint),
        max(step_tokens(history, checkpoint), inside),
        edited_at(history, checkpoint),
        bool(calls),
        _unfinished(history, checkpoint),
        stop_at(history, checkpoint) if history.children(checkpoint) else None,
        not history.children(checkpoint),
    )


def _tokens_of(history: History, calls: Sequence[Call]) -> int:
    from inspector.analysis.costs import call_tokens  # Most threads' first paint can do without.

    return sum(call_tokens(history, call) for call in calls)


def _unfinished(history: History, checkpoint: Checkpoint) -> Spans:
    calls = [] if history.children(checkpoint) else history.calls(checkpoint)
    # Of one plain subgraph, the run's status says as much.
    if not 0 < len(calls) <= _MOST_CALLS or not (calls[1:] or subagent(history, calls[0]).tool):
        return ()
    return summarize_calls(history, calls)


def _seconds(history: History, checkpoint: Checkpoint) -> float | None:
    """Return the step's time, or None where that is unknown: after a fork, a replay or a gap."""
    parent = history.parent(checkpoint)
    if parent is None or history.children(parent)[0] != checkpoint:
        return None
    record, before = history.record(checkpoint), history.record(parent)
    after_fork = history.origin and parent.id <= history.origin.checkpoint < checkpoint.id
    if after_fork or record.source != "loop" or not record.follows(before):
        return None
    return seconds_between(before.time, record.time)


def remark_spans(detail: StepDetail) -> list[Span]:
    """Return what is unusual about a step: that it is damaged, or was edited."""
    spans: list[Span] = []
    if (problem := detail.step.problem) and not any(problem in t for t, _ in detail.summary.spans):
        spans.append((f"{problem}  ", "bad"))
    if detail.edited:
        spans.append((f"edited {', '.join(detail.edited)}  ", "keyword"))
    return spans


def deed_spans(position: Position, detail: StepDetail) -> Spans:
    """Return what a step did, for a timeline that names who ran in a column of its own."""
    step = detail.step
    if (
        step.source == "input"
        and not step.problem
        and position.history.children(position.checkpoint)
    ):
        return ()  # The next row shows it.
    if detail.summary.spans or not step.ran:
        return detail.summary.spans
    return [(" ".join(step.changed) or "no change", "dim")]


def cost_spans(detail: StepDetail) -> Spans:
    """Return `3,310 tok   1.2 s`. The time has a fixed width, so that rows line up."""
    tokens = f"{detail.tokens:,} tok " if detail.tokens else ""
    return [(f"{tokens}{'' if detail.seconds is None else duration(detail.seconds):>7}", "dim")]


def ending_spans(ending: Status, detail: StepDetail | None = None) -> Spans:
    """Return why a branch stops: its error, its question, or what is next."""
    role, why = STATUS_ROLES[ending.name], status_detail(ending) or "not known to have finished"
    why = f"done, {why}" if ending.name == "done" else why
    if not (detail and detail.unfinished):
        return [(why, role)]
    # An error that a subagent raised is told once, beside its name.
    is_told = ending.error and any(ending.error[:40] in text for text, _ in detail.unfinished)
    return [
        (f"{ending.node}: " * bool(ending.node) if is_told else f"{why}  ", role),
        *detail.unfinished,
    ]


def turn_spans(turn: Turn) -> Spans:
    """Return a whole turn on one line: what the user said, and the reply or why there was none."""
    ending = turn.ending
    if turn.said or turn.input is not MISSING:
        said = one_line(turn.said or preview(turn.input, GIST), _LONGEST_QUESTION)
    else:
        said = ""
    if ending.name != "answered":
        end = ending_text(ending), ENDING_ROLES[ending.name]
    elif turn.reply:
        end = f"→ {one_line(turn.reply.text, GIST)}", "dim"
    else:
        end = f"{ENDING_MARKS[ending.name]} done", "dim"
    return spaced([(said, "")], [end])


def way_spans(origin: Position, place: Checkpoint) -> Spans:
    """Describe one of the branches or subgraphs that a step from `origin` can lead to."""
    history = origin.history
    call = history.call_of(place)
    is_inner = len(place.ns) > len(origin.checkpoint.ns)
    if call and is_inner and call is not history.call_of(origin.checkpoint):
        when = "runs next" if call.caller == origin.checkpoint.id else "just ran"
        # Calls that ran at once are told apart by name and task; those of two steps by when.
        parent = history.parent(origin.checkpoint)
        both = history.calls(origin.checkpoint) and parent and history.calls(parent)
        return [(f"{when}  " if both else "", "dim"), *describe(subagent(history, call))]
    step = history.step(place)
    facts = f"  step {step_number(step.number)}  {place.short}  {' '.join(step.changed)}"
    to_head = [("  → head", "accent")] * stepping.leads_to_head(history, place)
    return [(what_happened(step), "node"), (facts, "dim"), *to_head]
