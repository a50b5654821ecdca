"""Reading the table of LangGraph's long-term memory: SqliteStore's and PostgresStore's."""

from inspector.storage.sql.database import SqlDatabase
from inspector.storage.store import ItemRow, Store


class SqlStore(Store):
    """LangGraph's long-term memory in a SQL database.

    `as_bytes` and `as_time` are the dialect's SQL for those forms of a column, `{}`.
    """

    def __init__(self, db: SqlDatabase, as_bytes: str, as_time: str) -> None:
        self._db, self._as_bytes, self._as_time = db, as_bytes, as_time

    def exists(self) -> bool:
        """Whether it is LangGraph's store.

        Other programs have such tables too, so the columns decide.
        """
        return self._db.columns("store") >= {"prefix", "key", "value", "created_at", "updated_at"}

    def prefixes(
        self, *, under: str | None, after: str | None, limit: int
    ) -> list[tuple[str, int]]:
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
        return self._db.portable_query(sql, [*parameters, limit])

    def items(
        self, prefix: str, *, key: str | None, after: str | None, limit: int
    ) -> list[ItemRow]:
        time = self._as_time.format
        expires = time("expires_at") if "expires_at" in self._db.columns("store") else "NULL"
        tests = {"prefix = ?": prefix, "key = ?": key, "key > ?": after}
        asked = {test: operand for test, operand in tests.items() if operand is not None}
        sql = (
            f"SELECT prefix, key, {self._as_bytes.format('value')}, {time('created_at')},"
            f" {time('updated_at')}, {expires} FROM store"
            f" WHERE {' AND '.join(asked)} ORDER BY key LIMIT ?"
        )
        return [ItemRow(*row) for row in self._db.portable_query(sql, [*asked.values(), limit])]
