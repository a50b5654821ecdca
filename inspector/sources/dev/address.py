"""The address of a `.langgraph_api` folder."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.sources.dev.files import JAVASCRIPT_FILES, PYTHON_FILES
from inspector.storage import Address, Database

if TYPE_CHECKING:
    from inspector.sources.dev.feed import DevFeed

FOLDER = ".langgraph_api"


class DevAddress(Address):
    file: Path

    def __init__(self, folder: str) -> None:
        self.label = folder
        self._folder = Path(os.path.realpath(os.path.expanduser(folder)))
        self.name = f"{self._folder.parent.name}/{self._folder.name}"
        self.identity = str(self._folder)
        python, javascript = (
            max(_written(self._folder / name) for name in names)
            for names in (PYTHON_FILES, JAVASCRIPT_FILES)
        )
        self._is_javascript = javascript > python
        self.file = self._folder / (JAVASCRIPT_FILES if self._is_javascript else PYTHON_FILES)[0]
        self._feed: DevFeed | None = None

    @property
    def home(self) -> Path:
        return self._folder.parent

    def open(self) -> Database:
        from inspector.sources.dev.javascript import JavaScriptFeed
        from inspector.sources.dev.python import PythonFeed
        from inspector.sources.mirror import Mirror

        # The files are read whole, so all that is opened from here shares one reading of them.
        kind = JavaScriptFeed if self._is_javascript else PythonFeed
        self._feed = self._feed or kind(self._folder, self.label)
        return Mirror(self, self._feed)


def dev_address(path: str) -> DevAddress | None:
    """Return the dev server's address for its folder, one of its files, or its project."""
    place = os.path.expanduser(path)
    if os.path.isfile(place):
        name = os.path.basename(place)
        is_its_file = name.endswith((".pckl", ".pckl.tmp")) or name in JAVASCRIPT_FILES
        path = os.path.dirname(path) or "."
        return DevAddress(path) if is_its_file and _is_dev_folder(path) else None
    inner = os.path.normpath(os.path.join(path, FOLDER))
    return next((DevAddress(f) for f in (inner, path) if path and _is_dev_folder(f)), None)


def _is_dev_folder(path: str) -> bool:
    folder = Path(os.path.abspath(os.path.expanduser(path)))
    files = (folder / name for name in (*PYTHON_FILES[:-1], *JAVASCRIPT_FILES))
    return os.path.isdir(folder) and (folder.name == FOLDER or any(map(os.path.exists, files)))


def _written(file: Path) -> float:
    return os.path.getmtime(file) if os.path.exists(file) else 0
