"""A thread's turns. A turn is one input to the root graph, and all that ran until the next input.

Answering a question or running on after a failure continues a turn, and an update belongs to the
turn that it follows.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Literal, NamedTuple

from inspector.history.channels import END, INTERRUPT, START
from inspector.history.history import History
from inspector.history.status import Status
from inspector.history.task_ids import question_number
from inspector.history.tasks import NULL_TASK, Interrupt, Task
from inspector.history.tree import Checkpoint, task_namespace
from inspector.values import MISSING, Value, same
from inspector.values.conversation import added_messages, conversations_in, user_words
from inspector.values.messages import Message

EndingName = Literal["answered", "asked", "failed", "cancelled", "cut short"]

_BY_STATUS: dict[str, EndingName] = {
    "done": "answered",
    "interrupted": "asked",
    "error": "failed",
    "pending": "cut short",
}


class TurnEnding(NamedTuple):
    name: EndingName
    """`cut short` is a run with work left and no reason on record. The newest may still be on."""
    status: Status
    """The question, the error, or the nodes that were next."""


class TurnQuestion(NamedTuple):
    """An interrupt, at the depth where it was asked."""

    checkpoint: Checkpoint
    node: str
    asked: Interrupt
    """The last that its task asked. Earlier questions of the same task are not stored."""
    answers: Sequence[Value]
    """All that its task was given, in order."""
    is_open: bool
    number: int | None
    """How many questions its task asked before it, if its id tells. An old id says 0."""

    @property
    def answer(self) -> Value:
        """The answer to this very question, or MISSING."""
        place = self.number or len(self.answers) - 1
        return MISSING if self.is_open or not self.answers[place:] else self.answers[place]


class Turn:
    """One turn on one branch. All but its number and checkpoints is read when it is asked for."""

    def __init__(self, history: History, number: int, checkpoints: list[Checkpoint]) -> None:
        self._history = history
        self.number = number
        """From 1."""
        self.checkpoints = checkpoints
        """Those of the root graph, oldest first."""
        self.first, self.last = checkpoints[0], checkpoints[-1]

    @cached_property
    def input(self) -> Value:
        """What the graph was called with. MISSING if that is not stored, as in exit durability."""
        for checkpoint in self.checkpoints:
            record = self._history.record(checkpoint)
            if START in record.held:
                return record.cell(START).value
            if record.source == "loop":
                break
        return MISSING

    @cached_property
    def said(self) -> str:
        """The user's words that began it. They are not yet printable, and may be empty."""
        if self.input is not MISSING:
            return user_words(self.input, newest=True)
        return next((m.text.strip() for m in self.messages if m.role == "human"), "")

    @cached_property
    def ending(self) -> TurnEnding:
        return ending_of(self._history.status(self.last))

    @cached_property
    def messages(self) -> list[Message]:
        """What it added to the state's main conversation, as far as that still holds it."""
        history, before = self._history, self._history.parent(self.first)
        for path, items in conversations_in(history.values(self.last)).items():
            held = history.value_at(before, path) if before else None
            return added_messages(held if isinstance(held, list) else [], items)
        return []

    @cached_property
    def reply(self) -> Message | None:
        """The last message of a model in this turn that says something."""
        spoken = (m for m in reversed(self.messages) if m.role == "ai" and m.text.strip())
        return next(spoken, None)

    @cached_property
    def output(self) -> Value:
        """What an entrypoint returned, or else the channels that the turn changed, by name."""
        history, before = self._history, self._history.parent(self.first)
        cells = history.cells(self.last)
        if END in cells:
            return cells[END].value if self.ending.name == "answered" else None
        held = history.cells(before) if before else {}
        return {
            name: cell.value
            for name, cell in cells.items()
            if name not in held or not cell.same(held[name])
        }

    @cached_property
    def questions(self) -> list[TurnQuestion]:
        """Every interrupt of the turn, oldest first, with its answers."""
        history = self._history
        line = history.walk(self.checkpoints, writes=True)
        return [question for at in line for question in questions_at(history, at)]


def turns(history: History, tip: Checkpoint | None = None) -> list[Turn]:
    """Return the turns of the branch that leads to `tip`, by default the head, oldest first."""
    line = history.branch(tip and history.stack(tip)[0])
    history.turn_number(line[-1])  # Numbers the whole line at once.
    return [Turn(history, n, list(own)) for n, own in groupby(line, history.turn_number)]


def turn_at(history: History, checkpoint: Checkpoint) -> Turn:
    """Return the whole turn that a checkpoint is in, along its newest branch where it parts."""
    line, number = [history.stack(checkpoint)[0]], history.turn_number(checkpoint)
    while (parent := history.parent(line[-1])) and history.turn_number(parent) == number:
        line.append(parent)
    line.reverse()
    while later := [c for c in history.children(line[-1]) if history.turn_number(c) == number]:
        line.append(later[-1])
    return Turn(history, number, line)


def ending_at(history: History, checkpoint: Checkpoint) -> TurnEnding | None:
    """Return how a turn ended if this is its last checkpoint, and otherwise None."""
    if checkpoint.ns != history.head.ns or history.goes_on(checkpoint):
        return None
    return ending_of(history.status(checkpoint))


def ending_of(status: Status) -> TurnEnding:
    return TurnEnding("cancelled" if status.cancelled else _BY_STATUS[status.name], status)


def questions_at(history: History, checkpoint: Checkpoint) -> Iterator[TurnQuestion]:
    """Yield the interrupts of the tasks that started from a checkpoint, in subgraphs too."""
    return _questions_at(history, checkpoint, set())


def _questions_at(history: History, at: Checkpoint, visited: set[str]) -> Iterator[TurnQuestion]:
    if at.id in visited or not any(row.channel == INTERRUPT for row in history.write_rows(at)):
        return
    visited.add(at.id)  # Damaged metadata can make subgraphs call each other in a circle.
    tasks = history.tasks(at)
    waiting = history.status(at).interrupts
    given = [answer for task in tasks if task.id == NULL_TASK for answer in task.answers]
    inner: dict[str, list[TurnQuestion]] = {}
    for call in history.calls(at):
        if caller := history.calling_task(call):
            found = (q for c in call.checkpoints for q in _questions_at(history, c, visited))
            inner.setdefault(caller.id, []).extend(found)
    askers = _askers(tasks)
    for task in askers:
        if found_inside := inner.get(task.id):
            yield from found_inside
            continue
        ns = task_namespace(at.ns, task.name, task.id)
        for asked in task.interrupts:
            answers = list(task.answers)
            # The last of several answers is stored only beside the checkpoint, if it had no id.
            is_own = not answers or (len(askers) == 1 and not same(given[-1:], answers[-1:]))
            if is_own and asked not in waiting:
                answers += given
            number = question_number(asked.id, ns, len(answers))
            yield TurnQuestion(at, task.name, asked, answers, asked in waiting, number)


def _askers(tasks: Sequence[Task]) -> list[Task]:
    """Leave out a `@task` whose question is stored again by the entrypoint that called it."""
    by_nodes = [asked for task in tasks if task.due for asked in task.interrupts]
    return [t for t in tasks if t.interrupts and (t.due or t.interrupts[0] not in by_nodes)]
