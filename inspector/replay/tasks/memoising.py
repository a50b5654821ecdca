"""Telling a trial that the app answered from a cache in its own memory.

Only a new process gets past such a cache.
"""

import json
from weakref import WeakKeyDictionary

from inspector.replay.calls.made import DATE_OR_TIME, Made
from inspector.replay.process.child import Child
from inspector.replay.tasks.verifying import Verdict
from inspector.values import to_json


class Memoising:
    """Knows what each child has asked its models, and which tasks need a child to themselves."""

    def __init__(self) -> None:
        self._first_calls = WeakKeyDictionary[Child, dict[str, list[Made]]]()
        self._tasks: set[str] = set()

    def spoils(self, child: Child, verdict: Verdict) -> bool:
        """Return whether a trial took a reply that the child had got before, and then end it."""
        task, calls = verdict.task.task.id, [made for made in verdict.made if made.is_chat]
        earlier = self._first_calls.setdefault(child, {})
        is_spoiled = not verdict.failure and bool(
            _skips_a_call(earlier.get(task, []), calls, verdict)
            or (verdict.unasked and not calls and any(earlier.values()))
        )
        earlier.setdefault(task, calls)
        if is_spoiled:
            self._tasks.add(task)
        if is_spoiled or (calls and task in self._tasks):
            child.stop()
        return is_spoiled


def _skips_a_call(before: list[Made], now: list[Made], verdict: Verdict) -> bool:
    """Tell a cache from a model that chose a shorter way, which must count like any other."""
    if len(now) >= len(before):
        return False
    asked = set(map(_request, now))
    if _request(before[0]) not in asked:  # No reply could have changed the first request.
        return True
    given = [verdict.task.input(), *verdict.reply_texts]
    known, used = _text(given), _text([verdict.writes, verdict.request_text])
    skipped = (made.reply for made in before if _request(made) not in asked)
    replies = (_text(reply.text).strip('"') for reply in skipped if reply)
    return any(reply in used and reply not in known for reply in replies)


def _request(made: Made) -> str:
    return DATE_OR_TIME.sub("", made.request.text)


def _text(value: object) -> str:
    return json.dumps(to_json(value))
