"""The least that finding a server's failed threads takes: one query for the stored errors.

    python -m benchmarks.bare_query URL

It does not ask whether a thread has gone on since, and misses writes that were never applied.
"""

import sys

import psycopg


def main() -> None:
    with psycopg.connect(sys.argv[1]) as connection:
        sql = "SELECT DISTINCT thread_id FROM checkpoint_writes WHERE channel = '__error__'"
        print("\n".join(thread for (thread,) in connection.execute(sql)))


if __name__ == "__main__":
    main()
