"""Where a text was found."""

from inspector.analysis.search import Hit, LastSent, Unsearched
from inspector.debugger.thread_list import FoundThreads
from inspector.history.wording import counted, short_id, step_place
from inspector.values import format_path
from inspector.views.rows import Row, note

_BEFORE = 16
_LONGEST_PATH = 32


def hit_row(hit: Hit, *, with_thread: bool) -> Row:
    """Return a match with the words around it, after its step, and with its path at the right."""
    before = hit.before if len(hit.before) <= _BEFORE else f"…{hit.before[-_BEFORE:]}"
    spans = [
        (f"{short_id(hit.thread)} " * with_thread, ""),
        (f"{step_place(hit.checkpoint, hit.step)}  ", "dim"),
        *[(before, ""), (hit.match, "bold warn"), (hit.after, "")],
    ]
    path = format_path(hit.path)
    right = [(path if len(path) <= _LONGEST_PATH else f"…{path[-_LONGEST_PATH:]}", "key")]
    return Row(spans, right, value=hit.excerpt, place=(hit.thread, hit.checkpoint.id))


def count_row(places: int, found: FoundThreads) -> Row:
    """Return how much a search over all threads found. Its `item` can become the filter."""
    where = f"Found in {counted(places, 'place')} of {counted(len(found.threads), 'thread')}."
    return Row([(where, "bold"), (" Choose this row to list only those.", "dim")], item=found)


def last_sent_row(thread: str, sent: LastSent) -> Row:
    """Return when a model last read the text. A trimmed history has it, and no longer sends it."""
    if sent.checkpoint is None:
        return note(f"It was in none of the {counted(sent.later, 'captured request')}.", "warn")
    said = f"It was last sent to a model from {step_place(sent.checkpoint, sent.step)}"
    rest = f", and not in the {counted(sent.later, 'captured request')} since" * bool(sent.later)
    return note(f"{said}{rest}.", "warn" if rest else "dim", place=(thread, sent.checkpoint.id))


def unsearched_row(found: Unsearched) -> Row:
    unread = f"{counted(found.checkpoints, 'checkpoint')} of {short_id(found.thread)}"
    return note(f"{unread} cannot be searched: {found.reason}", "warn")
