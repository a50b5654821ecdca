"""`loop`: an unfinished run that repeats a tool call, or cycles with nothing to show for it."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from inspector.analysis.problems.model import Problem, listed, problem_at
from inspector.analysis.problems.stops import End
from inspector.analysis.problems.tool_calls import conversations
from inspector.history import Checkpoint, History
from inspector.history.channels import START
from inspector.history.status import waiting_tasks
from inspector.history.wiring import nodes_that_ran
from inspector.history.wording import located
from inspector.values import Obj, Unreadable, Value, opened, preview, same
from inspector.values.messages import Message, ToolCall, as_message

_ROUNDS = 3
_LONGEST_CYCLE = 20


def endless_loop(history: History, end: End) -> Iterator[Problem]:
    # A run that asks a person at each round is in that person's hands.
    if not any(task.due for task in end.tasks) or waiting_tasks(end.tasks):
        return
    turn = _this_turn(history, end.checkpoint)
    if found := _repeated_call(history, turn) or _cycle(history, turn):
        yield found


def _this_turn(history: History, end: Checkpoint) -> list[Checkpoint]:
    """The latest steps since any input or update, newest first."""
    line = [end]
    while len(line) <= _ROUNDS * _LONGEST_CYCLE and history.record(line[-1]).source == "loop":
        if not (parent := history.parent(line[-1])):
            break
        line.append(parent)
    return line


def _nodes(history: History, turn: Sequence[Checkpoint]) -> list[list[str]]:
    records = list(map(history.record, turn))
    return [nodes_that_ran(records[at], records[at + 1]) for at in range(len(turn) - 1)]


def _repeated_call(history: History, turn: list[Checkpoint]) -> Problem | None:
    for channel, messages in conversations(history, turn[0]):
        since_the_user = takewhile(lambda message: message.role != "human", reversed(messages))
        requests = [calls for message in since_the_user if (calls := message.tool_calls)]
        for call in requests[0] if requests else ():
            times = sum(any(_same_call(call, other) for other in calls) for calls in requests)
            if times < _ROUNDS:
                continue
            if nodes := _recurring_nodes(history, turn):
                args = opened(call.args)
                shown = preview(Obj(call.name, args if isinstance(args, dict) else {"": args}), 120)
                return problem_at(
                    history,
                    turn[0],
                    "loop",
                    "warning",
                    f"{shown} was called {times:,} times in one turn, going through"
                    f" {listed([located(turn[0], node) for node in nodes])}, and the run has not"
                    " finished.",
                    "Make the tool's result say what to try instead, or limit the calls."
                    " A higher recursion_limit would only repeat it.",
                    nodes=nodes,
                    channels=[channel],
                )
    return None


def _recurring_nodes(history: History, turn: list[Checkpoint]) -> list[str]:
    """Empty if the calls came in with the input, and no loop made them."""
    last, parent = history.record(turn[0]), history.parent(turn[0])
    before = history.record(parent) if parent else None
    if (last.step or 0) - ((before and before.step) or 0) > _ROUNDS:
        # Exit durability stores only the last of many steps.
        return [node for node in nodes_that_ran(last, before) if node != START]
    ran = [node for nodes in _nodes(history, turn) for node in nodes]
    return sorted({node for node in ran if ran.count(node) > 1})


def _same_call(one: ToolCall, other: ToolCall) -> bool:
    return one.name == other.name and same(one.args, other.args)


def _cycle(history: History, turn: list[Checkpoint]) -> Problem | None:
    ran = _nodes(history, turn)
    for period in range(1, len(ran) // _ROUNDS + 1):
        one_round = ran[:period]
        if not all(one_round) or ran[: period * _ROUNDS] != one_round * _ROUNDS:
            continue
        # The first round may have set things up, so its start is left out.
        laps = turn[: period * _ROUNDS : period]
        if (growing := _only_repeating(history, laps)) is None:
            continue
        nodes = [node for step in reversed(one_round) for node in step]
        route = " → ".join(located(turn[0], node) for node in dict.fromkeys(nodes))
        effect = f"only adding the same to {listed(growing)}" if growing else "changing nothing"
        return problem_at(
            history,
            turn[0],
            "loop",
            "warning",
            f"The run went round {route} at least {_ROUNDS} times, {effect}, and has not finished.",
            "Check the router's way out: nothing that it reads is changing."
            " A higher recursion_limit would only repeat it.",
            nodes=nodes,
            channels=growing,
        )
    return None


def _only_repeating(history: History, laps: Sequence[Checkpoint]) -> list[str] | None:
    """The lists that got the same items in both rounds; None if there was any other change."""
    if not all(history.record(lap).readable for lap in laps):
        return None
    last, middle, first = map(history.cells, laps)
    if not last.keys() == middle.keys() == first.keys():
        return None
    growing = []
    for channel in last:
        a, b, c = first[channel].value, middle[channel].value, last[channel].value
        if any(isinstance(value, Unreadable) for value in (a, b, c)):
            return None
        if _alike(a, b) and _alike(b, c):
            continue
        if not (isinstance(a, list) and isinstance(b, list) and isinstance(c, list)):
            return None
        added = b[len(a) :]
        if not (added and _alike(c, b + added) and _alike(b, a + added)):
            return None
        growing.append(channel)
    return growing


def _alike(one: Value, other: Value) -> bool:
    """The same, but for the ids, timings and usage that make every message unique."""
    if same(one, other):
        return True
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_same_item, one, other))
    return _same_item(one, other)


def _same_item(one: Value, other: Value) -> bool:
    if same(one, other):
        return True
    a, b = as_message(one), as_message(other)
    return a is not None and b is not None and _says_the_same(a, b)


def _says_the_same(a: Message, b: Message) -> bool:
    return (a.role, a.text, len(a.tool_calls)) == (b.role, b.text, len(b.tool_calls)) and all(
        map(_same_call, a.tool_calls, b.tool_calls)
    )
