"""A chat's later turns on a fork: the offer to run them, and each reply, then and now."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING

from inspector.analysis.prices import dollars
from inspector.history.wording import counted
from inspector.values import Value, one_line, preview
from inspector.views.rows import GIST, Fold, Row, Span, note

if TYPE_CHECKING:
    from inspector.debugger.state import ChatSoFar
    from inspector.replay.later_turns import LaterTurns, ReplayedChat, ReplayedTurn

_MOST_LINES = 6


def offer_line(offer: "LaterTurns") -> str:
    """Return how many turns the origin has left, and what they cost then, as a sentence."""
    spent = [f"{offer.tokens:,} tokens" if offer.tokens else "", dollars(offer.dollars)]
    cost = f" ({', '.join(filter(None, spent))})" if any(spent) else ""
    return f"The original chat has {counted(offer.turns, 'more turn')}{cost}."


def forecast_line(offer: "LaterTurns", *, acts: bool) -> str:
    """Return what the user is told before the later turns are sent."""
    if not acts:
        return f"{offer_line(offer)} Each is replayed from the recording."
    tools = ", ".join(f"{name} ({count})" for name, count in offer.tools.items())
    called = f" The first time, they called {tools}." if tools else ""
    return f"{offer_line(offer)} Each is sent again, and its tools really run.{called}"


def chat_rows(chat: "ChatSoFar") -> Iterator[Row]:
    """Yield the turns that have run so far. Once the replay has ended, its summary comes first."""
    if chat.ended:
        yield note(*chat_line(chat.ended))
    for same, run in groupby(chat.turns, lambda turn: turn.same):
        turns = list(run)
        if same and turns[1:]:
            text = f"turns {turns[0].number} to {turns[-1].number} have the same replies"
            fold = Fold(partial(_rows_of, turns))
            yield Row([(text, "dim")], lead=[("= ", "dim")], key=turns[0].number, fold=fold)
        else:
            yield from _rows_of(turns)


def _rows_of(turns: "Sequence[ReplayedTurn]") -> Iterator[Row]:
    return (row for turn in turns for row in turn_rows(turn))


def turn_rows(turn: "ReplayedTurn") -> Iterator[Row]:
    """Yield a turn's input and its reply: once if it is the same, or else then and now."""
    mark = ("= ", "dim") if turn.same else ("≠ ", "warn")
    said = one_line(turn.said, GIST) if turn.said else preview(turn.input, GIST)
    title = f"turn {turn.number}  ", "dim" if turn.same else "bold"
    yield Row([title, (said, "")], lead=[mark], key=("turn", turn.number), value=turn.input)
    if turn.same:
        yield _reply_row("same", "dim", turn.now, 1)
    else:
        yield _reply_row("then", "bad", turn.recorded, _MOST_LINES)
        yield _reply_row("now ", "good", turn.now, _MOST_LINES)


def _reply_row(label: str, role: str, reply: Value, most: int) -> Row:
    text = reply if isinstance(reply, str) else "nothing" if not reply else preview(reply, 2 * GIST)
    return note(text, "", lead=[(f"{label}  ", role)], depth=2, most_lines=most, value=reply)


def chat_line(chat: "ReplayedChat") -> Span:
    """Return how many turns differ and why the replay stopped, and that sentence's role."""
    numbers = [str(turn.number) for turn in chat.turns if not turn.same]
    listed = f": {', '.join(numbers)}" if 0 < len(numbers) <= 10 else ""
    differ = f"{len(numbers) or 'none'} with another reply{listed}."
    text = f"{counted(len(chat.turns), 'turn')}, {differ}"
    if chat.recorded_replies:
        text += " No model was asked, so this does not show what one would reply today."
    if not chat.why_stopped:
        return text, "warn" if chat.recorded_replies else "good"
    left = f" Not sent: {counted(chat.left, 'turn')}." if chat.left else ""
    return f"{text} {chat.why_stopped}{left}", "warn"
