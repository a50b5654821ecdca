"""Sending a fork the inputs that its origin got later, and the answers to the same questions."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from inspector.analysis.calls import calls_from
from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.calls.listing import checkpoints_of
from inspector.analysis.prices import price
from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History, turn_at, turns
from inspector.history.channels import START
from inspector.history.turns import Turn, TurnQuestion
from inspector.protocol.rows import Blob
from inspector.replay.events import NOTHING_NEXT, Event, Notice
from inspector.replay.job import Attempt, Job, RunOptions, Start, Where
from inspector.replay.results import Outcome
from inspector.replay.runners.runner import Runner
from inspector.values import MISSING, Value, preview, to_json
from inspector.values.generated import no_ids
from inspector.values.sameness import alike


class ReplayedTurn(NamedTuple):
    """One turn, then and now. `recorded` and `now` are its last reply, or else its output."""

    number: int
    input: Value
    said: str
    """The user's words in that input."""
    recorded: Value
    now: Value

    @property
    def same(self) -> bool:
        return alike(self.recorded, self.now, no_ids)


class ReplayedChat(NamedTuple):
    outcome: Outcome
    """How the last turn ended, with the fork's origin and the nodes of all the turns."""
    turns: list[ReplayedTurn]
    """From the one in which the fork starts."""
    left: int
    """How many of the origin's turns were not sent."""
    why_stopped: str | None
    recorded_replies: bool = False
    """Whether no model was asked. A reply that is the same then proves nothing."""


class LaterTurns(NamedTuple):
    """The turns that a recording has after a run's start, and what they cost and called then."""

    place: tuple[str, str]
    """The thread and the checkpoint at which they are offered."""
    turns: int
    tokens: int
    dollars: float | None
    """None unless every price is known."""
    tools: Mapping[str, int]


def chat_document(chat: ReplayedChat) -> dict[str, Any]:
    """Return the keys that `--later-turns` adds to the outcome's JSON."""
    return {
        "turns": [
            {
                "turn": turn.number,
                "input": to_json(turn.input),
                "recorded": to_json(turn.recorded),
                "now": to_json(turn.now),
                "same": turn.same,
            }
            for turn in chat.turns
        ],
        "turns_left": chat.left,
        "stopped_because": chat.why_stopped,
    }


class RecordedChat:
    """The conversation that a run from a checkpoint departs from. Turns are paired by number.

    Of a thread and those that it was forked from, it is the one that went on longest.
    """

    def __init__(self, history: History, at: Checkpoint | None = None) -> None:
        self.current = history.turn_number(history.stack(at or history.head)[0])
        """The number of the turn in which the run starts."""
        self._place = history.thread, (at or history.head).id
        self.history, self.turns = history, _turns_through(history, at)
        seen = {history.thread}
        with suppress(Refusal):  # An origin can be deleted, or be in another database.
            while (origin := history.origin) and origin.thread not in seen:
                seen.add(origin.thread)
                history = History(history.opened_in, origin.thread)
                theirs = _turns_through(history, history.by_id.get(origin.checkpoint))
                if theirs[-1].number >= self.turns[-1].number:
                    self.history, self.turns = history, theirs

    def turn(self, number: int) -> Turn | None:
        return next((turn for turn in self.turns if turn.number == number), None)

    @property
    def later(self) -> list[Turn]:
        return [turn for turn in self.turns if turn.number > self.current]

    def offer(self) -> LaterTurns | None:
        """Return what there is to know before the later turns are sent, if there are any."""
        if not (later := self.later):
            return None
        history = self.history
        line = checkpoints_of(history, tip=later[-1].last)
        with CapturedCalls(history) as captured:
            replies = [
                (call.message, history.record(at).time)
                for at in line
                if at.id >= later[0].first.id
                for call in calls_from(history, at, captured)
                if call.message
            ]
        prices = [price(reply, time=time) for reply, time in replies]
        tokens = sum(reply.usage.read + reply.usage.written for reply, _ in replies)
        dollars = sum(filter(None, prices)) if prices and None not in prices else None
        tools = Counter(call.name for reply, _ in replies for call in reply.tool_calls)
        return LaterTurns(self._place, len(later), tokens, dollars, tools)


def _turns_through(history: History, at: Checkpoint | None) -> list[Turn]:
    """Return the turns of the head's branch, or of the newest branch that passes through `at`."""
    tip = history.stack(at)[0] if at else history.head
    if tip in history.branch():
        return turns(history)
    while children := history.children(tip):
        tip = children[-1]
    return turns(history, tip)


def run_later_turns(
    runner: Runner,
    attempt: Attempt[Outcome],
    job: Job,
    on_turn: Callable[[ReplayedTurn], None] = lambda _: None,
) -> ReplayedChat:
    """Run the attempt, and then each later turn of the recording, until the fork asks anew.

    The attempt's limits hold for each turn by itself.
    """
    return _Replay(runner, attempt, job, on_turn).go()


class _Replay:
    def __init__(
        self,
        runner: Runner,
        attempt: Attempt[Outcome],
        job: Job,
        on_turn: Callable[[ReplayedTurn], None],
    ) -> None:
        self._runner, self._attempt, self._on_turn = runner, attempt, on_turn
        self._chat = RecordedChat(attempt.start.history, attempt.start.at)
        self._job, self._told = replace(job, on_event=self._tell_once), set[Notice]()
        self._on_event = job.on_event
        self._outcomes: list[Outcome] = []
        self._turns: list[ReplayedTurn] = []
        self._answered: set[str] = set()

    def _tell_once(self, event: Event) -> None:
        if isinstance(event, Notice):
            if event in self._told or event == NOTHING_NEXT:
                return
            self._told.add(event)
        self._on_event(event)

    def go(self) -> ReplayedChat:
        start = self._attempt.start
        if not (self._chat.later or start.at or start.history.origin):
            raise Refusal(
                f"No turn of {start.history.thread!r} comes after its head.",
                "Start from a checkpoint in an earlier turn, or from a fork.",
                Remedy("at"),
            )
        self._outcomes.append(first := self._runner.run(self._attempt, self._job))
        why_stopped, reached = None, self._chat.current
        with first.destination.open() as db:
            while why_stopped is None:
                fork = History(db, first.thread)
                turn = turn_at(fork, fork.head)
                reached = turn.number
                try:
                    if not (following := self._what_follows(turn)):
                        break
                    recorded, options = following
                    where, then = (
                        Where(write=start.where.write),
                        (self._chat.history, recorded.first),
                    )
                    attempt = replace(
                        self._attempt, start=Start(fork, where=where, settings_from=then)
                    )
                    job = replace(self._job, options=options)
                    self._outcomes.append(self._runner.run(attempt, job))
                except Refusal as refusal:  # The fork is stored, so this only ends the replay.
                    why_stopped = str(refusal)
        outcome = self._outcomes[-1]._replace(
            origin=first.origin,
            ran=[node for each in self._outcomes for node in each.ran],
            reused=[reused for each in self._outcomes for reused in each.reused],
        )
        left = sum(turn.number > reached for turn in self._chat.turns)
        return ReplayedChat(
            outcome, self._turns, left, why_stopped, self._job.options.recorded_replies
        )

    def _what_follows(self, turn: Turn) -> tuple[Turn, RunOptions] | None:
        """Return the recorded turn to go on with and its answers or input, or None after the last.

        Raises a `Refusal` that says why the replay cannot go on.
        """
        outcome, recorded = self._outcomes[-1], self._chat.turn(turn.number)
        options = replace(self._job.options, answer=MISSING, answers={}, input=MISSING)
        questions = _paired(turn.questions, recorded.questions if recorded else [])
        waiting = [(asked, then) for asked, then in questions if asked.is_open]
        answers = {
            asked.asked.id: to_json(then.answer)
            for asked, then in waiting
            if asked.asked.id and then and _has_answer_for(asked, then)
        }
        if recorded and answers.keys() - self._answered and outcome.status == "interrupted":
            self._answered |= answers.keys()
            return recorded, replace(options, answers=answers)

        said = _said_in(recorded) if recorded else None
        self._turns.append(ReplayedTurn(turn.number, turn.input, turn.said, said, _said_in(turn)))
        self._on_turn(self._turns[-1])
        self._check_ending(turn, recorded, waiting)
        if not (following := self._chat.turn(turn.number + 1)):
            return None
        if following.input is MISSING:
            raise Refusal(f"The input of turn {following.number} is not stored.")
        return following, replace(
            options,
            input=to_json(following.input),
            stored_input=self._stored_input(following),
        )

    def _check_ending(
        self,
        turn: Turn,
        recorded: Turn | None,
        waiting: Sequence[tuple[TurnQuestion, TurnQuestion | None]],
    ) -> None:
        """Refuse to go on unless the turn ended well, or as badly as it did then."""
        outcome, here = self._outcomes[-1], f"Turn {turn.number}"
        for asked, then in waiting if outcome.status == "interrupted" else ():
            if not (then and then.is_open):
                # Of a task's questions, only the last is stored.
                may_be_lost = any(
                    each.node == asked.node and len(each.answers) > len(asked.answers) + 1
                    for each in (recorded.questions if recorded else ())
                )
                what = "a question that is not stored" if may_be_lost else "something new"
                what = "a question whose answer is not stored" if then else what
                raise Refusal(
                    f"{here} asks {what}: {preview(asked.asked.value, 200)}.",
                    "Answer it, and then run the later turns.",
                )
        failed_then = recorded is not None and recorded.ending.name == "failed"
        if outcome.status == "error" and not (failed_then and turn.ending.name == "failed"):
            raise Refusal(f"{here} failed.")
        if outcome.status not in ("done", "interrupted", "error"):
            raise Refusal(f"{here} was stopped before its end.")
        was_run_here = any(each.ran for each in self._outcomes)
        if recorded and was_run_here and self._chat.turn(turn.number + 1):
            history, begun = self._chat.history, self._attempt.start.checkpoint.id
            later = (history.record(at) for at in recorded.checkpoints if at.id > begun)
            if update := next((record for record in later if record.source == "update"), None):
                raise Refusal(
                    f"In {here.lower()} the app changed the state itself, at step {update.step},"
                    " and that is not replayed.",
                    "Make that edit on the fork if it matters, and then run the later turns.",
                )

    def _stored_input(self, turn: Turn) -> Blob | None:
        records = map(self._chat.history.record, turn.checkpoints)
        payload = next(record for record in records if START in record.held).cell(START).payload
        return Blob(payload[0], bytes(payload[1])) if payload else None


def _paired(
    now: Sequence[TurnQuestion], then: Sequence[TurnQuestion]
) -> list[tuple[TurnQuestion, TurnQuestion | None]]:
    """Pair each of the fork's questions with the first recorded one that is the same."""
    unused, pairs = list(then), list[tuple[TurnQuestion, TurnQuestion | None]]()
    for asked in now:
        same = [
            each
            for each in unused
            if each.node == asked.node and alike(each.asked.value, asked.asked.value, no_ids)
        ]
        if match := next(iter(same), None):
            unused.remove(match)
            # Tasks that ask the same side by side can be told apart only by their order.
            beside = [each for each in then if each.checkpoint == match.checkpoint]
            twins = [each for each in beside if alike(each.asked.value, match.asked.value, no_ids)]
            if not all(alike(twin.answer, match.answer) for twin in twins):
                match = match._replace(answers=())
        pairs.append((asked, match))
    return pairs


def _has_answer_for(asked: TurnQuestion, then: TurnQuestion) -> bool:
    """Return whether the recorded question's own answer is known.

    Where its id does not tell, the last answer is taken for it only in a task that asks as often.
    """
    is_placed = then.number or len(asked.answers) == len(then.answers) - 1
    return bool(is_placed) and then.answer is not MISSING


def _said_in(turn: Turn) -> Value:
    return turn.reply.text if turn.reply else turn.output
