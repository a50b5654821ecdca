"""The address of a Redis server, and the connections made from it."""

from collections.abc import Iterator
from contextlib import contextmanager

import redis

from inspector.errors import Refusal
from inspector.sources.redis.database import RedisDatabase
from inspector.sources.redis.keys import CHECKPOINTS, WRITES
from inspector.sources.urls import ServerUrl
from inspector.storage import Address, Database

_DEFAULTS = {CHECKPOINTS: "checkpoint", WRITES: "checkpoint_write"}


class RedisAddress(Address):
    keeps_types = False
    rests = True

    def __init__(self, text: str) -> None:
        self._url = ServerUrl(text, "Redis", _DEFAULTS)
        if self._url.database and not self._url.database.isdecimal():
            # The driver would take database 0 in silence.
            raise Refusal("A Redis database is a number.", "Write redis://host:6379/0.")
        self.label = self.identity = self._url.label
        self.name = self.label.partition("://")[2].partition("?")[0].rstrip("/")
        self.prefixes = self._url.options

    def open(self) -> Database:
        return RedisDatabase(self)

    def connect(self) -> redis.Redis:
        with self.refusing():
            client: redis.Redis = redis.Redis.from_url(
                self._url.for_driver, socket_connect_timeout=10, socket_timeout=60, protocol=2
            )
            try:
                client.scan(count=1)  # A user who may only read may not PING.
            except TypeError as error:  # An option that the driver does not have.
                raise ValueError(error) from None
        return client

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except redis.AuthenticationError as error:
            said = self._url.safe(error)
            raise Refusal(f"{self.label}: {said}.", "Check the user and the password.") from None
        except (redis.ConnectionError, redis.TimeoutError) as error:
            raise Refusal(
                f"No connection to {self.label} ({self._url.safe(error)}).",
                "Check the server and the address, and try again.",
            ) from None
        except (redis.RedisError, ValueError, OSError) as error:
            raise Refusal(
                f"{self.label}: {self._url.safe(error)[:200]}.",
                "It takes a server that has RedisJSON and is no cluster,"
                " and a user who may SCAN, GET and JSON.MGET, and SELECT a database other than 0.",
            ) from None
