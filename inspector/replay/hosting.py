"""Forks that their source makes and runs itself, where the user allows writing there."""

from abc import ABC, abstractmethod

from inspector.replay.cancel import Cancel
from inspector.replay.events import OnCheckpoint, OnEvent
from inspector.replay.planning import Plan
from inspector.replay.requests import RunOptions, Start
from inspector.replay.runs.run import Outcome
from inspector.replay.runs.starting import Fork


class Host(ABC):
    """Its methods stand for those of `Replayer`."""

    @abstractmethod
    def plan(self, start: Start, options: RunOptions) -> Plan: ...

    @abstractmethod
    def fork(self, start: Start, on_event: OnEvent) -> Fork: ...

    @abstractmethod
    def resume(
        self,
        start: Start,
        options: RunOptions,
        on_event: OnEvent,
        on_checkpoint: OnCheckpoint | None,
        cancel: Cancel,
    ) -> Outcome: ...


def host_of(start: Start) -> Host | None:
    address, where = start.history.db.address, start.where
    host = address.host() if where.write and where.into in (None, address) else None
    return host if isinstance(host, Host) else None
