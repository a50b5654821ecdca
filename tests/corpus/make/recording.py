"""Runs the scenarios against a real checkpointer, and writes expected.json beside it."""

import argparse
import contextlib
import importlib.metadata
import json
import logging
import pathlib
import sqlite3
import subprocess
import warnings

from harness import SCENARIOS, Run
from langgraph.checkpoint.sqlite import SqliteSaver
from oracle import oracle

PACKAGES = [
    "langgraph",
    "langgraph-checkpoint",
    "langgraph-checkpoint-sqlite",
    "langgraph-checkpoint-postgres",
    "langgraph-prebuilt",
    "langchain-core",
    "langchain",
]


class Sqlite:
    unused = "langgraph-checkpoint-postgres"

    def __init__(self, out, serde):
        self.path = out / "state.db"
        for suffix in ("", "-wal", "-shm"):
            (out / f"state.db{suffix}").unlink(missing_ok=True)
        self.conn = sqlite3.connect(self.path, check_same_thread=False)
        self.saver = SqliteSaver(self.conn, serde=serde)

    def stores_task_path(self):
        return any(
            row[1] == "task_path"
            for row in self.conn.execute("PRAGMA table_info(writes)").fetchall()
        )

    def async_saver(self):
        from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

        return AsyncSqliteSaver.from_conn_string(str(self.path))

    def finish(self):
        self.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.conn.close()


class Postgres:
    unused = "langgraph-checkpoint-sqlite"

    def __init__(self, out, url):
        import psycopg
        from langgraph.checkpoint.postgres import PostgresSaver

        self.path, self.url = out / "dump.sql", url
        self.conn = psycopg.connect(url, autocommit=True, row_factory=psycopg.rows.dict_row)
        self.saver = PostgresSaver(self.conn)
        self.saver.setup()
        assert not list(self.saver.list(None, limit=1)), "the database must be empty"

    def stores_task_path(self):
        column = "SELECT 1 FROM information_schema.columns WHERE column_name = 'task_path'"
        return bool(self.conn.execute(column).fetchone())

    def async_saver(self):
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

        return AsyncPostgresSaver.from_conn_string(self.url)

    def finish(self):
        self.conn.close()
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--inserts", self.url])
        lines = dump.splitlines(keepends=True)
        self.path.write_bytes(
            b"".join(x for x in lines if not x.startswith((b"\\restrict", b"\\unrestrict")))
        )


def installed_versions(skip):
    found = {}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            if package != skip:
                found[package] = importlib.metadata.version(package)
    return found


def main(cases=None):
    """Command line. `cases` maps a case name to a function giving (serde, extra keys)."""
    parser = argparse.ArgumentParser()
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("--case", default="main")
    parser.add_argument("--postgres", metavar="URL", help="an empty database")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    args.out.mkdir(parents=True, exist_ok=True)
    serde, extra = cases[args.case]() if args.case in (cases or {}) else (None, {})
    backend = Postgres(args.out, args.postgres) if args.postgres else Sqlite(args.out, serde)
    threads = {}
    for case, thread_id, name, status, fn, params in SCENARIOS:
        if case == args.case:
            run = Run(backend, thread_id)
            fn(run, **params)
            threads[str(thread_id)] = oracle(run, name, status)
    backend.finish()

    expected = {"writer": installed_versions(backend.unused), **extra, "threads": threads}
    text = json.dumps(expected, ensure_ascii=False, allow_nan=False, indent=1)
    (args.out / "expected.json").write_text(text + "\n", encoding="utf-8")
    total = sum(len(t["checkpoints"]) for t in threads.values())
    print(f"{args.out.name}: {len(threads)} threads, {total} checkpoints")
