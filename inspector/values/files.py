"""An agent's virtual files and its todo list, as Deep Agents and LangChain keep them."""

from typing import Any, NamedTuple

from inspector.values.content import size_text
from inspector.values.decode import opened
from inspector.values.model import Value

_FILE_FIELDS = {"content", "encoding", "mimeType", "created_at", "modified_at"}
_TODO_MARKS = {"completed": "✓", "in_progress": "▸", "pending": "○"}


class File(NamedTuple):
    path: str
    text: str | None
    """None if it is binary."""
    size: int
    """In characters, or in bytes if it is binary."""

    @property
    def extent(self) -> str:
        """Its size, such as `12 lines` or `binary, 3 kB`."""
        if self.text is None:
            return f"binary, {size_text(self.size)}"
        count = self.text.count("\n") + (not self.text.endswith("\n")) if self.text else 0
        return f"{count:,} line{'s' * (count != 1)}"


class Todo(NamedTuple):
    text: str
    status: str
    """`pending`, `in_progress` or `completed`."""

    @property
    def mark(self) -> str:
        return _TODO_MARKS[self.status]


def as_file(key: Any, value: Value) -> File | None:
    """Return the file that a map holds under `key`, if that is one."""
    if not isinstance(key, str) or type(value := opened(value)) is not dict:
        return None
    if "content" not in value or not value.keys() <= _FILE_FIELDS:
        return None
    if not (key.startswith("/") or value.get("encoding") in ("utf-8", "base64")):
        return None
    content = value["content"]
    if isinstance(content, list) and all(isinstance(line, str) for line in content):
        content = "\n".join(content)  # The earlier format.
    if isinstance(content, bytes):
        return File(key, None, len(content))
    if not isinstance(content, str):
        return None
    if value.get("encoding") == "base64":
        return File(key, None, len(content.rstrip("=")) * 3 // 4)
    return File(key, content, len(content))


def files_in(value: Value) -> list[File] | None:
    """Return the files of a map of files, or else None.

    A path that is being deleted is left out.
    """
    if type(value := opened(value)) is not dict:
        return None
    files = []
    for key, item in value.items():
        if file := as_file(key, item):
            files.append(file)
        elif item is not None:
            return None
    return files or None


def as_todo(value: Value) -> Todo | None:
    if type(value) is not dict or value.keys() != {"content", "status"}:
        return None
    text, status = value["content"], value["status"]
    is_todo = isinstance(text, str) and isinstance(status, str) and status in _TODO_MARKS
    return Todo(text, status) if is_todo else None


def todos_in(value: Value) -> list[Todo] | None:
    """Return the items of a todo list, or else None."""
    value = opened(value)
    if not (isinstance(value, list) and value and all(map(as_todo, value))):
        return None
    return list(filter(None, map(as_todo, value)))
