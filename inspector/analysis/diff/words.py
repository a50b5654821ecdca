"""Two texts as runs of words that stayed, went and came."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal, NamedTuple

from inspector.analysis.diff.alignment import equal_runs
from inspector.values.secrets import masked

SegmentKind = Literal["same", "removed", "added", "elided"]

# Chinese, Japanese and Thai put no space between words, so each of their characters is one.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_LONGEST_WORD = 40
_WORD = re.compile(rf"[^\W{_UNSPACED}]{{1,{_LONGEST_WORD}}}|.", re.DOTALL)
_WORD_EDGE = re.compile(rf"[^\W{_UNSPACED}]{{0,{_LONGEST_WORD}}}")
# Aligning words costs the square of their number, so longer stretches are cut at anchors first.
_STRETCH = 20_000
_ANCHOR = 48
_LEAST_ELIDED = 40
_FARTHEST_EDGE = 15

_Span = tuple[int, int, int, int]
"""The start and end in the old text, then in the new."""
_CONTEXT = 2
# Aligning costs the product of the lengths. Past this, what lies between the ends was rewritten.
_MOST_COMPARISONS = 10**10


class Segment(NamedTuple):
    """The text of an `elided` one is a mark that says what was left out."""

    kind: SegmentKind
    text: str


def word_diff(old: str, new: str, context: int | None = 40) -> Iterator[Segment]:
    """Yield every changed word, whole, with `context` characters around each change; None keeps
    all.
    """
    old, new, done, lead = masked(old), masked(new), 0, 0
    for start, end, new_start, new_end in _joined(old, _differences(old, new)):
        yield from _unchanged(old, done, start, None if context is None else (lead, context))
        if start < end:
            yield Segment("removed", old[start:end])
        if new_start < new_end:
            yield Segment("added", new[new_start:new_end])
        done, lead = end, context or 0
    yield from _unchanged(old, done, len(old), None if context is None else (lead, 0))


def _unchanged(text: str, start: int, end: int, kept: tuple[int, int] | None) -> Iterator[Segment]:
    """Yield an unchanged stretch, of which `kept` characters stay at each end."""
    after, before = (start + kept[0], end - kept[1]) if kept else (end, end)
    if before - after <= _LEAST_ELIDED:
        if start < end:
            yield Segment("same", text[start:end])
        return
    # A cut inside a word moves out to its edge, unless that is far.
    if start < after and (space := text.find(" ", after - 1, after + _FARTHEST_EDGE)) >= 0:
        after = space + 1
    if before < end and (space := text.rfind(" ", before - _FARTHEST_EDGE, before + 1)) >= 0:
        before = space
    if start < after:
        yield Segment("same", text[start:after])
    yield Segment("elided", f"…{before - after:,} unchanged…")
    if before < end:
        yield Segment("same", text[before:end])


def _joined(old: str, spans: Iterator[_Span]) -> Iterator[_Span]:
    """Yield the changes, joining those that have only a space between them."""
    held = next(spans, None)
    if held is None:
        return
    for span in spans:
        if span[0] - held[1] <= 1 and old[held[1] : span[0]] in ("", " "):
            held = held[0], span[1], held[2], span[3]
        else:
            yield held
            held = span
    yield held


def _differences(old: str, new: str) -> Iterator[_Span]:
    tail = _common(old, len(old), new, len(new), -min(len(old), len(new)))
    head = _common(old, 0, new, 0, min(len(old), len(new)))
    tail = min(tail, len(old) - head, len(new) - head)
    tail -= _word_length(old[len(old) - tail : len(old) - tail + _LONGEST_WORD])
    old_end, new_end = len(old) - tail, len(new) - tail
    i = j = 0
    while i < old_end or j < new_end:
        shared = _common(old, i, new, j, min(old_end - i, new_end - j))
        if shared == old_end - i == new_end - j:
            return
        shared -= _word_length(old[max(i, i + shared - _LONGEST_WORD) : i + shared][::-1])
        i, j = i + shared, j + shared
        stretch = _until_anchor(old, new, (i, old_end, j, new_end))
        yield from _word_differences(old, new, stretch)
        i, j = stretch[1], stretch[3]


def _word_length(text: str) -> int:
    word = _WORD_EDGE.match(text)
    return word.end() if word else 0


def _common(old: str, i: int, new: str, j: int, most: int) -> int:
    """Return how many characters agree from `i` and `j` on: backwards, if `most` is negative."""
    length, size = 0, 64
    while size := min(size, abs(most) - length):
        at = length if most > 0 else -length - size
        if old[i + at : i + at + size] == new[j + at : j + at + size]:
            length, size = length + size, min(size * 2, 1 << 20)
        else:
            size //= 2
    return length


def _until_anchor(old: str, new: str, span: _Span) -> _Span:
    """Return the start of `span`, up to a place where the texts agree again."""
    i, old_end, j, new_end = span
    if max(old_end - i, new_end - j) <= _STRETCH:
        return span
    reach = _STRETCH // 16
    while reach < max(old_end - i, new_end - j):
        for offset in (reach // 4, reach // 2, reach):
            if found := _anchor(old, (i, old_end), new, (j, min(j + 4 * reach, new_end)), offset):
                return i, found[0], j, found[1]
        if found := _anchor(new, (j, new_end), old, (i, min(i + 4 * reach, old_end)), reach // 4):
            return i, found[1], j, found[0]
        reach *= 2
    return span


def _anchor(
    text: str, bounds: tuple[int, int], other: str, other_bounds: tuple[int, int], offset: int
) -> tuple[int, int] | None:
    """Return where a piece from about `offset` into the one stretch starts in each text."""
    (start, end), (low, high) = bounds, other_bounds
    at = start + offset + _word_length(text[start + offset : start + offset + _LONGEST_WORD])
    if at + _ANCHOR > end:
        return None
    # Text that repeats itself offers many places: take the one that has shifted least.
    piece, level = text[at : at + _ANCHOR], low + at - start
    places = other.rfind(piece, low, min(level + _ANCHOR, high)), other.find(piece, level, high)
    shifts = [place - level for place in places if place >= 0]
    return (at, level + min(shifts, key=abs)) if shifts else None


def _word_differences(old: str, new: str, span: _Span) -> Iterator[_Span]:
    i, old_end, j, new_end = span
    shorter, longer = sorted((old_end - i, new_end - j))
    if shorter == 0 or shorter > 10 * _STRETCH or longer > 50 * _STRETCH:
        yield span  # So long a stretch without an anchor has been written anew.
        return
    old_words, new_words = _WORD.findall(old, i, old_end), _WORD.findall(new, j, new_end)
    old_starts = list(accumulate(map(len, old_words), initial=i))
    new_starts = list(accumulate(map(len, new_words), initial=j))
    for a, b, length in [*equal_runs(old_words, new_words), (len(old_words), len(new_words), 0)]:
        if i < old_starts[a] or j < new_starts[b]:
            yield i, old_starts[a], j, new_starts[b]
        i, j = old_starts[a + length], new_starts[b + length]


def line_diff(old: str, new: str) -> Iterator[Segment]:
    """Yield a segment for each line, with a few unchanged ones around each change."""
    before, after = lines_of(old), lines_of(new)
    if before == after:  # Only the last line's ending differs.
        before, after = old.split("\n"), new.split("\n")
    runs = equal_runs(before, after) if len(before) * len(after) <= _MOST_COMPARISONS else ()
    i = j = 0
    for a, b, length in [*runs, (len(before), len(after), 0)]:
        yield from (Segment("removed", line) for line in before[i:a])
        yield from (Segment("added", line) for line in after[j:b])
        i, j = a + length, b + length
        lead = _CONTEXT if a or b else 0
        tail = _CONTEXT if i < len(before) or j < len(after) else 0
        if length <= lead + tail + 1:
            yield from (Segment("same", line) for line in before[a:i])
            continue
        yield from (Segment("same", line) for line in before[a : a + lead])
        yield Segment("elided", f"…{length - lead - tail:,} lines unchanged…")
        yield from (Segment("same", line) for line in before[i - tail : i])


def lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
