"""Remake the example page: the demo's failed refund, beside the fork that mends it."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

PAGE = Path(__file__).with_name("example.html")
COMMANDS = [
    "demo --no-open",
    "resume demo.db refund-4812 --at 3 --set order.discount=0.2",
    "export demo.db refund-4812 example.html",
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for command in COMMANDS:
            subprocess.run([sys.executable, "-m", "inspector", *command.split()], check=True)
        PAGE.write_bytes(Path("example.html").read_bytes())
