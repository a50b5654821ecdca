"""What changed between two values, two steps or two runs, and which step changed a value."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from inspector.analysis.diff.values import Change, diff_values
from inspector.analysis.diff.words import Segment, SegmentKind, line_diff, lines_of, word_diff
from inspector.debugger.position import Position
from inspector.history import Checkpoint, History
from inspector.history.wording import counted, names, short_id, step_number, step_place
from inspector.values import (
    MISSING,
    Obj,
    Text,
    Value,
    children,
    format_path,
    one_line,
    opened,
    preview,
)
from inspector.values.files import File, as_file, as_todo, files_in, todos_in
from inspector.values.messages import as_message
from inspector.values.secrets import masked
from inspector.views.rows import Row, Span, indented, note, spaced

if TYPE_CHECKING:
    from inspector.analysis.diff.blame import Blame
    from inspector.analysis.diff.checkpoints import Diff

LONGEST = 2000

_MARKS = {"added": "+", "removed": "-", "changed": "~", "moved": "↕"}
_MARK_ROLES = {"+": "good", "-": "bad", "~": "warn", "↕": "accent"}
_VALUE_ROLES = {"same": "", "elided": "dim", "added": "good", "removed": "bad"}
_WORD_ROLES = {**_VALUE_ROLES, "added": "added", "removed": "removed"}
_BRACKETS = {"removed": "[-{}-]", "added": "{{+{}+}}"}
_SHORT_TEXT = 30
_ONE_LINE = 100
_UNCUT = 1 << 40
_MOST_PARTS = 50
_MOST_LEVELS = 4
_ARROW = Segment("same", " → ")


def change_rows(changes: Iterable[Change], *, full: bool = False) -> Iterator[Row]:
    """Yield a row for each place that differs. A change's first row has its author at the right.

    Unless `full`, a long text that came or went loses its middle, and a long collection its later
    items, each with a count.
    """
    for change in worth_reading(list(changes)):
        # A removed item's place now belongs to another.
        is_gone = change.kind == "removed" and change.in_list
        path = change.new_path[:-1] if is_gone else change.path
        value = change.old if change.new is MISSING else change.new
        by = [(f"(by {names(change.by)})", "dim")] if change.by else []
        for number, row in enumerate(_describe(change, None if full else LONGEST)):
            if number:
                yield row._replace(path=path, value=value)
            else:
                yield row._replace(right=by, key=change.path, path=path, value=value)


def diff_rows(diff: "Diff", *, full: bool = False) -> Iterator[Row]:
    """Yield the changes between two checkpoints, and then what was rebuilt or stayed the same."""
    yield from change_rows(diff.changes, full=full)
    if diff.rebuilt:
        yield note(f"rebuilt from writes: {names(diff.rebuilt)}", depth=1)
    if not diff.changes:
        yield note("no changes", depth=1)
    elif diff.unchanged:
        yield note(f"{counted(len(diff.unchanged), 'channel')} unchanged", depth=1)


def diff_heading(position: Position, diff: "Diff", base: Position | None = None) -> Row:
    """Return `step 3 → 4, by price`, or against a marked `base`, its step and this one."""
    history, checkpoint = position
    step = history.step(checkpoint)
    if base:
        thread = "" if base.thread == history.thread else f"{short_id(base.thread)} "
        marked = step_number(base.history.record(base.checkpoint).step)
        return Row([(f"◆ {thread}step {marked} → {step_number(step.number)}", "bold")])
    before = f"{step_number(history.record(diff.old).step)} → " if diff.old else ""
    by = [(", by ", "dim"), (names(step.ran), "node")] if step.ran else []
    return Row([(f"step {before}{step_number(step.number)}", "bold"), *by], wraps=True)


def blame_rows(history: History, entry: "Blame", *, full: bool = False) -> Iterator[Row]:
    """Yield one step that changed a value, with its changes and the subgraph steps behind them."""
    position = Position(history, entry.checkpoint)
    spans = spaced([(place(history, entry.checkpoint), "bold")], [(names(entry.by), "node")])
    yield Row(spans, path=entry.path, value=entry.new, position=position)
    changes = [c if c.by != entry.by else c._replace(by=()) for c in entry.changes]
    for row in change_rows(changes, full=full):
        yield row._replace(depth=row.depth + 1, key=None, position=position)
    for inner in entry.inside:
        yield from indented(blame_rows(history, inner, full=full), 2)


def place(history: History, checkpoint: Checkpoint) -> str:
    """Return `checkout › step 4 (a563985)`."""
    return f"{step_place(checkpoint, history.record(checkpoint).step)} ({checkpoint.short})"


def change_gist(change: Change) -> str:
    """Return a change in a few words, without its path, for where there is only one line."""
    if change.kind == "changed":
        return f"{preview(change.old, 60)} → {preview(change.new, 60)}"
    if change.kind == "moved":
        return f"moved from {format_path(change.old_path)}"
    return f"+ {preview(change.new, 120)}" if change.kind == "added" else f"- {preview(change.old)}"


def bracketed(span: Span) -> str:
    """Return a span's text, with changed words marked as `[-old-]{+new+}` for plain text."""
    text, role = span
    return _BRACKETS[role].format(text) if role in _BRACKETS else text


def _row(
    depth: int, mark: str, label: str, segments: Iterable[Segment], words: bool = False
) -> Row:
    roles = _WORD_ROLES if words else _VALUE_ROLES
    spans = spaced([(label, "key")], [(text, roles[kind]) for kind, text in segments])
    lead = [(f"{mark or ' '} ", _MARK_ROLES.get(mark, ""))]
    return Row(spans, lead=lead, depth=depth, wraps=True)


def worth_reading(changes: Sequence[Change]) -> list[Change]:
    """Return the changes without the timestamps of a file whose content changed too."""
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


def _describe(change: Change, longest: int | None, depth: int = 0) -> Iterator[Row]:
    mark, label = _MARKS[change.kind], format_path(change.path)
    old, new = change.old, change.new
    if change.kind == "moved":
        origin = f"from {format_path(change.old_path)}  {preview(new, _ONE_LINE)}"
        yield _row(depth, mark, label, (Segment("same", origin),))
    elif change.kind in ("added", "removed"):
        kind: SegmentKind = "added" if change.kind == "added" else "removed"
        value = new if kind == "added" else old
        if change.path and (file := as_file(change.path[-1], value)):
            yield from _whole_file(depth, mark, label, kind, file, longest)
        else:
            yield from _whole(depth, mark, label, kind, value, longest)
    elif new is None and change.path and (file := as_file(change.path[-1], old)):
        yield from _whole_file(depth, _MARKS["removed"], label, "removed", file, longest)
    elif (file := _file_of(change)) and change.path[-1] == "content" and isinstance(old, str):
        yield from _rewritten(depth, format_path(change.path[:-1]), old, file, longest)
    elif (todo := as_todo(change.within)) and change.path[-1] == "status":
        moved = Segment("removed", preview(old)), _ARROW, Segment("added", preview(new))
        yield _row(depth, mark, label, (*moved, Segment("same", f"  {one_line(todo.text)}")))
    elif isinstance(old, dict) and isinstance(new, dict) and depth < _MOST_LEVELS:
        yield _row(depth, mark, label, _heading(old, new))
        for field in diff_values(dict(old), dict(new)):
            yield from _describe(field, longest, depth + 1)
    elif texts := _long_texts(old, new):
        for number, segments in enumerate(_passages(word_diff(*texts), longest)):
            start = (depth + 1, "", "") if number else (depth, mark, label)
            yield _row(*start, segments, words=True)
    else:
        yield from _replacement(depth, label, old, new, longest)


def _heading(old: dict[Value, Value], new: dict[Value, Value]) -> tuple[Segment, ...]:
    before, after = _class_name(old), _class_name(new)
    if before == after:
        return (Segment("same", after),)
    return Segment("removed", before), _ARROW, Segment("added", after)


def _class_name(value: Value) -> str:
    if isinstance(value, Obj | Text):
        return value.type
    message = as_message(value)
    return f"{message.role} message" if message else type(value).__name__


def _long_texts(old: Value, new: Value) -> tuple[str, str] | None:
    if isinstance(old, bytes) and isinstance(new, bytes):
        old, new = repr(old), repr(new)
    if not (isinstance(old, str) and isinstance(new, str) and old and new and old != new):
        return None
    return (old, new) if max(len(old), len(new)) > _SHORT_TEXT else None


def _passages(segments: Iterable[Segment], longest: int | None) -> Iterator[tuple[Segment, ...]]:
    """Split a text's segments into groups of nearby changes."""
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
    kind, text = segment.kind, masked(segment.text)
    if longest is None or len(text) <= longest or kind in ("same", "elided"):
        return [Segment(kind, text)]
    end = max(longest // 2, 1)
    return [
        Segment(kind, text[:end]),
        Segment("elided", f"…{len(text) - 2 * end:,} more {kind}…"),
        Segment(kind, text[-end:]),
    ]


def _replacement(
    depth: int, label: str, old: Value, new: Value, longest: int | None
) -> Iterator[Row]:
    before, after = preview(old, _ONE_LINE + 1), preview(new, _ONE_LINE + 1)
    if max(len(before), len(after)) > _ONE_LINE:
        yield _row(depth, _MARKS["changed"], label, ())
        yield from _whole(depth + 1, _MARKS["removed"], "", "removed", old, longest)
        yield from _whole(depth + 1, _MARKS["added"], "", "added", new, longest)
        return
    if before == after and type(old) is not type(new):
        before, after = f"{before} ({_class_name(old)})", f"{after} ({_class_name(new)})"
    segments = Segment("removed", before), _ARROW, Segment("added", after)
    yield _row(depth, _MARKS["changed"], label, segments)


def _whole(
    depth: int, mark: str, label: str, kind: SegmentKind, value: Value, longest: int | None
) -> Iterator[Row]:
    """Yield a value that came or went: as one row, or with a row for each of its parts."""
    value = opened(value)
    if as_message(value):
        whole = Segment(kind, preview(value, _UNCUT, raw=True))
        fits = longest is None or len(whole.text) <= max(longest, _ONE_LINE)
        yield _row(depth, mark, label, (whole,) if fits else tuple(_shortened(whole, longest)))
        return
    short = preview(value, _ONE_LINE + 1)
    if todo := as_todo(value):
        yield _row(depth, mark, label, (Segment(kind, f"{todo.mark} {todo.text}"),))
    elif (files := files_in(value)) and len(files) == len(value):
        yield _row(depth, mark, label, (Segment(kind, counted(len(files), "file")),))
        for file in files[: longest and _MOST_PARTS]:
            yield from _whole_file(depth + 1, "", file.path, kind, file, longest)
        if longest and len(files) > _MOST_PARTS:
            yield _more(depth + 1, len(files) - _MOST_PARTS, kind)
    elif len(short) <= _ONE_LINE and not todos_in(value):
        yield _row(depth, mark, label, (Segment(kind, preview(value, _ONE_LINE, raw=True)),))
    elif not isinstance(value, dict | list) or depth >= _MOST_LEVELS:
        text = preview(value, _UNCUT) if not isinstance(value, str) else f'"{value}"'
        yield _row(depth, mark, label, tuple(_shortened(Segment(kind, text), longest)))
    else:
        size = counted(len(value), "item") if isinstance(value, list) else _class_name(value)
        yield _row(depth, mark, label, (Segment(kind, size),))
        for count, (key, item) in enumerate(children(value)):
            if longest is not None and count == _MOST_PARTS:
                yield _more(depth + 1, len(value) - count, kind)
                break
            yield from _whole(depth + 1, "", format_path((key,)), kind, item, longest)


def _more(depth: int, count: int, kind: str) -> Row:
    return _row(depth, "", "", (Segment("elided", f"…{count:,} more {kind}…"),))


def _whole_file(
    depth: int, mark: str, label: str, kind: SegmentKind, file: File, longest: int | None
) -> Iterator[Row]:
    yield _row(depth, mark, label, (Segment(kind, file.extent),))
    lines = [Segment(kind, line) for line in lines_of(file.text or "")]
    yield from _file_lines(depth + 1, lines, longest)


def _rewritten(depth: int, label: str, old: str, file: File, longest: int | None) -> Iterator[Row]:
    lines = [] if file.text is None else list(line_diff(old, file.text))
    came, went = (sum(line.kind == kind for line in lines) for kind in ("added", "removed"))
    counts = f", +{came:,} -{went:,}" if lines else ""
    yield _row(depth, _MARKS["changed"], label, (Segment("same", file.extent + counts),))
    yield from _file_lines(depth + 1, lines, longest)


def _file_lines(depth: int, lines: Iterable[Segment], longest: int | None) -> Iterator[Row]:
    for kind, group in groupby(lines, lambda line: line.kind):
        run = list(group)
        for line in run[: longest and _MOST_PARTS]:
            shown = _shortened(Segment(kind, line.text.expandtabs(4)), longest)
            yield _row(depth, _MARKS.get(kind, ""), "", tuple(shown))
        if longest and len(run) > _MOST_PARTS:
            yield _more(depth, len(run) - _MOST_PARTS, kind)
