"""The address of a MongoDB database, and the connections made from it."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pymongo
from bson.errors import BSONError
from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

from inspector.errors import Refusal
from inspector.sources.mongodb.database import CHECKPOINTS, WRITES, MongoDatabase
from inspector.sources.urls import ServerUrl
from inspector.storage import Address, Database

_DEFAULTS = {CHECKPOINTS: "checkpoints", WRITES: "checkpoint_writes"}
_DATABASE = "checkpointing_db"
_PATIENCE = {"serverSelectionTimeoutMS": 5000, "connectTimeoutMS": 10_000}
_UNAUTHORIZED, _LOGIN_FAILED = 13, 18


class MongoAddress(Address):
    def __init__(self, text: str) -> None:
        self._url = ServerUrl(text, "MongoDB", _DEFAULTS)
        self.label = self.identity = self._url.label
        self.name = self._url.database or _DATABASE
        self.collections = self._url.options

    def open(self) -> Database:
        return MongoDatabase(self)

    def connect(self) -> "pymongo.MongoClient[dict[str, Any]]":
        url = self._url.for_driver
        unsaid: dict[str, Any] = {"appname": "inspector", **_PATIENCE}
        unsaid = {name: v for name, v in unsaid.items() if f"{name.lower()}=" not in url.lower()}
        with self.refusing(), warnings.catch_warnings():
            # The driver only warns of a mistyped option, such as one that asks for TLS.
            warnings.filterwarnings("error", category=UserWarning, module="pymongo")
            return pymongo.MongoClient(url, unicode_decode_error_handler="replace", **unsaid)

    @contextmanager
    def refusing(self) -> Iterator[None]:
        try:
            yield
        except ConnectionFailure as error:
            reason = self._url.safe(error).partition(" (configured timeouts")[0]
            raise Refusal(
                f"No connection to {self.label} ({reason.partition(', Timeout:')[0]}).",
                "Check the server and the address, and try again.",
            ) from None
        except OperationFailure as error:
            reason = self._url.safe(error).partition(", full error")[0]
            way_out = {
                _UNAUTHORIZED: "Name a user with the role `read`.",
                _LOGIN_FAILED: "Check the password. For a user of admin, add ?authSource=admin.",
            }.get(error.code or 0, "Try again, or see the server's log.")
            raise Refusal(f"{self.label}: {reason}.", way_out) from None
        except (PyMongoError, BSONError, ValueError, OSError, UserWarning) as error:
            raise Refusal(f"{self.label}: {self._url.safe(error)}.", "Check the address.") from None
