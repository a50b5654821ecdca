"""The least that any reader of a whole file does: fetch every row, and unpack it.

    python -m benchmarks.floor FILE

Objects stay bytes, and nothing is kept or printed.
"""

import sqlite3
import sys
from pathlib import Path

import msgspec


def main() -> None:
    unpack = msgspec.msgpack.Decoder().decode
    connection = sqlite3.connect(f"{Path(sys.argv[1]).resolve().as_uri()}?immutable=1", uri=True)
    for table, column in (("checkpoints", "checkpoint"), ("writes", "value")):
        for tag, data in connection.execute(f"SELECT type, {column} FROM {table}"):
            if tag == "msgpack":
                value = unpack(data)
                for held in value["channel_values"].values() if column == "checkpoint" else ():
                    if type(held) is msgspec.msgpack.Ext and held.code == 7:  # A snapshot's list.
                        unpack(held.data)


if __name__ == "__main__":
    main()
