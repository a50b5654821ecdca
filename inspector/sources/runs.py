"""What an Agent Server notes of its runs and threads, beside the checkpoints."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import msgspec

from inspector.history.channels import ERROR
from inspector.history.forks import MARKER, MARKER_VERSION
from inspector.history.tasks import SERVERS_TASK, UNEXPLAINED
from inspector.history.times import parse_time
from inspector.storage import Key, WriteRow
from inspector.values import Value, to_json

Entry = Mapping[str, Any]

# What the server says of an exception whose text it keeps from clients.
_WITHHELD = "An internal error occurred"


class Runs:
    """What a server has noted about each thread's runs.

    `plain` makes a value of a field. It is slow, so only what is needed goes through it.
    """

    def __init__(
        self,
        runs: Iterable[Entry] = (),
        threads: Iterable[Entry] = (),
        plain: Callable[[Any], Value] = lambda field: field,
    ) -> None:
        self._plain = plain
        self._runs = {str(plain(run["run_id"])): run for run in runs}
        self._last = {str(plain(run["thread_id"])): run for run in self._runs.values()}
        self._failed = {str(plain(t["thread_id"])): t for t in threads if t["status"] == "error"}
        self._markers: dict[str, dict[str, Any]] = {}
        self.changed = {thread: self._time(run["updated_at"]) for thread, run in self._last.items()}
        """When each thread's last run began or ended."""

    def _time(self, field: Any) -> float:
        time = parse_time(utc_time(self._plain(field)))
        return time.timestamp() if time else 0

    def succeeded(self, thread: str) -> bool:
        return self._last[thread].get("status") == "success"

    def server(self, thread: str) -> str | None:
        """Return the address at which the thread's last run was made."""
        url = _inside(self._last[thread], "kwargs", "config", "metadata", "langgraph_api_url")
        return url if isinstance(url, str) else None

    def error(self, thread: str) -> str | None:
        """Return why the thread's last run failed, written as LangGraph stores an error."""
        if thread not in self._failed:
            return None
        kind, message = (_inside(self._failed[thread], "error", k) for k in ("error", "message"))
        if not isinstance(kind, str):
            return UNEXPLAINED
        return f"{kind}({message!r})" if isinstance(message, str) and message != _WITHHELD else kind

    def marker(self, run_id: object) -> dict[str, Any]:
        """Metadata that says what a run was given. In there, it goes along into each fork."""
        if not isinstance(run_id, str) or run_id not in self._runs:
            return {}
        if run_id not in self._markers:
            given = self._given(self._runs[run_id])
            self._markers[run_id] = {MARKER: {"v": MARKER_VERSION, "run": given}} if given else {}
        return self._markers[run_id]

    def _given(self, run: Entry) -> dict[str, Any]:
        configurable = _inside(run, "kwargs", "config", "configurable")
        given = {
            "context": _inside(run, "kwargs", "context"),
            # Texts and numbers are in the metadata already.
            "config": {
                key: value
                for key, value in (configurable.items() if isinstance(configurable, dict) else ())
                if isinstance(value, list | dict) and not str(key).startswith(("__", "langgraph_"))
            },
            "recursion_limit": _inside(run, "kwargs", "config", "recursion_limit"),
        }
        return {name: to_json(self._plain(value)) for name, value in given.items() if value}


def error_write(key: Key, error: str) -> WriteRow:
    """Return a write that holds an error which the server noted and no task stored."""
    stored = msgspec.msgpack.encode(error.encode(errors="replace").decode())
    return WriteRow(*key, SERVERS_TASK, "", -1, ERROR, "msgpack", stored)


def utc_time(time: Value) -> str:
    """Return one of the server's times without the zone that a pickled one names after it."""
    return str(time).removesuffix(" UTC")


def _inside(entry: Any, *keys: str) -> Any:
    for key in keys:
        entry = entry.get(key) if isinstance(entry, dict) else None
    return entry
