"""Widgets that draw their own lines, and keep them.

At each paint, Textual works out the borders, colours and opacity of every widget near the change,
and of all that lie behind them. That would be most of a step's time, and these need none of it.
"""

from functools import lru_cache
from typing import Any, NamedTuple, Self

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.color import TRANSPARENT, Color
from textual.filter import ANSIToTruecolor
from textual.geometry import Offset, Region
from textual.screen import ModalScreen, Screen
from textual.strip import Strip
from textual.widget import Widget

from inspector.tui.theme import DARK, style_of
from inspector.tui.typesetting import fit, merged, width_of
from inspector.views.rows import Spans


class Look(NamedTuple):
    """What every line depends on. Asking Textual for it line by line is slow."""

    width: int = 0
    """Without the scroll bar."""
    height: int = 0
    scrolled: Offset = Offset()
    focused: bool = False
    dark: bool = True


class Canvas(Widget):
    ALLOW_SELECT = False
    look = Look()
    """As of the last paint."""
    _strips: dict[int, Strip] | None = None

    def line(self, y: int) -> Strip:
        """Return a line, `look.width` wide. It is kept until `refresh` or a new look."""
        raise NotImplementedError

    @property
    def is_lit(self) -> bool:
        return self.has_focus

    def refresh(self, *regions: Region, **options: Any) -> Self:
        if not regions:
            self._strips = None
        elif self._strips:
            for y in (y for region in regions for y in region.line_range):
                self._strips.pop(y, None)
        return super().refresh(*regions, **options)

    def render_lines(self, crop: Region) -> list[Strip]:
        width, height = self.outer_size
        width -= self.show_vertical_scrollbar
        look = Look(width, height, self.scroll_offset, self.is_lit, self.app.theme == DARK.name)
        if look != self.look or self._strips is None:
            self.look, self._strips = look, {}
        kept = self._strips
        if missing := [y for y in crop.line_range if y not in kept]:
            # No role has a colour of the terminal's own, so only such as NO_COLOR have work to do.
            filters = [f for f in self.get_line_filters() if not isinstance(f, ANSIToTruecolor)]
            for y in missing:
                kept[y] = self.line(y)
                for filter in filters:
                    kept[y] = kept[y].apply_filter(filter, TRANSPARENT)
        if crop.x == 0 and crop.width >= width:
            return [kept[y] for y in crop.line_range]
        return [kept[y].crop(crop.x, crop.right) for y in crop.line_range]


class Backdrop(Canvas, Screen[None]):
    """The screen behind the panes."""

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # No style depends on whether a dialog is up.

    def line(self, y: int) -> Strip:
        # One strip for each line, since a strip remembers only a few ways in which it was cut.
        return strip([(" " * self.look.width, "")], "", self.look.dark)


class Veil(Canvas, ModalScreen[None]):
    """The screen behind a dialog: the one below it, faded."""

    # Textual takes these, and default styles, from the first base class alone.
    COMPONENT_CLASSES = Screen.COMPONENT_CLASSES
    _below: list[Strip] | None = None

    def render_lines(self, crop: Region) -> list[Strip]:
        self._below = None
        return super().render_lines(crop)

    def line(self, y: int) -> Strip:
        if self._below is None:
            stack = self.app.screen_stack
            below = stack[stack.index(self) - 1] if self in stack else stack[0]
            self._below = below._compositor.render_strips()
        width, dark = self.look.width, self.look.dark
        segments = self._below[y] if y < len(self._below) else ()
        faded = Strip(Segment(text, _faded(style, dark)) for text, style, _ in segments)
        return faded.adjust_cell_length(width, style_of("page", dark))


@lru_cache(maxsize=256)
def _faded(style: Style | None, dark: bool) -> Style:
    page = style_of("page", dark)
    style, veil = page + style, Color.from_rich_color(page.bgcolor).with_alpha(0.6)
    colours = ((Color.from_rich_color(c) + veil).rich_color for c in (style.color, style.bgcolor))
    return style.clear_meta_and_links() + Style.from_color(*colours)


class Holder(Widget):
    """A widget that only places its children."""

    def render_lines(self, crop: Region) -> list[Strip]:
        return []


@lru_cache(maxsize=1024)
def drawn(spans: Spans, right: Spans, width: int, backdrop: str, dark: bool) -> Strip:
    """Return one line, of which `right` gets up to half. The spans must be tuples, to be cached."""
    aside = min(width_of(right) + 2, width // 2) if right else 0
    fitted = fit(spans, width - aside)
    if aside:
        fitted += [*fit([(" ", ""), *right], aside - 1), (" ", "")]
    return strip(fitted, backdrop, dark, width)


def strip(spans: Spans, backdrop: str, dark: bool, width: int | None = None) -> Strip:
    """Return spans as Textual draws them. Give their `width` if it is known."""
    styled = [Segment(t, style_of(f"page {backdrop} {role}", dark)) for t, role in merged(spans)]
    return Strip(styled, width)
