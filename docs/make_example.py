"""Remake the example page: the demo's wrong answer, its proved cause, and a fork that mends it."""

import contextlib
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).with_name("example.html")
COMMANDS = [
    "demo --no-open",
    "why demo.db return-1207 --says '180 days' --prove",
    "resume demo.db return-1207 --at 4 --set 'messages[-1].content=Returns are taken for 30 days.'",
    "export demo.db return-1207 example.html",
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for command in COMMANDS:
            subprocess.run([sys.executable, "-m", "inspector", *shlex.split(command)], check=True)
        PAGE.write_bytes(Path("example.html").read_bytes())
