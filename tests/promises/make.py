"""Writes `stored/` with a released inspector. README.md says how to run it."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver

from tests.promises.questions import CHANGES, QUESTIONS, STORED, lay_out, reply, without_folder
from tests.promises.shop import builder
from tests.support.models import ModelServer

SAVE_MARKS = """
from inspector.debugger.saved import *
from inspector.history import History
from inspector.storage import open_database

with open_database("state.db") as db:
    points = [("node", "price", ("till",)), ("change", "refund"), ("condition", "refund > 50")]
    points += [("error", "", None, False), ("interrupt",)]
    bookmark = Bookmark("t", History(db, "t").head.id, "Zoë's refund")
    save(db, Saved(1, tuple(Breakpoint(*p) for p in points), ("order.price",), (bookmark,)))
    print(saved_file(db))
"""


def main(release, folder):
    environment = os.environ | {"PYTHONPATH": release, "XDG_STATE_HOME": str(folder)}

    def python(*words):
        command = [sys.executable, *words]
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    def answers(lines):
        printed = (python("-m", "inspector", *line.split(), "--json") for line in lines)
        return {
            line: json.loads(without_folder(text, folder))
            for line, text in zip(lines, printed, strict=True)
        }

    lay_out(folder)
    with SqliteSaver.from_conn_string(str(folder / "state.db")) as saver:
        asked = {"messages": [("user", "Refund order 4812, please.")]}
        builder.compile(saver).invoke(asked, {"configurable": {"thread_id": "t"}})
    answers(
        [
            "fork state.db t --at 2 --set order.price=80 --name cheaper",
            "resume state.db t --answer true --name approved",
            "export state.db approved export.db",
            "verify state.db t --all --write-test test_steps.py",
        ]
    )
    for name in ("state.db", "export.db", "test_steps.db"):
        shutil.copyfile(folder / name, STORED / name)
    shutil.copyfile(folder / "test_steps.py", STORED / "test_steps.py.txt")
    shutil.copyfile(python("-c", SAVE_MARKS).strip(), STORED / "marks.json")
    lines = [
        f"{json.dumps(line)}: {json.dumps(answer)}"
        for line, answer in answers([*QUESTIONS, *CHANGES]).items()
    ]
    (STORED / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    with ModelServer(reply) as server, tempfile.TemporaryDirectory() as folder:
        os.environ["MODEL_URL"] = server.url
        STORED.mkdir()
        main(os.path.abspath(sys.argv[1]), Path(folder))
