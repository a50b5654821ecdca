"""A change as lines of plain segments, which a command or a pane wraps and colours."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from inspector.analysis.diff.file_lines import line_diff, lines_of
from inspector.analysis.diff.values import Change, diff_values
from inspector.analysis.diff.words import Segment, SegmentKind, word_diff
from inspector.history.wording import counted
from inspector.values import (
    Obj,
    Text,
    Value,
    children,
    format_path,
    one_line,
    opened,
    preview,
    printable,
)
from inspector.values.files import File, as_file, as_todo, files_in, todos_in
from inspector.values.messages import as_message

MARKS = {"added": "+", "removed": "-", "changed": "~", "moved": "↕"}
LONGEST = 2000

_SHORT_TEXT = 30
_ONE_LINE = 100
_UNCUT = 1 << 40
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


def worth_reading(changes: Sequence[Change]) -> list[Change]:
    """Without the times of a file whose content changed too."""
    rewritten = {
        change.path[:-1] for change in changes if _file_of(change) and change.path[-1] == "content"
    }
    return [
        change
        for change in changes
        if change.path[:-1] not in rewritten or change.path[-1] not in ("created_at", "modified_at")
    ]


def _file_of(change: Change) -> File | None:
    return as_file(change.path[-2], change.within) if len(change.path) > 1 else None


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
    elif change.kind in ("added", "removed"):
        kind: SegmentKind = "added" if change.kind == "added" else "removed"
        value = new if kind == "added" else old
        if change.path and (file := as_file(change.path[-1], value)):
            yield from _whole_file(depth, mark, label, kind, file, longest)
        else:
            yield from _whole(depth, mark, label, kind, value, longest)
    elif new is None and change.path and (file := as_file(change.path[-1], old)):
        yield from _whole_file(depth, MARKS["removed"], label, "removed", file, longest)
    elif (file := _file_of(change)) and change.path[-1] == "content" and isinstance(old, str):
        yield from _rewritten(depth, printable(format_path(change.path[:-1])), old, file, longest)
    elif (todo := as_todo(change.within)) and change.path[-1] == "status":
        moved = Segment("removed", preview(old)), _ARROW, Segment("added", preview(new))
        yield Line(depth, mark, label, (*moved, Segment("same", f"  {one_line(todo.text)}")))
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
    if not (isinstance(old, str) and isinstance(new, str) and old and new and old != new):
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
    if as_message(value):
        whole = Segment(kind, preview(value, _UNCUT))
        fits = longest is None or len(whole.text) <= max(longest, _ONE_LINE)
        yield Line(depth, mark, label, (whole,) if fits else tuple(_shortened(whole, longest)))
        return
    short = preview(value, _ONE_LINE + 1)
    if todo := as_todo(value):
        yield Line(depth, mark, label, (Segment(kind, f"{todo.mark} {printable(todo.text)}"),))
    elif (files := files_in(value)) and len(files) == len(value):
        yield Line(depth, mark, label, (Segment(kind, counted(len(files), "file")),))
        for file in files[: longest and _MOST_PARTS]:
            yield from _whole_file(depth + 1, "", printable(file.path), kind, file, longest)
        if longest and len(files) > _MOST_PARTS:
            yield _more(depth + 1, len(files) - _MOST_PARTS, kind)
    elif len(short) <= _ONE_LINE and not todos_in(value):
        yield Line(depth, mark, label, (Segment(kind, short),))
    elif not isinstance(value, dict | list) or depth >= _MOST_LEVELS:
        text = preview(value, _UNCUT) if not isinstance(value, str) else f'"{value}"'
        yield Line(depth, mark, label, tuple(_shortened(Segment(kind, text), longest)))
    else:
        size = counted(len(value), "item") if isinstance(value, list) else _class_name(value)
        yield Line(depth, mark, label, (Segment(kind, size),))
        for count, (key, item) in enumerate(children(value)):
            if longest is not None and count == _MOST_PARTS:
                yield _more(depth + 1, len(value) - count, kind)
                break
            yield from _whole(depth + 1, "", printable(format_path((key,))), kind, item, longest)


def _more(depth: int, count: int, kind: str) -> Line:
    return Line(depth, "", "", (Segment("elided", f"…{count:,} more {kind}…"),))


def _whole_file(
    depth: int, mark: str, label: str, kind: SegmentKind, file: File, longest: int | None
) -> Iterator[Line]:
    yield Line(depth, mark, label, (Segment(kind, file.extent),))
    lines = [Segment(kind, line) for line in lines_of(file.text or "")]
    yield from _file_lines(depth + 1, lines, longest)


def _rewritten(depth: int, label: str, old: str, file: File, longest: int | None) -> Iterator[Line]:
    lines = [] if file.text is None else list(line_diff(old, file.text))
    came, went = (sum(line.kind == kind for line in lines) for kind in ("added", "removed"))
    counts = f", +{came:,} -{went:,}" if lines else ""
    yield Line(depth, MARKS["changed"], label, (Segment("same", file.extent + counts),))
    yield from _file_lines(depth + 1, lines, longest)


def _file_lines(depth: int, lines: Iterable[Segment], longest: int | None) -> Iterator[Line]:
    for kind, group in groupby(lines, lambda line: line.kind):
        run = list(group)
        for line in run[: longest and _MOST_PARTS]:
            shown = _shortened(Segment(kind, line.text.expandtabs(4)), longest)
            yield Line(depth, MARKS.get(kind, ""), "", tuple(shown))
        if longest and len(run) > _MOST_PARTS:
            yield _more(depth, len(run) - _MOST_PARTS, kind)
