"""What a user without the inspector would run. Prints one line for each checkpoint.

python -m benchmarks.langgraph_api list|history FILE
"""

import argparse
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks.make_databases import agent, config, counter

GRAPHS = {"long": agent, "deep": counter}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=["list", "history"])
    parser.add_argument("file", type=Path)
    args = parser.parse_args()
    with SqliteSaver.from_conn_string(str(args.file)) as saver:
        if args.work == "list":
            for stored in saver.list(None):
                print(stored.config["configurable"]["thread_id"], stored.checkpoint["ts"])
        else:
            thread = args.file.stem
            for state in GRAPHS[thread].compile(saver).get_state_history(config(thread)):
                print(state.metadata["step"], state.created_at, state.next)


if __name__ == "__main__":
    main()
