"""Pages of bounded size from a server that cannot cut an answer at a number of bytes."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from inspector.storage.database import PAGE_BYTES, PAGE_ROWS

K = TypeVar("K")
R = TypeVar("R")

_FIRST_PAGE = 32
_GROWTH = 4


def in_fitting_pages(
    keys: Sequence[K], fetch: Callable[[Sequence[K]], tuple[list[R], int]]
) -> Iterator[R]:
    """Yield the rows of these keys, fetched in pages of bounded size.

    `fetch` gives the rows of some keys and their size, by which the next page is measured.
    """
    start, size = 0, _FIRST_PAGE
    while page := keys[start : start + size]:
        rows, taken = fetch(page)
        start += size
        size = max(min(size * PAGE_BYTES // max(taken, 1), size * _GROWTH, PAGE_ROWS), 1)
        yield from rows
