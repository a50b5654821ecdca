"""Reading the table of LangGraph's long-term memory: SqliteStore's and PostgresStore's."""

from typing import NamedTuple

from inspector.storage import Database, is_postgres
from inspector.storage.database import portable_query

_UTC = """to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US')"""


class ItemRow(NamedTuple):
    """`prefix` is the namespace joined by dots, and `value` is JSON. Times are in UTC."""

    prefix: str
    key: str
    value: bytes
    created: str | None
    updated: str | None
    expires: str | None


def _columns(db: Database) -> set[str]:
    if is_postgres(db.target):
        sql = "SELECT attname::text FROM pg_attribute WHERE attrelid = to_regclass('store')"
    else:
        sql = "SELECT name FROM pragma_table_info('store')"
    return {name for (name,) in db.query(sql)}


def has_store(db: Database) -> bool:
    """Other programs have tables called `store` too, so the columns decide."""
    return _columns(db) >= {"prefix", "key", "value", "created_at", "updated_at"}


def prefixes(
    db: Database, *, under: str | None, after: str | None, limit: int
) -> list[tuple[str, int]]:
    """Namespaces in order, each with its number of items."""
    tests, parameters = ["1 = 1"], list[object]()
    if under is not None:
        tests.append("substr(prefix || '.', 1, CAST(? AS INTEGER)) = ?")
        parameters += [len(under) + 1, f"{under}."]
    if after is not None:
        tests.append("prefix > ?")
        parameters.append(after)
    sql = (
        f"SELECT prefix, count(*) FROM store WHERE {' AND '.join(tests)}"
        " GROUP BY prefix ORDER BY prefix LIMIT ?"
    )
    return portable_query(db, sql, [*parameters, limit])


def item_rows(
    db: Database, prefix: str, *, key: str | None, after: str | None, limit: int
) -> list[ItemRow]:
    """The items of exactly that namespace, in the order of their keys."""
    if is_postgres(db.target):
        value, time = "convert_to(value::text, 'UTF8')", _UTC
    else:
        value, time = "CAST(value AS BLOB)", "CAST({} AS TEXT)"
    expires = time.format("expires_at") if "expires_at" in _columns(db) else "NULL"
    tests = {"prefix = ?": prefix, "key = ?": key, "key > ?": after}
    asked = {test: operand for test, operand in tests.items() if operand is not None}
    sql = (
        f"SELECT prefix, key, {value}, {time.format('created_at')}, {time.format('updated_at')},"
        f" {expires} FROM store WHERE {' AND '.join(asked)} ORDER BY key LIMIT ?"
    )
    return list(map(ItemRow._make, portable_query(db, sql, [*asked.values(), limit])))
