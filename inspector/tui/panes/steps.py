"""What a row of the timeline says of its step."""

from typing import NamedTuple

from inspector.analysis.costs import call_tokens
from inspector.analysis.edited import edited_at
from inspector.analysis.story.subagents import calls_that_made, subagent
from inspector.analysis.story.summary import Summary, summarize, summarize_calls
from inspector.debugger.state import State
from inspector.debugger.timeline import NODE, Entry, step_tokens
from inspector.history import Checkpoint, History, Status, Step
from inspector.history.times import seconds_between
from inspector.history.wording import STATUS_MARKS, STATUS_ROLES, duration, status_detail
from inspector.tui.spans import Span, Spans

_MOST_LANES = 15
_MOST_CALLS = 50
_ROOM_FOR_TOKENS = 70
_NOTICEABLE_SECONDS = 0.1


class Detail(NamedTuple):
    """All that takes reading. It is made off the UI thread."""

    step: Step
    summary: Summary
    seconds: float | None
    tokens: int
    edited: list[str]
    has_subgraph: bool
    unfinished: Spans
    """At the end of a branch, the subagents of the step that made no checkpoint."""


def detail_of(history: History, checkpoint: Checkpoint) -> Detail:
    step, calls = history.step(checkpoint), calls_that_made(history, checkpoint)
    # A subgraph that shares the conversation hands back the messages that it paid for.
    inside = sum(call_tokens(history, call) for call in calls) if len(calls) <= _MOST_CALLS else 0
    return Detail(
        step,
        summarize(history, checkpoint, step),
        _seconds(history, checkpoint),
        max(step_tokens(history, checkpoint), inside),
        edited_at(history, checkpoint),
        bool(calls),
        _unfinished(history, checkpoint),
    )


def _unfinished(history: History, checkpoint: Checkpoint) -> Spans:
    calls = [] if history.children(checkpoint) else history.calls(checkpoint)
    # Of one plain subgraph, the run's status says as much.
    if not 0 < len(calls) <= _MOST_CALLS or not (calls[1:] or subagent(history, calls[0]).tool):
        return ()
    return summarize_calls(history, calls)


def _seconds(history: History, checkpoint: Checkpoint) -> float | None:
    """None where the time since the parent is not a step's: after a fork, a replay or a gap."""
    parent = history.parent(checkpoint)
    if parent is None or history.children(parent)[0] != checkpoint:
        return None
    record, before = history.record(checkpoint), history.record(parent)
    after_fork = history.origin and parent.id <= history.origin.checkpoint < checkpoint.id
    if after_fork or record.source != "loop" or not record.follows(before):
        return None
    return seconds_between(before.time, record.time)


def lanes(entry: Entry, mark: str, role: str) -> list[Span]:
    before, _, after = entry.lanes.partition(NODE)
    if len(before) > _MOST_LANES:
        before = before[: _MOST_LANES - 1] + "…"
    return [(before, "dim"), (mark, role), (after[:_MOST_LANES], "dim")]


def remarks(state: State, entry: Entry, detail: Detail) -> list[Span]:
    place = entry.history.thread, entry.checkpoint.id
    spans: list[Span] = [
        (f"⚑ {bookmark.note}  ", "warn")
        for bookmark in state.saved.bookmarks
        if bookmark.place == place
    ]
    if state.base and state.base.place == place:
        spans.append(("◆ marked  ", "keyword"))
    if (problem := detail.step.problem) and not any(problem in t for t, _ in detail.summary.spans):
        spans.append((f"{problem}  ", "bad"))
    if detail.edited:
        spans.append((f"edited {', '.join(detail.edited)}  ", "keyword"))
    return spans


def what_it_did(entry: Entry, detail: Detail) -> Spans:
    step = detail.step
    if step.source == "input" and not step.problem and entry.history.children(entry.checkpoint):
        return ()  # The next row shows it.
    if detail.summary.spans or not step.ran:
        return detail.summary.spans
    return [(" ".join(step.changed) or "no change", "dim")]


def costs(state: State, entry: Entry, detail: Detail, width: int) -> list[Span]:
    """In a narrow pane what happened comes first, and only a time worth noticing stays."""
    # Where a live run waited for the user, that would pass for its next step's time.
    seconds = None if entry.checkpoint.parent in state.waited else detail.seconds
    if width < _ROOM_FOR_TOKENS:
        return [(duration(seconds), "dim")] if seconds and seconds >= _NOTICEABLE_SECONDS else []
    tokens = f"{detail.tokens:,} tok " if detail.tokens else ""
    return [(f"{tokens}{'' if seconds is None else duration(seconds):>7}", "dim")]


def ending_spans(entry: Entry, ending: Status, detail: Detail | None) -> list[Span]:
    role = STATUS_ROLES[ending.name]
    why = status_detail(ending) or "not known to have finished"
    spans = [("  ", ""), *lanes(entry, STATUS_MARKS[ending.name], role), (" ", "")]
    if not (detail and detail.unfinished):
        return [*spans, (why, role)]
    # An error that a subagent raised is told once, beside its name.
    is_told = ending.error and any(ending.error[:40] in text for text, _ in detail.unfinished)
    if is_told:
        return [*spans, (f"{ending.node}: ", role), *detail.unfinished]
    return [*spans, (f"{why}  ", role), *detail.unfinished]
