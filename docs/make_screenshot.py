"""Make the README's screenshot from the demo: `make docs`."""

import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.screen import opened


async def screenshot(database: Path) -> str:
    async with opened(database, "return-1207", size=(120, 38)) as screen:
        await screen.press("W", "enter", "W", "enter", "enter")
        await screen.until("times with it", "results")
        await screen.settle()
        svg = screen.app.export_screenshot(title="inspector demo")
    # The picture loads no font from anywhere, and keeps its spaces in any viewer.
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", "DejaVu Sans Mono, Menlo, Consolas,")
    return svg.replace("<text ", '<text xml:space="preserve" ')


def main() -> None:
    with TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        database = Path(folder, "demo.db")
        subprocess.run(
            [sys.executable, "-m", "inspector", "demo", database, "--no-open"], check=True
        )
        picture = asyncio.run(screenshot(database))
    Path(__file__).with_name("screenshot.svg").write_text(picture, encoding="utf-8")


if __name__ == "__main__":
    main()
