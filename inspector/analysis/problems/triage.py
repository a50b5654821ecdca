"""Passing over the many short threads that ended well, without building their histories."""

from inspector.analysis.problems.bloat import LARGE
from inspector.analysis.problems.damage import spoilt_channels, spoilt_writes
from inspector.analysis.problems.doubling import doubling_writes
from inspector.analysis.problems.tool_calls import holds_broken_conversation
from inspector.history import Record
from inspector.history.channels import ERROR
from inspector.history.wiring import due_tasks, is_self_describing
from inspector.storage.sql.prefetch import Prefetched


def is_plainly_sound(view: Prefetched, thread: str) -> bool:
    """True only if no check could find anything. Any doubt is left to the checks themselves."""
    if not (stored := view.whole_thread(thread)):
        return False
    steps = {row.id: (Record(view, row), writes) for row, _, writes in stored}
    if not (roots := [row.id for row, _, _ in stored if not row.ns]):
        return False
    head, unapplied = steps[max(roots)]
    if unapplied or not is_self_describing(head) or due_tasks(head, None) or head.deltas():
        return False

    size = 0
    for row, parent, _ in stored:
        record = steps[row.id][0]
        size += record.size
        if record.problem or record.meta.inspector:  # A fork's past is in another thread.
            return False
        if parent is not None:
            if parent not in steps or parent >= row.id:
                return False
            if any(doubling_writes(*steps[parent], record)):
                return False
    writes = [write for _, _, writes in stored for write in writes]
    return not (
        size + sum([len(write.value) for write in writes]) >= LARGE
        or ERROR in [write.channel for write in writes]
        or spoilt_writes(writes)
        or spoilt_channels(head)
        or holds_broken_conversation(head)
    )
