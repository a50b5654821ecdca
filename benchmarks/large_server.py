"""Start a PostgreSQL server on loopback that holds a million checkpoints, and print its URL.

    python -m benchmarks.large_server FOLDER      # fills FOLDER on first use; ctrl+C stops it

It holds the threads of wide.db at scale 10, and `long` and `deep` at scale 1, from PostgresSaver.
"""

import argparse
import contextlib
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from tests.support.postgres import PostgresServer, run_sql

COPIES = 1000
TABLES = {
    "checkpoints": "checkpoint_id, parent_checkpoint_id, type, checkpoint, metadata",
    "checkpoint_blobs": "channel, version, type, blob",
    "checkpoint_writes": "checkpoint_id, task_id, idx, channel, type, blob, task_path",
}


def fill(url: str) -> None:
    from langgraph.checkpoint.postgres import PostgresSaver

    from benchmarks.make_databases import record_deep, record_long, record_tickets

    with PostgresSaver.from_conn_string(url) as saver:
        saver.setup()
        record_long(saver, scale=1)
        record_deep(saver, scale=1)
        record_tickets(saver)
    for table, columns in TABLES.items():
        run_sql(
            url,
            f"WITH real AS MATERIALIZED (SELECT * FROM {table} WHERE thread_id LIKE 'ticket-%')"
            f" INSERT INTO {table} (thread_id, {columns})"
            f" SELECT thread_id || '-' || copy, {columns}"
            f" FROM generate_series(1, {COPIES - 1}) copy, LATERAL (SELECT * FROM real OFFSET 0) r",
        )
    run_sql(url, "VACUUM ANALYZE")


@contextlib.contextmanager
def large_server(folder: Path) -> Iterator[str]:
    folder.mkdir(parents=True, exist_ok=True)
    server = PostgresServer(folder)
    server.start()
    try:
        if not run_sql(server.url(), "SELECT 1 FROM pg_database WHERE datname = 'large'"):
            run_sql(server.url(), "DROP DATABASE IF EXISTS unfinished")
            run_sql(server.url(), "CREATE DATABASE unfinished")
            fill(server.url("unfinished"))
            run_sql(server.url(), "ALTER DATABASE unfinished RENAME TO large")
        yield server.url("large")
    finally:
        server.stop()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with large_server(parser.parse_args().folder) as url, contextlib.suppress(KeyboardInterrupt):
        print(url, flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
