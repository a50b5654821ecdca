"""The problems of many threads, gathered by their cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from inspector.analysis.problems.model import SEVERITIES, Problem
from inspector.history.wording import age, counted

_NEWEST = 5
_VARIES = "…"
# A word with a digit in it, unless it names a class as in `S3Error(`.
_CODE = r"[^\W_]*\d[^\W_]*+(?!\()"
_PARTICULAR = re.compile(
    r"([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|\b(?:call|toolu|req|msg|resp|chatcmpl)[_-](?=[a-z]*[A-Z\d])[\w-]{8,}"
    rf"|(?<![^\W_])(?:(?<!\w)-)?{_CODE}(?:[-.,:/]{_CODE})*)"
)


@dataclass
class ProblemGroup:
    newest: list[Problem]
    """One problem for each of the few threads that met it last."""
    count: int
    """Of threads."""
    _parts: list[str]

    @property
    def message(self) -> str:
        """The cause, with … for each id or number in which the threads differ."""
        return "".join(self._parts)

    @property
    def tally(self) -> str:
        last = age(self.newest[0].time)
        when = {"": "", "now": ", last just now"}.get(last, f", last {last} ago")
        return counted(self.count, "thread") + when


class Groups:
    """Problems grouped by their cause. It can be asked at any time while a scan adds to it."""

    def __init__(self) -> None:
        self._groups: dict[object, ProblemGroup] = {}
        self._last_thread: dict[object, str] = {}

    def add(self, problems: Iterable[Problem]) -> None:
        """Add problems to their groups. A thread's problems must come together."""
        for problem in problems:
            parts = _PARTICULAR.split(problem.cause)
            key = problem.kind, problem.severity, problem.nodes, problem.channels, *parts[::2]
            group = self._groups.setdefault(key, ProblemGroup([], 0, parts))
            pairs = zip(group._parts, parts, strict=True)
            group._parts = [old if old == new else _VARIES for old, new in pairs]
            if self._last_thread.get(key) != problem.thread:
                self._last_thread[key] = problem.thread
                group.count += 1
                newest = sorted([*group.newest, problem], key=lambda p: p.time or "", reverse=True)
                group.newest = newest[:_NEWEST]

    def commonest_first(self) -> list[ProblemGroup]:
        groups = sorted(self._groups.values(), key=lambda g: SEVERITIES.index(g.newest[0].severity))
        return sorted(groups, key=lambda group: -group.count)


def group_document(group: ProblemGroup) -> dict[str, Any]:
    latest = group.newest[0]
    return {
        "kind": latest.kind,
        "severity": latest.severity,
        "message": group.message,
        "count": group.count,
        "threads": [problem.thread for problem in group.newest],
        "mend": latest.mend,
        "nodes": latest.nodes,
        "channels": latest.channels,
        "last": latest.time,
    }
