"""The address of a PostgreSQL database, and the connections made from it."""

from collections.abc import Hashable
from typing import Any
from uuid import UUID

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import Format

from inspector.errors import Refusal, Remedy
from inspector.storage.address import Address
from inspector.storage.database import Database
from inspector.storage.writing import Writer

# A server that vanishes is noticed within half a minute.
_TIMEOUTS = {
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 30_000,
}


class _UuidAsText(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> str:
        return str(UUID(bytes=bytes(data)))


class PostgresAddress(Address):
    writable = True

    def __init__(self, conninfo: str) -> None:
        try:
            self._settings: dict[str, Any] = conninfo_to_dict(conninfo)
        except (psycopg.Error, UnicodeError):
            # libpq's message repeats the address, password and all.
            raise Refusal(
                "That is not a valid PostgreSQL address.",
                "Write postgresql://user:password@host:port/database, and percent-encode"
                " any special character in the password.",
            ) from None
        user, host, port, name = map(self._settings.get, ("user", "host", "port", "dbname"))
        if "@" in f"{host}{name}" or not set(str(port or "")) <= set("0123456789,"):
            raise Refusal(
                "The PostgreSQL address has a stray @ or /, or a port that is no number.",
                "In a password, write @ as %40 and / as %2F.",
            )
        server = f"{f'{user}@' if user else ''}{host or ''}{f':{port}' if port else ''}"
        self.label = self.identity = f"postgresql://{server}/{name or ''}"
        self.name = str(name or self.label)

    def _key(self) -> Hashable:
        return frozenset(self._settings.items())  # The label leaves out the schema.

    def open(self) -> Database:
        from inspector.storage.sql.postgres import PostgresDatabase

        return PostgresDatabase(self)

    def writer(self) -> Writer:
        from inspector.storage.sql.writing_postgres import PostgresWriter

        return PostgresWriter(self)

    def check_destination(self) -> None:
        self.writer().close()

    def connect(self) -> psycopg.Connection[Any]:
        settings = {**_TIMEOUTS, "application_name": "inspector", **self._settings}
        settings["client_encoding"] = "utf8"
        # Prepared statements do not survive a transaction pooler.
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **settings)
        connection.adapters.register_loader("uuid", _UuidAsText)
        return connection

    def reason(self, error: psycopg.Error) -> str:
        """Return what the server or the network said, on one line and without the password."""
        reason = " ".join(str(error).partition("\nLINE ")[0].split())
        password = self._settings.get("password")
        return reason.replace(str(password), "***") if password else reason

    @staticmethod
    def is_lost(error: psycopg.Error) -> bool:
        """Return whether the network failed, or the server ended the session."""
        state = error.sqlstate or "08"
        return isinstance(error, psycopg.OperationalError) and state.startswith(("08", "57P"))

    def refusal(self, error: psycopg.Error) -> Refusal:
        reason = self.reason(error)
        if self.is_lost(error):
            return Refusal(
                f"No connection to {self.label} ({reason}).",
                "Check the server and the address, and try again.",
            )
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            return self.read_only("takes no writes")
        if isinstance(error, psycopg.errors.InsufficientPrivilege):
            way_out = "Use a role that may do that."
        elif isinstance(error, psycopg.OperationalError):  # A timeout, a conflict, a full disk.
            way_out = "Try again, or see the server's log."
        else:
            way_out = "Check that LangGraph wrote these tables."
        return Refusal(f"{self.label}: {reason}.", way_out)

    def read_only(self, why: str) -> Refusal:
        return Refusal(
            f"{self.label} {why}: it is read-only.",
            "Store the thread in a SQLite file, or name a server and role that may write.",
            Remedy("into", "FILE"),
        )
