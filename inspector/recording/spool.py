"""The inspector's side of the spool: the private folder, and reading what is appended there."""

import os
import re
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inspector.protocol.framing import take_messages
from inspector.protocol.sightings import Sighting
from inspector.protocol.spool import SPOOL_VARIABLE

_PREFIX = "inspector-record-"
_LOCK = "lock"
_BOOT = Path(__file__).parents[1] / "worker" / "recorder" / "boot"
_NODE_RECORDER = Path(__file__).parents[1] / "worker_node" / "recorder.mjs"
_OF_PYTHON = re.compile(r"python.*|.*\.py|py|pytest|uvx?|poetry|pdm|.*corn|langgraph|streamlit")


class SpoolFolder:
    """The folder in which a recorded program leaves its rows for us.

    Making one also removes those that killed recorders left.
    """

    def __init__(self) -> None:
        for earlier in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
            if _is_abandoned(earlier):
                shutil.rmtree(earlier, ignore_errors=True)
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._lock = _take_lock(self.path)
        self._read: dict[str, int] = defaultdict(int)
        self._partial: dict[str, bytearray] = defaultdict(bytearray)

    def environment(self, command: str) -> dict[str, str]:
        """Return the environment for a program whose every Python or Node is to be watched."""
        path = os.pathsep.join(filter(None, [str(_BOOT), os.environ.get("PYTHONPATH")]))
        variables = {**os.environ, "PYTHONPATH": path, SPOOL_VARIABLE: str(self.path)}
        # The Node that a Python program starts is a tool, such as a browser's driver.
        if not _OF_PYTHON.fullmatch(Path(command).name.removesuffix(".exe")):
            own = os.environ.get("NODE_OPTIONS", "")
            variables["NODE_OPTIONS"] = f"--import={_NODE_RECORDER.as_uri()} {own}".strip()
        return variables

    def has(self, mark: str) -> bool:
        return (self.path / mark).exists()

    def batches(self) -> Iterator[list[Sighting]]:
        """Yield what is new, a file at a time, and remove each file that has a successor."""
        files = {entry.name: entry for entry in os.scandir(self.path) if "." in entry.name}
        for name in sorted(files, key=lambda name: int(name.rpartition(".")[2])):
            process, _, number = name.rpartition(".")
            if os.path.getsize(files[name]) > self._read[name]:
                with open(files[name], "rb") as file:
                    file.seek(self._read[name])
                    self._partial[process] += file.read()
                    self._read[name] = file.tell()
                yield list(take_messages(self._partial[process]))
            if f"{process}.{int(number) + 1}" in files:
                with suppress(PermissionError):  # On Windows, a forked process may hold it.
                    os.remove(files[name])

    def remove(self) -> None:
        os.close(self._lock)
        shutil.rmtree(self.path, ignore_errors=True)


def _take_lock(folder: Path) -> int:
    """Open the folder's lock file, which stays held until it is closed or the process is gone."""
    if sys.platform == "win32":  # There, a file that is open cannot be removed.
        return os.open(folder / _LOCK, os.O_CREAT | os.O_WRONLY)
    import fcntl

    # It gets its name only once it is held, or another recorder could take it for abandoned.
    descriptor = os.open(folder / f"new-{_LOCK}", os.O_CREAT | os.O_WRONLY, 0o600)
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        os.rename(folder / f"new-{_LOCK}", folder / _LOCK)
    return descriptor


def _is_abandoned(folder: Path) -> bool:
    try:
        if sys.platform == "win32":
            os.remove(folder / _LOCK)
            return True
        import fcntl

        if folder.lstat().st_uid != os.getuid():
            return False
        with open(folder / _LOCK, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
