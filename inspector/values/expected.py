"""A task's writes as a test sees them."""

from typing import Any

from inspector.values.generated import COUNTDOWNS, every_id
from inspector.values.sameness import essence

# Tests that the first release wrote lack these wherever they stood, in the user's own data too.
_ONCE_LEFT_OUT = ("id", "call_id", "tool_call_id", *COUNTDOWNS)


class Writes(dict[str, Any]):
    """JSON without what a run generates. It equals any other that is alike, however it streamed."""

    def __init__(self, writes: dict[str, Any], recorded: dict[str, Any] | None = None) -> None:
        super().__init__(writes)
        self._recorded = recorded

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, dict):
            return NotImplemented
        ours, expected = essence(dict(self), every_id), essence(dict(other), every_id)
        if not isinstance(other, Writes):
            ours = _as_expected(ours, expected, essence(self._recorded, every_id))
        return bool(ours == expected)

    def __ne__(self, other: object) -> bool:
        return not self == other


def _as_expected(ours: Any, expected: Any, recorded: Any) -> Any:
    """Return our writes without the keys that the recording has and the test does not ask for."""
    three = ours, expected, recorded
    if all(isinstance(each, list) for each in three) and len(set(map(len, three))) == 1:
        return list(map(_as_expected, *three))
    if not all(isinstance(each, dict) for each in three):
        return ours
    return {
        key: _as_expected(item, expected.get(key), recorded.get(key))
        for key, item in ours.items()
        if key in expected or key not in _ONCE_LEFT_OUT or key not in recorded
    }
