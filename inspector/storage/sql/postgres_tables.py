"""Telling whether a PostgreSQL database holds LangGraph's tables, and shows all of their rows."""

from typing import NamedTuple

from inspector.errors import Refusal
from inspector.storage.sql.database import SqlDatabase

_SAVERS = (
    "to_regclass('checkpoints'), to_regclass('checkpoint_blobs'), to_regclass('checkpoint_writes')"
)


class Tables(NamedTuple):
    has_task_path: bool
    id_type: str
    """`text`, or in an Agent Server's tables `uuid`."""
    filtered: list[str]
    """Those that row-level security applies to."""


def find_tables(db: SqlDatabase) -> Tables | None:
    """Return what the saver's tables are like, or None if it has not created them yet."""
    columns = db.query(
        "SELECT relname::text, attname::text, atttypid::regtype::text"
        " FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid"
        f" WHERE attrelid IN ({_SAVERS}, to_regclass('store_migrations'))"
    )
    tables = {table for table, _, _ in columns}
    if "checkpoint_blobs" not in tables:
        if "store_migrations" not in tables:
            _refuse_unless_empty(db)
        return None
    types = {name: type for table, name, type in columns if table == "checkpoints"}
    id_type = types.get("checkpoint_id")
    if id_type not in ("text", "uuid") or types.get("thread_id") != id_type:
        raise Refusal(
            f"The checkpoint tables in {db.label} are not those of PostgresSaver.",
            "Read those of ShallowPostgresSaver, or of any other, through saver:FILE.py:NAME.",
        )
    return Tables(("checkpoint_writes", "task_path", "text") in columns, id_type, _filtered(db))


def _filtered(db: SqlDatabase) -> list[str]:
    """Return the tables that row-level security applies to.

    Rows that a policy hides look like rows that were never written.
    """
    found = db.query(
        "SELECT relname::text, pg_relation_size(oid) > 0 FROM pg_class"
        f" WHERE oid IN ({_SAVERS}) AND row_security_active(oid) ORDER BY 1"
    )
    for table, has_rows in found:
        if has_rows and not db.query(f"SELECT 1 FROM {table} LIMIT 1"):
            raise Refusal(
                f"Row-level security hides every row of {table} in {db.label}.",
                "Use a role that a policy lets read it, or one with BYPASSRLS.",
            )
    return [table for table, _ in found]


def _refuse_unless_empty(db: SqlDatabase) -> None:
    found = db.query(
        "SELECT schemaname::text, tablename::text FROM pg_tables"
        " WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"
        " ORDER BY tablename <> 'checkpoint_blobs', 1, 2 LIMIT 8"
    )
    if found and found[0][1] == "checkpoint_blobs":
        raise Refusal(
            f"The checkpoint tables of {db.label} are in the schema {found[0][0]}.",
            f"Add ?options=-csearch_path%3D{found[0][0]} to the address,"
            " and use a role that has USAGE on that schema.",
        )
    if found:
        raise Refusal(
            f"{db.label} is not a LangGraph checkpoint database:"
            f" its tables are {', '.join(table for _, table in found)}.",
            "Give the address that your app passes to PostgresSaver.",
        )
