"""Measure the page of the thread of 1,000 steps: writing it, its size, opening it, and a step.

    python -m benchmarks.page FOLDER

FOLDER is the one that benchmarks.commands filled. It needs Chromium.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.timing import INSPECTOR, measure, print_table
from tests.support.browser import browsing

PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


async def time_reading(file: Path) -> tuple[float, float]:
    async with browsing(file) as page:
        opening = await page.evaluate(f"{PAINTED}.then(() => performance.now())")
        await page.keyboard.press("3")
        steps = []
        for _ in range(30):
            began = time.perf_counter()
            await page.keyboard.press("p")
            await page.evaluate(PAINTED)
            steps.append((time.perf_counter() - began) * 1000)
    return opening, statistics.median(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    database = parser.parse_args().folder.resolve() / "1" / "long.db"
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "long.html"
        writing = measure([INSPECTOR, "export", database, "latest", file])
        opening, step = asyncio.run(time_reading(file))
        size = file.stat().st_size / 1e6
    figures = f"{writing.seconds:.1f} s", f"{size:.1f} MB", f"{opening:.0f} ms", f"{step:.0f} ms"
    print_table(("writing", "size", "opening", "a step"), [figures])


if __name__ == "__main__":
    main()
