"""A run that stopped in a cycle: a `loop` that gets nowhere, or at a `step-limit` on its way.

LangGraph records neither the recursion limit nor that a run is alive, so the number of steps and
the silence since have to tell.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from inspector.analysis.problems.conversations import this_turn
from inspector.analysis.problems.ends import End, runs_straight_on, unfinished
from inspector.analysis.problems.model import Finding, Problem, Severity, listed
from inspector.analysis.problems.repetition import ROUNDS, only_repeating, repeated_call
from inspector.analysis.problems.subject import MOMENT, Diagnosis, Subject
from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.history.status import failed_tasks, waiting_tasks
from inspector.history.tasks import UNEXPLAINED
from inspector.history.times import seconds_between
from inspector.history.wiring import nodes_that_ran
from inspector.history.wording import counted, located, names
from inspector.values import call_line, one_line
from inspector.values.tools import tool_uses

_LONGEST_CYCLE = 20
_DEFAULT_LIMITS = (9_999, 10_007)
_FEW_STEPS = 4
_MANY_STEPS = 20
# Steps that take this long wait for a model or a tool, and the next may take minutes.
_SLOW_STEP, _MINUTES = 0.5, 300.0
_LONGEST_STEP = 3600.0
_HOPELESS = "A higher recursion_limit would only repeat it."


class _Invocation(NamedTuple):
    """What one call of `invoke` did."""

    line: list[Checkpoint]
    """Its latest checkpoints, newest first. Under exit durability it has only one."""
    steps: int
    """As the recursion limit counts them."""
    ran: list[list[str]]
    cycle: list[str]

    @property
    def looks_limited(self) -> bool:
        """Whether its number of steps looks like a recursion limit. People choose round numbers."""
        return (self.steps >= 10 and self.steps % 5 == 0) or self.steps in _DEFAULT_LIMITS


def _run_to(history: History, end: End) -> _Invocation:
    line, record = [end.checkpoint], history.record(end.checkpoint)
    last, before = record, None
    for parent in history.walk(reversed(history.branch(end.checkpoint)[:-1])):
        if not runs_straight_on(record, before := history.record(parent)):
            break
        line.append(parent)
        record, before = before, None
    if record.source == "input":
        began = (record.step or 0) - 1
    else:
        began = -2 if before is None or before.step is None else before.step
    steps = (last.step or 0) - began - 2
    del line[ROUNDS * _LONGEST_CYCLE + 1 :]
    ran = [nodes_that_ran(*pair) for pair in pairwise(map(history.record, line))]
    if len(line) > 1:
        each = [node for nodes in reversed(ran) for node in dict.fromkeys(nodes)]
        cycle = [node for node in dict.fromkeys(each) if each.count(node) > 1]
    else:
        cycle = [node for node in history.ran(end.checkpoint) if node != START]
        cycle = cycle if steps >= 2 * len(cycle) else []
    return _Invocation(line, steps, ran, cycle)


def _has_stopped(subject: Subject, run: _Invocation, slower: float) -> bool:
    """Whether it has been silent for that many times as long as its slow steps took."""
    if len(run.line) == 1 or not subject.in_latest_turn(run.line[0]):
        return True
    times = [subject.history.record(checkpoint).time for checkpoint in run.line]
    took = sorted(seconds_between(earlier, later) or 0 for later, earlier in pairwise(times))
    # The very slowest is often the first, which loads a client.
    usual = took[-2:][0]
    least = MOMENT if usual < _SLOW_STEP else _MINUTES
    return subject.has_stopped(min(max(least, slower * usual), _LONGEST_STEP))


def _stopped_cycles(subject: Subject, stops: list[Checkpoint]) -> Iterator[Problem]:
    for stop in subject.stops(stops):
        found = list(_in_cycles(subject, stop))
        yield from found
        status = subject.history.status(stop)
        if not found and status.name == "pending" and status.next and stop != subject.history.head:
            said = f"A run stopped before {names(status.next)}, and a new input started it over"
            mend = "To run on from a breakpoint or a crash, call invoke(None), with no input."
            yield subject.report(stop, Finding("passed-over", "info", said, mend), status.next)


def _in_cycles(subject: Subject, stop: Checkpoint) -> Iterator[Problem]:
    for end in subject.ends(stop):
        # A run that asks a person at each round is in that person's hands.
        if not any(t.due and not t.finished for t in end.tasks) or waiting_tasks(end.tasks):
            continue
        failed = bool(failed_tasks(end.tasks))
        if (subject.history.record(end.checkpoint).step or 0) < ROUNDS:
            continue
        if not (run := _run_to(subject.history, end)).cycle:
            continue
        if loop := _same_call_again(subject, run) or _same_round_again(subject, run):
            if failed or _has_stopped(subject, run, 5 if run.looks_limited else 20):
                yield loop
        elif not failed and (severity := _limit_severity(subject, end, run)):
            yield _step_limit(subject, run, severity)


def _limit_severity(subject: Subject, end: End, run: _Invocation) -> Severity | None:
    if end.raised not in (None, UNEXPLAINED) or end.checkpoint.ns != subject.history.head.ns:
        return "warning" if "GraphRecursionError" in (end.raised or "") else None
    if run.steps < max(2 * len(run.cycle), _FEW_STEPS) and not run.looks_limited:
        return None
    if end.inner or any(task.rows for task in end.tasks):
        return None  # The limit is met between two steps, and this one has begun.
    if not any(task.name in run.cycle for task in end.tasks):
        return None  # It had left the cycle, as for a breakpoint.
    own = sum(checkpoint.owner == subject.history.thread for checkpoint in run.line)
    if subject.history.origin and own < _MANY_STEPS:
        return None  # A fork stands wherever it was made, or wherever the user stopped stepping.
    if run.looks_limited:
        return "warning" if _has_stopped(subject, run, 5) else None
    if not _has_stopped(subject, run, 100):
        return None
    return "warning" if run.steps >= _MANY_STEPS or subject.has_stopped(_LONGEST_STEP) else "info"


def _route(run: _Invocation, nodes: list[str]) -> str:
    return " → ".join(located(run.line[0], node) for node in dict.fromkeys(nodes))


def _step_limit(subject: Subject, run: _Invocation, severity: Severity) -> Problem:
    doubt = "" if severity == "warning" else " It may also be in a long step, or have been killed."
    for _, messages in subject.conversations(run.line[0]):
        uses = [use for use in tool_uses(this_turn(messages)) if use.result][-ROUNDS:]
        if len(uses) == ROUNDS and (last := uses[-1].result) and not any(u.worked for u in uses):
            doubt += f" {uses[-1].tool} kept failing: {one_line(last.text, 200)}"
    cycle = f"in the cycle {_route(run, run.cycle)}"
    said = f"The run stopped after {counted(run.steps, 'step')} {cycle}, as it does at the"
    mend = "Check that the cycle's way out can be reached. If it only needs more rounds, run on"
    mend += " with a higher recursion_limit in the config."
    detail, cause = f" recursion limit.{doubt}", f"The run stopped {cycle}."
    found = Finding("step-limit", severity, said, mend, detail, cause)
    return subject.report(run.line[0], found, run.cycle, fades=True)


def _same_call_again(subject: Subject, run: _Invocation) -> Problem | None:
    at = run.line[0]
    for conversation in subject.conversations(at):
        if (again := repeated_call(this_turn(conversation.messages))) and again.in_vain:
            nodes = sorted(run.cycle)
            route = listed([located(at, node) for node in nodes])
            said = f"{call_line(again.call, 120)} was called {again.times:,} times in one turn,"
            said += f" going through {route}, and the run has not finished"
            mend = f"Have the tool's result say what else to try, or limit the calls. {_HOPELESS}"
            cause = f"{again.call.name} was called again and again, with the same result."
            found = Finding("loop", "warning", said, mend, cause=cause)
            return subject.report(at, found, nodes, conversation.channel, fades=True)
    return None


def _same_round_again(subject: Subject, run: _Invocation) -> Problem | None:
    for period in range(1, len(run.ran) // ROUNDS + 1):
        one_round = run.ran[:period]
        if not all(one_round) or run.ran[: period * ROUNDS] != one_round * ROUNDS:
            continue
        # The first round may have set things up, so its start is left out.
        laps = run.line[: period * ROUNDS : period]
        if (growing := only_repeating(subject.history, laps)) is None:
            continue
        if any(repeated_call(this_turn(c.messages)) for c in subject.conversations(laps[0])):
            return None  # A poll that has moved on before.
        nodes = [node for step in reversed(one_round) for node in step]
        effect = f"only adding the same to {listed(growing)}" if growing else "changing nothing"
        said = f"The run went round {_route(run, nodes)} at least {ROUNDS} times, {effect}, and has"
        mend = f"Check the router's way out: nothing that it reads is changing. {_HOPELESS}"
        found = Finding("loop", "warning", f"{said} not finished", mend)
        return subject.report(run.line[0], found, nodes, *growing, fades=True)
    return None


DIAGNOSIS = Diagnosis(("loop", "step-limit"), "ends", unfinished, _stopped_cycles)
