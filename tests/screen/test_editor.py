"""The command that opens the user's editor."""

import os
from types import SimpleNamespace

import pytest

from inspector.tui import editor

FILE = os.path.abspath("graph.py")


@pytest.mark.parametrize(
    ("system", "setting", "expected"),
    [
        ("posix", "", ["vi", "+7", FILE]),
        ("posix", "'/opt/my editor/code' -w", ["/opt/my editor/code", "-w", "-g", f"{FILE}:7"]),
        ("nt", "", ["notepad", FILE]),
        ("nt", r'"C:\Program Files\vim.exe" -f', [r"C:\Program Files\vim.exe", "-f", "+7", FILE]),
        ("nt", "Code.cmd --wait", ["Code.cmd", "--wait", "-g", f"{FILE}:7"]),
    ],
)
def test_the_setting_is_read_as_its_system_writes_it(monkeypatch, system, setting, expected):
    surroundings = SimpleNamespace(name=system, environ={"EDITOR": setting}, path=os.path)
    monkeypatch.setattr(editor, "os", surroundings)
    monkeypatch.setenv("PATH", "")
    assert editor.editor_command("graph.py", 7) == expected
