"""Why a task went wrong: the suspects, or the causes with their proof."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.prices import dollars
from inspector.analysis.why.explanation import Explanation, Fragment, ProvedPart, Spent, WrongTask
from inspector.analysis.why.trail import REQUEST
from inspector.debugger.position import Position
from inspector.history import History, graph_path
from inspector.history.wording import counted
from inspector.values import Path, parse_path
from inspector.views.rows import BLANK, Row, Spans, heading, more, note

MARK = "◆"
_LISTED_SUSPECTS = 12
_RELATIONS = {
    "alone": "",
    "together": ", and only together with the other cause",
    "either": ", once the other cause is cut, since either is enough",
}
_FOLLOWED = {
    "anyway": "The model that wrote this does so with all text cut but what it needs.",
    "rare": "The model that wrote this seldom does so again.",
    "not_found": "No cause was found in the request of the model that wrote this.",
    "budget": "A model wrote this, and the budget ran out before its cause was found.",
}


class Blamed(NamedTuple):
    """The item of a row that shows a suspect or a cause."""

    history: History
    fragment: Fragment


def explanation_rows(history: History, found: Explanation) -> Iterator[Row]:
    """Yield what is wrong, then the causes or else the suspects, and what the proof took."""
    yield _wrong(history, found.target)
    for cause in found.causes:
        yield from _cause_rows(history, cause, found, 0)
    if found.verdict not in ("found", "unproved"):
        yield note(_conclusion(found), "warn")
    for part in found.needed:
        row = _fragment_row(history, part, [("also needed: ", "dim")])
        yield from (row, note(f"without it: {part.instead or 'an empty reply'}", depth=1))
    if found.verdict in ("unproved", "not_found", "budget"):
        yield BLANK
        yield from _suspect_rows(history, found)
    yield from (note(text, "warn") for text in found.notes)
    if found.verdict != "unproved":
        stopped = " The budget ended the search, so there may be more." * found.unfinished
        yield note(spent_sentence(found.spent, found.budget) + stopped * bool(found.causes))


def symptom_phrase(target: WrongTask) -> str:
    """Return `said "180 days"`."""
    if target.says is not None:
        return f'said "{target.says}"'
    return f"called {target.calls}" if target.calls else f"made this true: {target.wrong}"


def _wrong(history: History, target: WrongTask) -> Row:
    node = "/".join((*graph_path(target.ns), target.node))
    start = history.by_id.get(target.checkpoint)
    made = history.children(start)[-1:] if start else []
    at = made[0] if made else start
    return Row(
        [(f"{node}, from step {target.step}, {symptom_phrase(target)}", "bold")],
        wraps=True,
        position=Position(history, at) if at else None,
        key=("why", target),
    )


def _cause_rows(
    history: History, cause: ProvedPart, found: Explanation, depth: int
) -> Iterator[Row]:
    row = _fragment_row(history, cause, [(f"{MARK} ", "bad")])
    spans = [(text, "bold string" if role == "string" else role) for text, role in row.spans]
    yield row._replace(spans=spans, depth=depth)
    yield note(counts_sentence(cause) + _RELATIONS[cause.relation], "", depth=depth + 1)
    otherwise = "changed:    " if cause.changed_to else "without it: "
    for label, reply in (("with it:    ", cause.replies[:1]), (otherwise, (cause.instead,))):
        for text in filter(None, reply):
            yield note(text, lead=[(label, "dim")], depth=depth + 1, most_lines=2, value=text)
    if cause.earlier:
        yield note("A model wrote that, because of this:", depth=depth + 1)
    elif cause.followed in _FOLLOWED:
        yield note(_FOLLOWED[cause.followed], depth=depth + 1)
    for earlier in cause.earlier:
        yield from _cause_rows(history, earlier, found, depth + 1)


def mark_row(history: History, cause: ProvedPart) -> Row:
    """Return the row that marks a cause in its place."""
    row = _fragment_row(history, cause, [(f"{MARK} ", "bad")])
    said = [(f"{cause.text}\n", "bold"), (f"the cause: {counts_sentence(cause)}", "bad")]
    return row._replace(spans=said)


def counts_sentence(cause: ProvedPart) -> str:
    """Return `wrong 6 of 7 times with it, 0 of 7 without`."""
    present, absent = (f"{wrong} of {of}" for wrong, of in (cause.present, cause.absent))
    other = "without" if cause.good is None else "with the good value"
    other = f"with another value ({cause.changed_to})" if cause.changed_to else other
    return f"wrong {present} times with it, {absent} {other}"


def _conclusion(found: Explanation) -> str:
    whole, bare = (f"{wrong} of {of} times" for wrong, of in (found.whole, found.bare))
    if found.verdict == "anyway" and found.good is not None:
        return f"It goes wrong anyway: {bare} with all the values of {found.good}."
    if found.verdict == "anyway":
        needs = " and what it needs" if found.needed else ""
        return f"The model does this anyway: {bare} with all text cut but the question{needs}."
    if found.verdict == "rare":
        return f"It seldom goes wrong again: {whole} with nothing changed."
    seen = f" With nothing changed, it went wrong {whole}." if found.whole[1] else ""
    if found.verdict == "budget":
        return f"The budget ran out before a cause was proved.{seen}"
    return f"No cause was found.{seen}"


def _suspect_rows(history: History, found: Explanation) -> Iterator[Row]:
    if not found.suspects:
        yield note("No suspect was found: nothing that came before has these words.")
        return
    yield heading("Suspects, oldest first. None is proved.")
    rows = [_fragment_row(history, each, [("? ", "warn")]) for each in found.suspects]
    yield from rows[:_LISTED_SUSPECTS]
    if rest := rows[_LISTED_SUSPECTS:]:
        yield more(counted(len(rest), "more suspect"), "suspects", rest.copy)


def _fragment_row(history: History, fragment: Fragment, lead: Spans) -> Row:
    at = history.by_id.get(fragment.checkpoint)
    said: Spans = [
        (f'"{fragment.text}"' if '": ' not in fragment.text else fragment.text, "string")
    ]
    if fragment.good is not None:
        said = [(fragment.value or "", "bad"), (f", and {fragment.good} in the good run", "")]
    inside = "/".join(graph_path(fragment.ns))
    step = f"step {fragment.step}" + (f" in {inside}" if inside else "")
    if state_path(fragment) is None:
        step = f"sent by {fragment.node} from {step}"
    return Row(
        [(source_phrase(fragment), "key"), (f", {step}: ", "dim"), *said],
        lead=lead,
        wraps=True,
        key=("why", fragment),
        path=state_path(fragment),
        position=Position(history, at) if at else None,
        item=Blamed(history, fragment),
    )


def state_path(fragment: Fragment) -> Path | None:
    """Return where a fragment is in the state, or None if it is only in a request."""
    return None if fragment.path.startswith(REQUEST) else parse_path(fragment.path)


def source_phrase(fragment: Fragment) -> str:
    """Return what a fragment is part of, such as `the result of search_docs`."""
    kind, tool = fragment.kind, fragment.tool
    if kind == "state":
        return fragment.path + (f", written by {fragment.node}" if fragment.node else "")
    if kind == "reply":
        return f"the arguments for {tool}" if tool else "the model's reply"
    if kind == "tool_result":
        return f"the result of {tool or 'a tool'}"
    if kind == "tool_description":
        return f"the description of {tool}"
    if fragment.written_by == "summary":
        return "the summary"
    if kind == "system":
        return "the system prompt"
    return "the user's message" if fragment.written_by == "user" else "the prompt"


def spent_sentence(spent: Spent, budget: int) -> str:
    """Return `38 calls of at most 200, 41,200 tokens, $0.12.`"""
    if spent.runs:
        return f"{counted(spent.runs, 'run')} in memory, of at most {budget:,}."
    kept = f" and {counted(spent.reused, 'kept trial')}" if spent.reused else ""
    tokens = counted(spent.tokens, "token") if spent.tokens else ""
    calls = f"{counted(spent.calls, 'call')}{kept} of at most {budget:,}"
    return ", ".join(filter(None, (calls, tokens, dollars(spent.cost)))) + "."
