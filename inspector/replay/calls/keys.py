"""Running with no provider's key, where no request will be sent."""

import re
from collections.abc import Callable
from typing import TypeVar

from inspector.replay.events import Failure, LoadFailure, Notice, OnEvent

R = TypeVar("R")
_KEY_VARIABLE = re.compile(r"\b[A-Z][A-Z0-9_]*_API_KEY\b")
_UNNAMED_KEYS = {
    "Could not resolve authentication method": "ANTHROPIC_API_KEY",
    "No API key was provided": "GEMINI_API_KEY",
}
"""What the clients say that do not name the variable."""


class Placeholders:
    """Made-up API keys, for work that sends no request.

    Some clients refuse to be made without a key. A child that has these does nothing else.
    """

    def __init__(self) -> None:
        self._names: frozenset[str] = frozenset()

    def attempt(
        self,
        work: Callable[[frozenset[str]], R],
        failure_of: Callable[[R], Failure | None],
        on_event: OnEvent,
    ) -> R:
        """Do work that may need made-up keys, and return its result.

        `work` is given the variables to set, and is tried again as long as it misses others.
        """
        while True:
            names = self._names
            try:
                result = work(names)
            except LoadFailure as refusal:
                if not (missed := _keys_named(refusal.failure) - names):
                    raise
            else:
                failure = failure_of(result)
                if not (failure and (missed := _keys_named(failure) - names)):
                    return result
            self._names |= missed
            listed = ", ".join(sorted(missed))
            on_event(Notice(f"No model is asked, so a placeholder stands in for {listed}."))


def _keys_named(failure: Failure) -> frozenset[str]:
    unnamed = (name for words, name in _UNNAMED_KEYS.items() if words in failure.message)
    return frozenset([*_KEY_VARIABLE.findall(failure.message), *unnamed])
