"""Time a step in an editor: the move, then its frames, its scopes and their variables.

    python -m benchmarks.editor FOLDER

FOLDER is the one that benchmarks.commands filled.
"""

import argparse
import statistics
import time
from pathlib import Path

import psutil

from benchmarks.timing import ENVIRONMENT, print_table
from tests.support.dap import Editor

STEPS = 200
TARGET_MS = 30


def time_steps(database: Path) -> list[str]:
    began, editor = time.perf_counter(), Editor(env=ENVIRONMENT)
    try:
        editor.start({"database": str(database)})
        editor.frames()
        opening, adapter, times = (
            time.perf_counter() - began,
            psutil.Process(editor.process.pid),
            [],
        )
        spent = sum(adapter.cpu_times()[:2])
        for _ in range(STEPS):
            began = time.perf_counter()
            editor.move("stepBack")
            scopes = editor.scopes()
            assert editor.variables(scopes["State"]) and editor.variables(scopes["Changed"])
            times.append((time.perf_counter() - began) * 1000)
        cpu = (sum(adapter.cpu_times()[:2]) - spent) * 1000 / STEPS
    finally:
        editor.close()
    figures = statistics.median(times), statistics.quantiles(times, n=20)[-1], cpu, TARGET_MS
    return [database.name, f"{opening:.2f} s", *(f"{figure:.1f} ms" for figure in figures)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.resolve()
    header = ("database", "first stop", "step, median", "95th percentile", "its CPU", "target")
    print_table(header, (time_steps(folder / "1" / name) for name in ("long.db", "deep.db")))


if __name__ == "__main__":
    main()
