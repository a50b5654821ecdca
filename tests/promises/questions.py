"""What both the release and today's code are asked, and the project in which they are."""

import json
import shutil
from pathlib import Path

from tests.support.models import Reply

STORED = Path(__file__).with_name("stored")

QUESTIONS = [
    "threads state.db",
    "threads export.db",
    "history state.db t",
    "history state.db cheaper",
    "history export.db approved",
    "show state.db t",
    "show state.db t --at 0",
    "show state.db cheaper",
    "show export.db approved",
    "diff state.db t",
    "diff state.db approved",
    "blame state.db cheaper order.price",
    "eval state.db t len(messages)",
    "search state.db 4812",
    "compare state.db t cheaper",
    "problems state.db",
    "stats state.db t",
]
# These run code, in this order.
CHANGES = [
    "verify state.db t --all",
    "fork state.db cheaper --name again",
    "resume state.db cheaper --steps 1",
    "resume state.db cheaper --answer false",
]


def reply(request):
    return Reply("Let me look.", calls=[("look_up", {"number": 4812})])


def lay_out(folder):
    shutil.copy(Path(__file__).with_name("shop.py"), folder)
    (folder / "langgraph.json").write_text('{"graphs": {"shop": "./shop.py:builder"}}')


def without_folder(printed, folder):
    return printed.replace(json.dumps(str(folder / "_"))[1:-2], "")
