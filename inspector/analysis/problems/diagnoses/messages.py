"""The loose ends of each turn's conversations, and of its subgraphs': see `exchanges`."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from inspector.analysis.problems.conversations import as_messages, author_of, message_lists
from inspector.analysis.problems.exchanges import PLACE, LooseEnd, loose_ends, missing_reply
from inspector.analysis.problems.model import MOST_ALIKE, Finding, Problem, Severity
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep, last_checkpoints
from inspector.history import Checkpoint, History, Turn, graph_path, turn_at
from inspector.history.channels import START
from inspector.values import Path, Value, format_path, lookup
from inspector.values.conversation import added_messages, message_at
from inspector.values.messages import Message
from inspector.values.tools import tool_uses

# A run that may still be alive gets this many seconds to put things right by itself.
_TIME_TO_RECOVER = 600
_HOOKS = (".before_agent", ".before_model", ".after_model")


class _Stretch(NamedTuple):
    """A turn of the root graph, or one call of a subgraph."""

    line: list[Checkpoint]
    opening: Checkpoint | None
    """It holds the messages that were there before."""


def _news(
    after: Mapping[str, Value], before: Mapping[str, Value]
) -> Iterator[tuple[Path, list[Value], list[Message]]]:
    """Yield each conversation's path, the earlier messages that it still has, and the new ones."""
    for path, items in message_lists(after).items():
        held = lookup(before, path) if before else []
        held = held if isinstance(held, list) else [held] if isinstance(held, dict) else []
        added = added_messages(held, items)
        if added and all(message.role != "other" for message in added):
            yield path, items[: -len(added)] if held else [], added


def _untidy(ends: Page) -> list[StoredStep]:
    found = []
    for end in ends:
        record, opening, now, before = end.record, end.opening, {}, {}
        for name in record.held:
            is_new = not opening or record.versions.get(name) != opening.versions.get(name)
            if is_new and isinstance(value := record.cell(name).value, list | dict):
                now[name] = value
                if opening and name in opening.held:
                    before[name] = opening.cell(name).value
        if end.rebuilds or any(
            (not end.writes and missing_reply(added)) or any(loose_ends(held, added))
            for _, held, added in _news(now, before)
        ):
            found.append(end)
    return found


def _runs(history: History, turn: Turn) -> list[_Stretch]:
    """Return a turn and its subgraph calls, the outermost first: that knows how things went on."""
    runs = {turn.first: _Stretch(turn.checkpoints, history.parent(turn.first))}
    lines = [turn.checkpoints]
    for line in lines:  # Grows as it goes.
        for inner in (call.checkpoints for at in line for call in history.calls(at)):
            if inner[0] not in runs:
                has_input = len(inner) > 1 and START in history.record(inner[0]).held
                opening = inner[1] if has_input else history.parent(inner[0])
                runs[inner[0]] = _Stretch(inner, opening)
                lines.append(inner)
    return list(runs.values())


def _in_turn(subject: Subject, turn: Turn) -> Iterator[Problem]:
    history, seen = subject.history, set[object]()
    for run in _runs(history, turn):
        before = history.values(run.opening) if run.opening else {}
        for place, (path, held, added) in enumerate(_news(history.values(run.line[-1]), before)):
            found = list(loose_ends(held, added))
            if not place and (unanswered := _unanswered(history, run, path, held, added)):
                found.append(unanswered)
            for loose in found:
                if _key(loose.message) not in seen:
                    yield from _reported(subject, turn, run, path, loose)
            seen.update(map(_key, added))


def _key(message: Message) -> object:
    return message.role, message.id or (message.answers, message.text)


def _unanswered(
    history: History, run: _Stretch, path: Path, held: list[Value], added: list[Message]
) -> LooseEnd | None:
    """Return the reply that a finished run lacks, unless it has put its answer elsewhere."""
    end, loose = run.line[-1], missing_reply(added)
    if not loose or history.status(end).name != "done" or history.record(end).source != "loop":
        return None
    last = loose.message
    if any(task.handed_off for task in history.tasks(end)) or (end.ns and last.role != "ai"):
        return None
    newest_first = (message_at(held, at) for at in reversed(range(len(held))))
    if last.role == "tool" and any(old.role == "tool" for old in newest_first):
        return None  # The first turn that ends so is the one to look at.
    since = author_of(history, run.line, path, last).checkpoint
    if last.tool_calls and history.children(end):
        return None  # The next input brings the result, or else the conversation is broken.
    if last.role == "tool":
        *earlier, use = tool_uses([*as_messages(held), *added])
        asked = use.request and author_of(history, run.line, path, use.request).checkpoint
        # An earlier round shows the way back to the model. One node may also do it all.
        if asked in (None, since) or any(old.request is not use.request for old in earlier):
            return None
    start = since if history.ran(since) == [START] else history.parent(since)
    was, now = history.record(start).versions if start else {}, history.record(end).versions
    others = [name for name in history.channels(end) if name != path[0]]
    renewed = (history.value_at(end, (n,)) for n in others if was.get(n) != now.get(n))
    written = list(filter(None, renewed))
    if path[1:] or any(isinstance(v, list | dict) or len(str(v).split()) > 2 for v in written):
        used_to_reply = last.role == "human" and any(m.role == "ai" for m in as_messages(held[-3:]))
        return loose._replace(severity="info") if used_to_reply else None
    return loose._replace(severity="info") if written else loose


def _reported(
    subject: Subject, turn: Turn, run: _Stretch, path: Path, loose: LooseEnd
) -> Iterator[Problem]:
    history, channel = subject.history, format_path(path)
    author = author_of(history, run.line, path, loose.message)
    # The graph answers only for what it made, and a client for what it sent.
    if loose.by_client is (not author.given) and (len(run.line) > 1 or author.given):
        return
    severity, place = loose.severity, author.place(channel)
    if loose.retry:
        if author_of(history, run.line, path, loose.retry).place(channel) == place:
            return
        severity = "info"
    if loose.tool:
        graded = _of_failure(subject, turn, loose, author.checkpoint)
        if graded is None or (author.node or "").endswith(_HOOKS):
            return
        severity = graded
    said = loose.said.replace(PLACE, place)
    cause = f"{said}." if loose.detail[:1] in (".", ":", ",") else said
    found = Finding(loose.kind, severity, said, loose.mend, loose.detail, cause)
    at = author.checkpoint if loose.kind != "no-reply" or author.node else run.line[-1]
    fades = not loose.tool and loose.kind != "duplicated-items"
    yield subject.report(at, found, author.nodes, channel, fades=fades)


def _of_failure(subject: Subject, turn: Turn, loose: LooseEnd, at: Checkpoint) -> Severity | None:
    """Return how bad a tool's failure is, given what the thread did afterwards."""
    history, failure = subject.history, _key(loose.message)
    later = (end for end in last_checkpoints(history) if end.id > at.id)
    for end in islice(later, MOST_ALIKE):
        if not graph_path(end.ns) or end.ns != at.ns:
            for _, messages in subject.conversations(end):
                keys = list(map(_key, messages))
                since = messages[keys.index(failure) :] if failure in keys else messages
                if any(use.tool == loose.tool and use.worked for use in tool_uses(since)):
                    # A subagent that is asked again starts a conversation of its own.
                    is_same_turn = end.ns and history.turn_number(end) == turn.number
                    return None if is_same_turn else "info"
    # A person may be looking at the next try now.
    return "info" if turn.last == history.head and turn.ending.name == "asked" else loose.severity


def _loose_ends(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history, traced = subject.history, 0
    for last in reversed(dict.fromkeys(history.stack(end)[0] for end in ends)):
        if traced > MOST_ALIKE or subject.cancel.is_set():
            return
        if not subject.is_new((__name__, (turn := turn_at(history, last)).last)):
            continue
        is_running = turn.last == history.head and turn.ending.name == "cut short"
        found = list(_in_turn(subject, turn))
        traced += bool(found)
        if found and (not is_running or subject.has_stopped(_TIME_TO_RECOVER)):
            yield from found


_OF_REPLIES = "bad-reply", "duplicated-items", "no-effect", "no-reply", "step-limit"
KINDS = *_OF_REPLIES, "invalid-tool-call", "lost-result", "swallowed-error", "unanswered-tool-call"
DIAGNOSIS = Diagnosis(KINDS, "ends", _untidy, _loose_ends)
