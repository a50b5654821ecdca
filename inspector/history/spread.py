"""Sharing the pages of a large job among the cores.

Each helper is a new process with a connection of its own, which is safe beside threads and on
Windows. If one fails, its pages are done here, so that any error is raised as it would be alone.

`ProcessPoolExecutor` will not do: each of its new processes runs the main script again, and that
may be a user's program which calls our API.
"""

import gc
import os
import sys
from collections.abc import Callable, Container, Generator, Iterable, Sequence
from contextlib import ExitStack, suppress
from time import thread_time
from typing import IO, Any, TypeVar

from inspector.cancel import NEVER, Cancel
from inspector.storage import Database
from inspector.storage.sql.database import SqlDatabase
from inspector.storage.sql.sqlite import SqliteDatabase
from inspector.values.secrets import is_revealed, known_secrets, remember, reveal

P = TypeVar("P")
R = TypeVar("R")

Work = Callable[[Database, P, Cancel], Iterable[R]]
"""It, its pages and its results must be fit to pickle."""

_TIMED_PAGES = 2
_SECONDS_TO_START = 0.15
# Each costs some 30 MB.
_MOST_HELPERS = 3
# It may be serving an app.
_MOST_ON_A_SERVER = 1
_START = (
    "import pickle, sys; sys.path[:], job = pickle.load(sys.stdin.buffer);"
    f" from {__name__} import serve; serve(job)"
)


def spread(
    db: Database,
    work: Work[P, R],
    pages: Sequence[P],
    cancel: Cancel = NEVER,
    kept: Container[int] = (),
) -> Generator[Iterable[R], None, None]:
    """Yield the results of each page, in order. The pages at the positions `kept` are done here."""
    with ExitStack() as stack:
        sources: dict[int, IO[bytes]] = {}
        began = thread_time()
        for at, page in enumerate(pages):
            if at == _TIMED_PAGES and isinstance(db, SqlDatabase):
                most = _MOST_HELPERS if isinstance(db, SqliteDatabase) else _MOST_ON_A_SERVER
                rest = [later for later in range(at, len(pages)) if later not in kept]
                for share in _shares(rest, (thread_time() - began) / at, most):
                    with suppress(OSError):
                        source = _start(stack, db, work, [pages[own] for own in share])
                        sources.update(dict.fromkeys(share, source))
            results = _received(sources[at]) if at in sources else None
            yield work(db, page, cancel) if results is None else results


def _shares(positions: list[int], seconds_each: float, most: int) -> list[list[int]]:
    """Return each helper's pages, leaving this process a share and a head start."""
    shared = positions[int(_SECONDS_TO_START / max(seconds_each, 1e-4)) :]
    worth = int(len(shared) * seconds_each / _SECONDS_TO_START)
    helpers = min(_cores() - 1, most, worth)
    return [shared[helper :: helpers + 1] for helper in range(helpers)]


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _start(stack: ExitStack, db: Database, work: Work[P, R], pages: Sequence[P]) -> IO[bytes]:
    """Start a helper, and return its output. It ends when the `stack` closes that."""
    import pickle
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-P", "-c", _START]
    process = stack.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
    assert process.stdin and process.stdout
    job = pickle.dumps((db.address, is_revealed(), gc.get_threshold(), work, pages))
    pickle.dump((sys.path, job), process.stdin)
    process.stdin.close()
    return process.stdout


def _received(source: IO[bytes]) -> Any:
    import pickle

    try:
        results, secrets = (None, ()) if source.closed else pickle.load(source)
    except (EOFError, pickle.UnpicklingError):
        source.close()
        return None
    remember(secrets)
    return results


def serve(job: bytes) -> None:
    import pickle

    address, revealed, threshold, work, pages = pickle.loads(job)
    gc.set_threshold(*threshold)
    reveal(revealed)
    told: set[str] = set()
    with address.open() as db:
        for page in pages:
            results, secrets = list(work(db, page, NEVER)), known_secrets() - told
            told |= secrets
            sys.stdout.buffer.write(pickle.dumps((results, secrets)))
            sys.stdout.buffer.flush()
