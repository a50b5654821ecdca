"""Any saver at all, through the user's own object in a child process. This runs their code."""

import os
import re
import time
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import TypeVar

from inspector.cancel import Cancel
from inspector.errors import Refusal
from inspector.protocol.code import PythonSetup, Setup
from inspector.protocol.requests import Request
from inspector.protocol.savers import Counted, ListThreads, ReadThread
from inspector.replay.events import Broke, LoadFailure, ignore
from inspector.replay.process.child import Child
from inspector.replay.process.given import KeptRun
from inspector.replay.process.graphs import EventRelay
from inspector.replay.process.project import find_project
from inspector.sources.mirror import Feed, HeldRows, Mirror, ThreadRows
from inspector.storage import Address, CheckpointRow, Database, ThreadKey

R = TypeVar("R")

REST_SECONDS = 2.0
# Listing reads every checkpoint, so following it may take a tenth of the time.
_REST_FOR_EACH_SECOND = 10
_LOGIN = re.compile(r"(?<=://)\S*(?=@)|(?<=password=)\S+", re.IGNORECASE)


class SaverAddress(Address):
    rests = True

    def __init__(self, place: str) -> None:
        where, _, name = place.rpartition(":")
        if "://" in place or not (where and all(map(str.isidentifier, name.split(".")))):
            raise Refusal(
                "saver: is followed by the place of your own saver in your code.",
                "Write saver:path/to/file.py:name or saver:module:name.",
            )
        self.place, self.folder = place, Path.cwd()
        self.label, self.name = f"saver:{place}", f"{os.path.basename(where)}:{name}"
        self.identity = f"saver:{os.path.abspath(os.path.expanduser(where))}:{name}"

    def open(self) -> Database:
        return Mirror(self, _SaverFeed(self))


class _SaverFeed(Feed):
    """The threads that the user's own saver gives.

    No saver tells of changes, so it is asked again after a rest.
    """

    def __init__(self, address: SaverAddress) -> None:
        self._label = address.label
        project = find_project(address.place, None, address.folder, address, {}, KeptRun())
        self._launch, (target,) = project.launch, project.graphs.values()
        self._setup = Setup(
            graph=target,
            root=str(project.root),
            config={},
            metadata={},
            context=None,
            recursion_limit=None,
            tokens=False,
            python=PythonSetup(server=project.server),
            purpose="read",
        )
        self._child: Child | None = None
        self._counted: dict[str, Counted] | None = None
        self._changes = 0
        self._rested_at = float("inf")

    def _call(self, request: Request[R]) -> R:
        if not (self._child and self._child.alive):
            self._child = Child(self._launch)
        began = time.monotonic()
        try:
            result = self._child.call(request, EventRelay(ignore), Cancel())
        except (LoadFailure, Broke) as failed:
            frame = failed.failure.users_frame
            place = f" at {frame.file}:{frame.line}" if frame else ""
            raise Refusal(
                f"{self._label} raised{place}: {_LOGIN.sub('***', failed.failure.summary)}",
                f"It ran under {self._launch.python}.",
            ) from None
        if isinstance(request, ListThreads) or self._counted is None:
            now = time.monotonic()
            self._rested_at = now + max(REST_SECONDS, (now - began) * _REST_FOR_EACH_SECOND)
        return result

    def _count(self) -> dict[str, Counted]:
        return {each.thread: each for each in self._call(ListThreads(self._setup))}

    def threads(self) -> Iterable[ThreadKey]:
        if self._counted is None:
            self._counted = self._count()
        return [ThreadKey(*each[:4]) for each in self._counted.values()]

    def pull(self, thread: str) -> ThreadRows:
        saved = self._call(ReadThread(self._setup, thread))
        rows = [
            (CheckpointRow(thread, r.ns, r.id, *r.blob, r.metadata, r.blobs, sends), r.parent)
            for r, sends in saved.checkpoints
        ]
        return HeldRows(rows, saved.writes)

    def change_token(self) -> Hashable:
        if time.monotonic() >= self._rested_at:
            if self._counted is None:  # Only named threads are read, so read those again.
                self._changes, self._rested_at = self._changes + 1, float("inf")
            elif (counted := self._count()) != self._counted:
                self._changes, self._counted = self._changes + 1, counted
        return self._changes

    def thread_token(self, thread: str) -> Hashable:
        return self._counted.get(thread) if self._counted else None

    def close(self) -> None:
        if self._child:
            self._child.close()
