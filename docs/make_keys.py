"""Remake the list of keys, which ends screen.md, from the table of actions: `make docs`."""

from itertools import groupby
from pathlib import Path

from inspector.tui.actions import ACTIONS

PAGE = Path(__file__).with_name("screen.md")
HEADING = "\n## Keys\n"
INTRO = """
These work whichever pane has focus, except while you type. `Tab` moves between panes; the arrows,
`j`, `k`, `Home`, `End` and the page keys move within one, and `Enter` opens a row. The mouse does
the same. An action with no key is in the palette.

The function keys are VS Code's. Its own terminal keeps them unless you set
`terminal.integrated.sendKeybindingsToShell`, and some desktops keep F10 and F11.
"""


def page() -> str:
    text = PAGE.read_text(encoding="utf-8").partition(HEADING)[0] + HEADING + INTRO
    for group, actions in groupby(ACTIONS.values(), key=lambda action: action.group):
        text += f"\n### {group}\n\n| Key | Action |\n|---|---|\n"
        for action in actions:
            text += f"| {' '.join(f'`{key}`' for key in action.key_names)} | {action.title} |\n"
    return text


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
