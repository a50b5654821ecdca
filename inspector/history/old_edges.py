"""The plain edges of graphs from before LangGraph 0.4, which a checkpoint does not name.

Then a node wrote to a channel of its own name, and only a node that has run shows which channels
start it. So a thread that is paused before a node's first visit looks finished, unless another
thread of the same graph has gone further.
"""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from inspector.history.channels import NOT_NODES, START, edge_target
from inspector.history.record import Record
from inspector.storage import Database

_MOST_THREADS = 1000


class _SeenGraph(NamedTuple):
    edges: frozenset[tuple[str, str]]
    """Each channel that has started a node, with that node."""
    channels: frozenset[str]


_witnesses: WeakKeyDictionary[Database, list[_SeenGraph]] = WeakKeyDictionary()


def edges_elsewhere(db: Database, head: Record) -> list[tuple[str, str]]:
    """Return the edges of the threads that ran all that this one ran, and more."""
    if not may_be_paused_after(head) or head.ns:
        return []
    edges, channels = _edges(head), _channels(head)
    further = (
        r for r in _distinct_runs(db.underlying) if edges < r.edges and channels <= r.channels
    )
    return sorted({edge for run in further for edge in run.edges})


def may_be_paused_after(record: Record) -> str | None:
    """Return the node that ran last, if the rows cannot tell whether an edge leads on from it."""
    if not 0 < record.v < 3:
        return None
    ran = (node for node in record.nodes() if node != START and node in record.held)
    # A node that is seen to have a router seldom has a plain edge too.
    routers = {name.split(":")[1] for name in record.versions if name.count(":") > 2}
    return next((node for node in ran if record.hides(node) and node not in routers), None)


def _distinct_runs(db: Database) -> list[_SeenGraph]:
    if (known := _witnesses.get(db)) is None:
        keys = db.recent_thread_keys(_MOST_THREADS)
        runs = set()
        for row in db.outlines([(key.thread, "", key.head) for key in keys if key.head]):
            if 0 < (record := Record(db, row)).v < 3:
                runs.add(_SeenGraph(_edges(record), _channels(record)))
        known = _witnesses[db] = list(runs)
    return known


def _edges(record: Record) -> frozenset[tuple[str, str]]:
    seen = record.seen
    return frozenset((by, node) for node in seen if node not in NOT_NODES for by in seen[node])


def _channels(record: Record) -> frozenset[str]:
    return frozenset(name for name in record.versions if not edge_target(name))
