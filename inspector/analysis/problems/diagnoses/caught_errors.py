"""What a turn leaves in the state: a caught exception as text, or an earlier turn's answer."""

from collections.abc import Iterator

from inspector.analysis.problems.conversations import first_where
from inspector.analysis.problems.exchanges import CAUGHT, CAUGHT_INTERRUPT, LET_THROUGH
from inspector.analysis.problems.model import Finding, Problem, Severity
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, History, Record
from inspector.history.channels import START
from inspector.history.record import version_number
from inspector.history.wording import located
from inspector.values import one_line, preview
from inspector.values.tools import names_an_error, reports_failure

_ERROR_CHANNELS = ("error", "error_message", "error_msg", "exception")
_ANSWERS = ("structured_response", "structuredResponse", "answer", "final_answer", "generation")
_SHORTEST, _LONGEST = 8, 20_000


def _error_in(record: Record, channel: str) -> str | None:
    if channel not in record.held or channel == "messages" or channel == START:
        return None
    value = cell.value if _SHORTEST < (cell := record.cell(channel)).size < _LONGEST else None
    is_error = names_an_error if channel in _ERROR_CHANNELS else reports_failure
    if type(value) is str and is_error(value):
        return value
    items = value.values() if type(value) is dict else value if type(value) is list else [value]
    return next((s for s in items if type(s) is str and CAUGHT_INTERRUPT.match(s)), None)


def _stale(end: Record, opening: Record) -> list[str]:
    held = [name for name in _ANSWERS if name in end.held]
    return [name for name in held if end.versions.get(name) == opening.versions.get(name)]


def _with_errors(ends: Page) -> list[StoredStep]:
    stale = [end for end in ends if end.head and end.opening and _stale(end.record, end.opening)]
    return stale + [end for end in ends if any(_error_in(end.record, n) for n in end.record.held)]


def _stale_answers(subject: Subject, first: Checkpoint, end: Checkpoint) -> Iterator[Problem]:
    history, before = subject.history, subject.history.parent(first)
    is_over = end == history.head and history.status(end).name == "done"
    for name in _stale(history.record(end), history.record(before)) if before and is_over else ():
        if value := history.value_at(end, (name,)):
            said = f"The turn did not write {name}, so its caller got an earlier turn's"
            mend = "The thread keeps every key, and routers read it too. Reset it as a turn begins."
            severity: Severity = "warning" if name.startswith("structured") else "info"
            found = Finding("no-reply", severity, said, mend, f": {preview(value, 80)}")
            yield subject.report(end, found, (), name)


def _was_given(history: History, first: Checkpoint, at: Checkpoint, name: str, text: str) -> bool:
    """Whether an error is the user's subject, as in a bug report, and not the run's own."""
    versions, given = history.record(at).versions, history.value_at(first, (START,))
    taken = version_number(history.record(at).seen.get(START, {}).get(START))
    return text in str(given) or version_number(versions.get(name)) <= taken + 1


def _caught_errors(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in ends:  # A subgraph ends before its caller, so the innermost catch is found first.
        line = subject.run_of(end)
        yield from _stale_answers(subject, line[0], end)
        for channel in history.channels(end):
            if not (text := _error_in(history.record(end), channel)):
                continue
            at = first_where(line, lambda c: _error_in(history.record(c), channel) == text)  # noqa: B023
            nodes = [node for node in history.ran(at) if node != START]
            is_own = nodes and not _was_given(history, line[0], at, channel, text)
            if is_own and subject.is_new((__name__, text)):
                who = "The run" if nodes[1:] else located(at, nodes[0])
                detail = f": {one_line(text, 160)}"
                mend = "Check what the run made of that. To stop at such an error, let it raise."
                severity: Severity = "warning" if channel in _ERROR_CHANNELS else "info"
                said = f"{who} left an error in {channel}{detail}"
                found = Finding("swallowed-error", severity, said, mend, "")
                if is_question := CAUGHT_INTERRUPT.match(text):
                    found = Finding(found.kind, "warning", f"{who} {CAUGHT}", LET_THROUGH, detail)
                yield subject.report(at, found, nodes, channel, fades=not is_question)


DIAGNOSIS = Diagnosis(("no-reply", "swallowed-error"), "ends", _with_errors, _caught_errors)
