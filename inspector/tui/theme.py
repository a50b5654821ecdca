"""The two themes, and the colour of each role that text can have."""

from functools import cache

from rich.style import Style
from textual.theme import Theme

DARK = Theme(
    "dark",
    primary="#4daafc",
    accent="#4daafc",
    success="#73c991",
    warning="#e2c08d",
    error="#f48771",
    foreground="#d4d4d4",
    background="#1b1d21",
    surface="#1b1d21",
    panel="#2a2d34",
    variables={"frame": "#484d57", "muted": "#8d939e", "cursor": "#0b4470"},
)
LIGHT = Theme(
    "light",
    primary="#005fb8",
    accent="#005fb8",
    success="#1a7f37",
    warning="#8a5a00",
    error="#c42b1c",
    foreground="#24292f",
    background="#fdfdfd",
    surface="#fdfdfd",
    panel="#e8eaee",
    dark=False,
    variables={"frame": "#b4b9c2", "muted": "#646b76", "cursor": "#cfe5fb"},
)

# Role: dark, light.
_ROLES = {
    "page": tuple(f"{theme.foreground} on {theme.background}" for theme in (DARK, LIGHT)),
    "bar": tuple(f"on {theme.panel}" for theme in (DARK, LIGHT)),
    "frame": tuple(theme.variables["frame"] for theme in (DARK, LIGHT)),
    "bold": ("bold", "bold"),
    "underline": ("underline", "underline"),
    "dim": ("#8d939e", "#646b76"),
    "faint": ("#666d79", "#959ca7"),
    "accent": ("#4daafc", "#005fb8"),
    "key": ("#9cdcfe", "#0a3f8f"),
    "node": ("#dcdcaa", "#795e26"),
    "string": ("#ce9178", "#a31515"),
    "number": ("#b5cea8", "#08734c"),
    "keyword": ("#c586c0", "#8a1fa8"),
    "good": ("#73c991", "#1a7f37"),
    "warn": ("#e2c08d", "#8a5a00"),
    "bad": ("#f48771", "#c42b1c"),
    "added": ("#b6f0c2 on #1f4a2c", "#0f5323 on #c9f2d0"),
    "removed": ("#ffc1b8 on #5a2626", "#82071e on #ffd7d5"),
    "cursor": tuple(f"on {theme.variables['cursor']}" for theme in (DARK, LIGHT)),
    "resting": ("on #30343c", "on #e8eaee"),
    "recorded": ("#8d939e", "#646b76"),
    "live": ("bold #ffffff on #c2410c", "bold #ffffff on #c2410c"),
}


@cache
def style_of(roles: str, dark: bool) -> Style:
    """Return the style of some roles from the table above, given with spaces between."""
    return Style.parse(" ".join(_ROLES[role][not dark] for role in roles.split()) or "none")
