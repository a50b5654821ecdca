"""`swallowed-error`: an exception that a node caught and left in the state as text."""

from collections.abc import Iterator

from inspector.analysis.problems.conversations import first_where
from inspector.analysis.problems.exchanges import CAUGHT, CAUGHT_INTERRUPT, LET_THROUGH
from inspector.analysis.problems.model import Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, Record, turn_at
from inspector.history.channels import START
from inspector.history.wording import located
from inspector.values import one_line
from inspector.values.tools import reports_failure

_ERROR_CHANNELS = ("error", "error_message", "error_msg", "exception")
_SHORTEST, _LONGEST = 8, 20_000


def _error_in(record: Record, channel: str) -> str | None:
    if channel not in record.held or channel == "messages" or channel == START:
        return None
    value = cell.value if _SHORTEST < (cell := record.cell(channel)).size < _LONGEST else None
    if type(value) is str and (channel in _ERROR_CHANNELS or reports_failure(value)):
        return value
    items = value.values() if type(value) is dict else value if type(value) is list else [value]
    return next(
        (text for text in items if type(text) is str and CAUGHT_INTERRUPT.match(text)), None
    )


def _with_errors(ends: Page) -> list[StoredStep]:
    return [end for end in ends if any(_error_in(end.record, name) for name in end.record.held)]


def _caught_errors(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in ends:  # A subgraph ends before its caller, so the innermost catch is found first.
        line = (history.call_of(end) or turn_at(history, end)).checkpoints
        for channel in history.channels(end):
            if not (text := _error_in(history.record(end), channel)):
                continue
            at = first_where(line, lambda c: _error_in(history.record(c), channel) == text)  # noqa: B023
            nodes = [node for node in history.ran(at) if node != START]
            if nodes and subject.is_new((__name__, text)):
                who, is_question = (
                    listed([located(at, n) for n in nodes]),
                    CAUGHT_INTERRUPT.match(text),
                )
                said = f"{who} {CAUGHT}" if is_question else f"{who} left an error in {channel}"
                mend = "Check what the run made of that. To stop at such an error, let it raise."
                yield subject.problem(
                    at,
                    "swallowed-error",
                    "warning" if is_question or channel in _ERROR_CHANNELS else "info",
                    f"{said}: {one_line(text, 160)}",
                    LET_THROUGH if is_question else mend,
                    nodes=nodes,
                    channels=[channel],
                    cause=f"{said}." if is_question else None,
                    fades=not is_question,
                )


DIAGNOSIS = Diagnosis(("swallowed-error",), "ends", _with_errors, _caught_errors)
