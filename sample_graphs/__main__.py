"""`python -m sample_graphs FILE` records every sample in a new SQLite file."""

import argparse
from pathlib import Path

from sample_graphs.recorder import record_file

parser = argparse.ArgumentParser(prog="python -m sample_graphs", description=__doc__)
parser.add_argument("file", type=Path, metavar="FILE")
file = parser.parse_args().file
try:
    file.touch(exist_ok=False)
except OSError as error:
    parser.error(f"cannot create {file}: {error.strerror}")
record_file(str(file.resolve()))
