"""A change as lines of plain segments, which a command or a pane wraps and colours."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from inspector.analysis.diff.values import Change, diff_values
from inspector.analysis.diff.words import Segment, SegmentKind, word_diff
from inspector.history.wording import counted
from inspector.values import Obj, Text, Value, children, format_path, opened, preview, printable
from inspector.values.messages import as_message

MARKS = {"added": "+", "removed": "-", "changed": "~", "moved": "↕"}
LONGEST = 2000

_SHORT_TEXT = 30
_ONE_LINE = 100
_MOST_PARTS = 50
_MOST_LEVELS = 4
_ARROW = Segment("same", " → ")


class Line(NamedTuple):
    """All text is printable. Only a change's first line has depth 0; it goes with `change.by`."""

    depth: int
    mark: str
    label: str
    segments: tuple[Segment, ...]
    words: bool = False
    """Whether it is running text, whose removed and added words need brackets or colour."""


def describe(change: Change, longest: int | None = LONGEST, depth: int = 0) -> Iterator[Line]:
    """Every place that differs is shown.

    A single run of more than `longest` characters that came or went loses its middle, and a
    collection that came or went its later items, each with a count. None keeps everything.
    """
    mark, label = MARKS[change.kind], printable(format_path(change.path))
    old, new = change.old, change.new
    if change.kind == "moved":
        note = f"from {printable(format_path(change.old_path))}  {preview(new, _ONE_LINE)}"
        yield Line(depth, mark, label, (Segment("same", note),))
    elif change.kind == "added":
        yield from _whole(depth, mark, label, "added", new, longest)
    elif change.kind == "removed":
        yield from _whole(depth, mark, label, "removed", old, longest)
    elif isinstance(old, dict) and isinstance(new, dict) and depth < _MOST_LEVELS:
        yield Line(depth, mark, label, _heading(old, new))
        for field in diff_values(dict(old), dict(new)):
            yield from describe(field, longest, depth + 1)
    elif texts := _long_texts(old, new):
        for number, segments in enumerate(_passages(word_diff(*texts), longest)):
            place = (depth + 1, "", "") if number else (depth, mark, label)
            yield Line(*place, segments, words=True)
    else:
        yield from _replacement(depth, label, old, new, longest)


def bracketed(segment: Segment) -> str:
    if segment.kind == "removed":
        return f"[-{segment.text}-]"
    return f"{{+{segment.text}+}}" if segment.kind == "added" else segment.text


def _heading(old: dict[Value, Value], new: dict[Value, Value]) -> tuple[Segment, ...]:
    before, after = _class_name(old), _class_name(new)
    if before == after:
        return (Segment("same", after),)
    return Segment("removed", before), _ARROW, Segment("added", after)


def _class_name(value: Value) -> str:
    if isinstance(value, Obj | Text):
        return printable(value.type)
    message = as_message(value)
    return f"{message.role} message" if message else type(value).__name__


def _long_texts(old: Value, new: Value) -> tuple[str, str] | None:
    if isinstance(old, bytes) and isinstance(new, bytes):
        old, new = repr(old), repr(new)
    if not (isinstance(old, str) and isinstance(new, str) and old and new):
        return None
    return (old, new) if max(len(old), len(new)) > _SHORT_TEXT else None


def _passages(segments: Iterable[Segment], longest: int | None) -> Iterator[tuple[Segment, ...]]:
    """A line for each group of nearby changes."""
    line: list[Segment] = []
    for segment in segments:
        if line and (len(line) > 200 or (segment.kind == "same" and _ends_passage(line))):
            yield tuple(line)
            line = []
        line += _shortened(segment, longest)
    yield tuple(line)


def _ends_passage(line: list[Segment]) -> bool:
    return len(line) > 1 and line[-1].kind == "elided"


def _shortened(segment: Segment, longest: int | None) -> list[Segment]:
    kind, text = segment
    if longest is None or len(text) <= longest or kind in ("same", "elided"):
        return [Segment(kind, printable(text))]
    end = max(longest // 2, 1)
    return [
        Segment(kind, printable(text[:end])),
        Segment("elided", f"…{len(text) - 2 * end:,} more {kind}…"),
        Segment(kind, printable(text[-end:])),
    ]


def _replacement(
    depth: int, label: str, old: Value, new: Value, longest: int | None
) -> Iterator[Line]:
    before, after = preview(old, _ONE_LINE + 1), preview(new, _ONE_LINE + 1)
    if max(len(before), len(after)) > _ONE_LINE:
        yield Line(depth, MARKS["changed"], label, ())
        yield from _whole(depth + 1, MARKS["removed"], "", "removed", old, longest)
        yield from _whole(depth + 1, MARKS["added"], "", "added", new, longest)
        return
    if before == after and type(old) is not type(new):
        before, after = f"{before} ({_class_name(old)})", f"{after} ({_class_name(new)})"
    segments = Segment("removed", before), _ARROW, Segment("added", after)
    yield Line(depth, MARKS["changed"], label, segments)


def _whole(
    depth: int, mark: str, label: str, kind: SegmentKind, value: Value, longest: int | None
) -> Iterator[Line]:
    """A value that came or went: on one line, or with a line for each of its parts."""
    value = opened(value)
    short = preview(value, _ONE_LINE + 1)
    if len(short) <= _ONE_LINE:
        yield Line(depth, mark, label, (Segment(kind, short),))
    elif not isinstance(value, dict | list) or as_message(value) or depth >= _MOST_LEVELS:
        text = preview(value, 1 << 40) if not isinstance(value, str) else f'"{value}"'
        yield Line(depth, mark, label, tuple(_shortened(Segment(kind, text), longest)))
    else:
        size = counted(len(value), "item") if isinstance(value, list) else _class_name(value)
        yield Line(depth, mark, label, (Segment(kind, size),))
        for count, (key, item) in enumerate(children(value)):
            if longest is not None and count == _MOST_PARTS:
                rest = Segment("elided", f"…{len(value) - count:,} more {kind}…")
                yield Line(depth + 1, "", "", (rest,))
                break
            yield from _whole(depth + 1, "", printable(format_path((key,))), kind, item, longest)
