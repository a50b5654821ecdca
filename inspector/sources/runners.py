"""Choosing who runs a fork: the source itself where it can and may, or else this machine."""

from collections.abc import Callable

from inspector.replay import LocalRunner, Runner, Start
from inspector.sources.server.address import ServerAddress
from inspector.storage import Address


def _agent_server() -> Runner:
    from inspector.sources.server.runner import ServerRunner  # It imports the HTTP client.

    return ServerRunner()


_OWN_RUNNERS: dict[type[Address], Callable[[], Runner]] = {ServerAddress: _agent_server}


def runner_for(start: Start, local: LocalRunner) -> Runner:
    """Return the source's own runner if the user allows writing there, and else `local`."""
    address, where = start.history.db.address, start.where
    own = _OWN_RUNNERS.get(type(address))
    return own() if own and where.write and where.into in (None, address) else local
