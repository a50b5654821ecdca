"""`ended-early`: a run that finished while a node still waited for one of its sources."""

from collections.abc import Iterator

from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Checkpoint, Record
from inspector.history.channels import JOIN
from inspector.history.wiring import is_deferred
from inspector.history.wording import located
from inspector.values import opened


def _arrivals(record: Record) -> Iterator[tuple[str, list[str]]]:
    for channel in record.held:
        if channel.startswith(JOIN):
            value = record.cell(channel).value
            arrived = opened(value[0]) if is_deferred(value) else value
            if arrived and isinstance(arrived, list):
                yield channel, sorted(map(str, arrived))


def _joins_in_use(page: Page) -> list[StoredStep]:
    return [end for end in page if not end.writes and any(_arrivals(end.record))]


def _fired_in_this_turn(subject: Subject, end: Checkpoint, node: str, channel: str) -> bool:
    history, before = subject.history, subject.history.parent(subject.run_of(end)[0])
    earlier = before and history.record(before).seen.get(node, {}).get(channel)
    return earlier != history.record(end).seen.get(node, {}).get(channel)


def _unfired_joins(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in ends:
        if history.status(end).name != "done":
            continue
        for channel, arrived in _arrivals(history.record(end)):
            sources, _, node = channel.removeprefix(JOIN).rpartition(":")
            missing = f"+{sources}+"
            for name in sorted(arrived, key=len, reverse=True):  # A name may contain "+".
                missing = missing.replace(f"+{name}+", "+", 1)
            awaited = [name for name in missing.split("+") if name]
            place = located(end, node)
            # In a cycle, one source may well run once more on the way out.
            if not awaited or _fired_in_this_turn(subject, end, node, channel):
                continue
            said = f"The run ended without {place}: it heard from {listed(arrived)}, and still"
            mend = "An edge from a list of nodes waits for all of them. Give each its own edge to"
            mend += f" {node}, and add {node} with defer=True so that it runs once."
            found = Finding("ended-early", "warning", f"{said} waits for {listed(awaited)}", mend)
            yield subject.report(end, found, [node], fades=True)


DIAGNOSIS = Diagnosis(("ended-early",), "ends", _joins_in_use, _unfired_joins)
