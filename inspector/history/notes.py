"""What `record` noted beside the checkpoints, and LangGraph does not keep."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from inspector.errors import Refusal
from inspector.protocol.reports import Failure, Frame
from inspector.storage import Address
from inspector.storage.sql.call_file import CallFile, call_files

FAILURE, RUN = "failure", "run"


class Notes:
    """By the id of a task or a checkpoint, which no other run has."""

    def __init__(self, address: Address) -> None:
        self._files = call_files(address)

    def failure(self, id: str) -> Failure | None:
        """The last exception of a task, or the one that ended a run at a checkpoint."""
        try:
            noted = self._find(FAILURE, [id])
        except Refusal:  # The stored error is still shown, and `calls` names the file.
            return None
        if noted is None:
            return None
        return Failure(**{**noted, "frames": [Frame(**frame) for frame in noted["frames"]]})

    def run(self, checkpoint_ids: Iterable[str]) -> Any:
        """What a run was given, for the first of these checkpoints that began one."""
        return self._find(RUN, list(checkpoint_ids)) if self._files else None

    def _find(self, kind: str, ids: Sequence[str]) -> Any:
        for path in self._files:
            with CallFile(path) as file:
                if text := next(filter(None, (file.note(kind, id) for id in ids)), None):
                    return json.loads(text)
        return None


def failure_note(failure: Failure) -> dict[str, Any]:
    return {**failure._asdict(), "frames": [frame._asdict() for frame in failure.frames]}
