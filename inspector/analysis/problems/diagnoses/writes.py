"""Each write beside the change in its channel: one that did nothing, or more than was meant.

A write usually becomes the value, or is added to it. Sizes tell that without decoding anything.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from inspector.analysis.problems.ends import calls_of
from inspector.analysis.problems.model import MOST_ALIKE, Finding, Problem, Severity, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.history import Call, Checkpoint, History, Task, is_internal, turn_at
from inspector.history.channels import NO_WRITES, START
from inspector.history.deltas import overwritten_with
from inspector.history.wording import counted, located
from inspector.storage import WriteRow
from inspector.values import MISSING, Cell, Obj, Unreadable, Value, opened, preview, same
from inspector.values.content import field
from inspector.values.messages import messages_in
from inspector.values.paths import format_path

# The brackets or length prefixes of a list, by which sizes can differ.
_SLACK = 4
_NUMBER, _SMALL = 9, 2048
_MAP_STARTS = {*range(0x81, 0x90), 0xDE, ord("{")}
_PART_STARTS = {*_MAP_STARTS, 0x91, ord("[")}
_CLEARS = re.compile("clear|clean|reset|delete|forget|wipe|trim", re.IGNORECASE)


class _Effect(NamedTuple):
    start: Checkpoint
    result: Checkpoint
    task: Task
    channel: str
    before: Value
    written: Value
    after: Value
    past: list[tuple[Checkpoint, str, Cell]]
    """Every write to the channel in this run of its graph: the checkpoint that it made, and who."""


def _unusual_steps(page: Page) -> list[StoredStep]:
    found = []
    for step in page:
        rows = step.made_by
        is_idle = step.head and rows and rows[0].channel == NO_WRITES
        if is_idle or (rows and rows[0].task != rows[-1].task and _share_a_map(rows)):
            found.append(step)
        elif before := step.before:
            for row in step.made_by:
                name = row.channel
                is_kept = name in before.held and name in step.record.held and not is_internal(name)
                if is_kept and _is_unusual(step, before.cell(name), row, step.record.cell(name)):
                    found.append(step)
                    break
    return found


def _share_a_map(rows: Sequence[WriteRow]) -> bool:
    maps = [row.channel for row in rows if row.value and row.value[0] in _MAP_STARTS]
    return len(set(maps)) < len(maps)


def _is_unusual(step: StoredStep, old: Cell, row: WriteRow, new: Cell) -> bool:
    size, growth = len(row.value), new.size - old.size
    if size == new.size and (size > _SMALL or new.same(Cell(row.type, row.value))):
        if row.channel == "messages":
            return not _begins_with(row, old)
        if step.before and START in step.before.held:
            return size <= 1 and type(step.before.cell(START).value) is Obj
        is_small = 0 < size <= _SMALL and old.size <= _SMALL and row.value[0] in _PART_STARTS
        return is_small and _is_sibling(old.value, new.value)
    if not growth or new.size <= _NUMBER:
        return True
    if size + _SLACK >= old.size > 2 and growth + _SLACK >= old.size and _begins_with(row, old):
        return True
    is_uneven = row.channel != "messages" and (growth != size - 1 or step.record.step == 1)
    if (is_uneven and size > 2) or growth >= 2 * (size - 1) > 0:  # Or bare words became objects.
        return not new.payload or bytes(new.payload[1]).count(row.value[1:-1]) > 1
    return row.channel == "messages" and 2 * growth < size < old.size and b"emove" not in row.value


def _is_sibling(before: Value, written: Value) -> bool:
    """Whether a write looks like the next part of a collection: one more item, or other keys."""
    if type(before) is type(written) is dict:
        return bool(before and written) and before.keys().isdisjoint(written)
    is_list = type(before) is type(written) is list
    return is_list and len(before) == len(written) == 1 and not same(before, written)


def _begins_with(row: WriteRow, old: Cell) -> bool:
    """Return False where the bytes show that a write does not hold a list's items."""
    if row.type != "msgpack" or not (payload := old.payload) or payload[0] != "msgpack":
        return len(row.value) >= old.size
    return bytes(payload[1])[_SLACK:] in row.value


def _starts_with(whole: Value, start: Value) -> bool:
    is_list = isinstance(whole, list) and isinstance(start, list)
    return is_list and 0 < len(start) <= len(whole) and all(map(same, start, whole))


def _adds_up(start: Value, parts: list[Value], total: Value) -> bool:
    if isinstance(start, str):
        texts = all(isinstance(part, str) for part in (*parts, total))
        return texts and total.startswith(start) and len(total) == len(start + "".join(parts))
    numbers = all(type(part) in (int, float) for part in (start, *parts, total))
    return numbers and bool(abs(sum(parts, start) - total) <= 1e-9 * abs(total))


def _sum_holds_old(history: History, effect: _Effect, calls: list[Call]) -> bool:
    """Whether a number or a text came back with the old value in it, and was added to that."""
    _, result, _, channel, before, written, after, past = effect
    if not _adds_up(before, [cell.value for at, _, cell in past if at == result], after):
        return False
    if calls:
        inner = _writes_to(history, calls[0].ns, channel)
        return _adds_up(before, [cell.value for _, node, cell in inner if node != START], written)
    if written == before:
        return before != 1 and _is_echo(history, effect)  # Most counters add 1.
    if isinstance(before, str):
        return bool(written.startswith(before)) and len(before) > _SLACK
    # Each write of n + 1 is twice the one before.
    own = [cell.value for at, _, cell in past if at.id <= result.id][-4:]
    return bool(written == before + 1) and own == [written / n for n in (8, 4, 2, 1)]


def _list_holds_old(history: History, effect: _Effect, inherited: bool) -> bool:
    _, result, task, _, before, written, after, past = effect
    if not (_starts_with(written, before) and _starts_with(after, before)):
        return False
    if len(after) < len(before) + len(written) or (task.name == START and any(messages_in(before))):
        return False  # A conversation that is sent again is found by its messages.
    if inherited:
        return True
    # A node that always returns this list, or adds "tick" to ["tick"], has made no mistake.
    earlier = (cell.value for at, node, cell in past if node == task.name and at.id < result.id)
    if any(same(value, written) for value in earlier):
        return False
    first = opened(before[0])
    others = before[1:] if isinstance(first, int | float) else written[1:]
    is_telling = any(not same(first, item) for item in others) or bool(field(first, "id"))
    return is_telling or _is_echo(history, effect)


def _returned_whole(history: History, effect: _Effect) -> Finding | None:
    start, _, task, channel, before, written, after, _ = effect
    calls = calls_of(history, start, task)
    given = (history.value_at(at, (channel,)) for call in calls for at in call.checkpoints[:2])
    inherited = any(same(value, before) for value in given)
    if is_list := _list_holds_old(history, effect, inherited):
        detail = f", so {counted(len(before), 'item')} came twice in a list of {len(after):,}."
    elif before and inherited == bool(calls) and _sum_holds_old(history, effect, calls):
        detail = f", so the {preview(before, 40)} that it was given counts twice in"
        detail += f" {preview(after, 40)}."
    else:
        return None
    inner = (t for call in calls for t in history.tasks(call.checkpoints[-1]))
    mend = f"{'Send' if task.name == START else 'Return'} only what is new: the reducer adds it."
    if sender := next((t.name for t in inner if t.handed_off), None):
        mend = f"The update of the Command that {sender} sends to the parent goes through the"
        mend += " parent's reducer. Put only the new items in it, or merge the items by id."
    elif inherited:
        schema = "output_schema" if same(written, before) else "input_schema"
        mend = f"A subgraph returns its whole state. Give it an {schema} without {channel}, or call"
        mend += " it from a node that returns only what is new."
    said = f"returned all of {channel} to a reducer that {'appends' if is_list else 'adds'}"
    # A caller's copy of a subagent's own conversation is seldom read again.
    is_spare = inherited and channel != "messages" and any(messages_in(before))
    is_guess = not (is_list or inherited or written == before)
    severity: Severity = "info" if is_spare or is_guess else "warning"
    return Finding("duplicated-items", severity, said, mend, detail)


def _is_echo(history: History, effect: _Effect) -> bool:
    """Whether the task wrote back every other channel too, as `return state` does."""
    held = {n: cell for n, cell in history.cells(effect.start).items() if n != effect.channel}
    rewritten = {write.channel: write.cell.value for write in effect.task.writes}
    is_echo = any(same(cell.value, rewritten.get(name, MISSING)) for name, cell in held.items())
    return is_echo and held.keys() <= rewritten.keys()


def _added_twice(history: History, effect: _Effect) -> Finding | None:
    start, *_, channel, before, written, after, past = effect
    if not all(isinstance(value, list) for value in (before, written, after)) or not written:
        return None

    def count(value: Value) -> int:
        return sum(same(item, written[-1]) for item in value) if isinstance(value, list) else 0

    # A saver that works in the background may have stored the first copy with the input.
    is_plain = len(after) <= len(before) + len(written) and history.record(start).step != 0
    if count(after) < 2 or (is_plain and count(after) - count(before) == count(written)):
        return None
    if count(after) <= sum(count(cell.value) for _, _, cell in past) or written == after:
        return None
    said = f"wrote an item to {channel} that is stored more often than it was written"
    mend = "Its reducer or the node changes the list in place, and a router applies the reducer a"
    mend += " second time. Have both leave it alone: the reducer should return old + new."
    return Finding("duplicated-items", "warning", said, mend, f": {preview(written[-1], 60)}.")


def _ignored(history: History, effect: _Effect) -> Finding | None:
    start, result, task, channel, before, written, after, past = effect
    if not same(before, after) or same(written, after):
        return None
    if "." in task.name or calls_of(history, start, task):  # They hand on all that they have.
        return None
    is_stuck = sum(node == task.name for _, node, _ in past) > 2 and task.name != START
    is_stuck = is_stuck and turn_at(history, result).ending.name == "cut short"
    is_routine = task.due and not _CLEARS.search(task.name)
    if written:
        if not (isinstance(written, str) and isinstance(before, str)):
            return None  # Its reducer has these items already, or keeps the highest number.
        said, mend = f"wrote to {channel}, whose reducer kept the old value", "Check the reducer."
    elif not before or any(node == task.name and cell.value for _, node, cell in past):
        return None  # From a node that adds at other times, it means that nothing is new.
    elif is_routine and (channel == "messages" or (written == 0 and not is_stuck)):
        return None  # That is a common way to say nothing.
    else:
        said = f"wrote {preview(written)} to {channel}, which its reducer does not take for a reset"
        reset = "RemoveMessage(REMOVE_ALL_MESSAGES)" if any(messages_in(before)) else ""
        mend = f"To clear it, write {reset or f'Overwrite({preview(written)})'}."
    severity: Severity = "warning" if is_stuck else "info"
    return Finding("no-effect", severity, said, mend, f": it is still {preview(after, 60)}.")


def _replaced(history: History, effect: _Effect) -> Finding | None:
    """Find a value that a write did away with, where it looks as if it should have been kept."""
    start, result, task, channel, before, written, after, past = effect
    if not before or not same(written, after):
        return None
    since, author = max((w[:2] for w in past if w[0].id <= start.id), default=(start, START))
    is_others, detail = author not in (START, task.name), f": it was {preview(before, 60)}."
    severity: Severity = "info"
    turn = history.turn_number
    old, new = ({x for m in messages_in(v) for x in (m.id, m.text) if x} for v in (before, after))
    if channel == "messages" and old and new and old.isdisjoint(new):
        said = f"replaced the conversation in {channel}, which has no reducer that adds"
        mend = "Unless that is meant, declare it as Annotated[list, add_messages]."
        detail = f", so {counted(len(list(messages_in(before))), 'message')} went missing."
        severity = "warning" if task.name == START else "info"
    elif is_others and not written and type(history.value_at(start, (START,))) is Obj:
        said = f"reset {channel} to {preview(written)}"
        mend = "An object as input writes its defaults too. Send a dict with only the new keys."
    elif is_others and _is_sibling(before, after) and turn(since) == turn(result):
        said = f"replaced what {author} wrote to {channel}, which has no reducer that merges"
        mend = "If both should stay, give it one, as in Annotated[list, operator.add] for a list."
    else:
        return None
    return Finding("overwritten", severity, said, mend, detail)


def _displaced(history: History, effect: _Effect) -> Finding | None:
    """Find a message that took the place of another, where it should have been added."""
    _, result, _, channel, before, written, _, _ = effect
    new, old = list(messages_in(written)), list(messages_in(before))
    if channel != "messages" or not new or not old or any(m.role == "remove" for m in new):
        return None
    opening = history.parent(turn_at(history, result).first) if not result.ns else None
    held = messages_in(history.value_at(opening, (channel,))) if opening and len(new) == 1 else ()
    earlier = [*held, *(m for m in old[:-1] if m.tool_calls and not new[0].tool_calls)]
    namesakes = (m for m in earlier if m.id and m.id == new[0].id)
    if new[0].role != "tool" and any(m.text != new[0].text for m in namesakes):
        said = "wrote a message with the id of an earlier one, and so replaced that one"
        mend = "Unless it is an edit, give each message an id of its own, or none."
        return Finding("overwritten", "info", said, mend, f": {preview(new[0].id, 60)}.")
    return None


def _clashes(subject: Subject, start: Checkpoint, at: Checkpoint) -> Iterator[Problem]:
    """Find the keys of a map to which parallel tasks gave two values, of which one was kept."""
    history, given = subject.history, defaultdict(list)
    for task in history.makers(at):
        for channel, cell, _ in task.writes:
            for key, item in cell.value.items() if type(cell.value) is dict else ():
                given[channel, key].append((task.name, item))
    for path, writes in (each for each in given.items() if len(each[1]) > 1):
        before, after = history.value_at(start, path), history.value_at(at, path)
        is_lost = any(not (same(item, before) or same(item, after)) for _, item in writes)
        if is_lost and any(same(item, after) for _, item in writes):
            nodes = list(dict.fromkeys(node for node, _ in writes))
            said = f"Parallel tasks of {located(at, listed(nodes))} each wrote {format_path(path)}"
            mend = "Each started from the old value, and the reducer keeps one. Let them run one"
            mend += " after the other, or give each a key of its own."
            severity: Severity = "warning" if path[0] == "files" else "info"
            found = Finding("overwritten", severity, said, mend, ", and a change was lost.")
            yield subject.report(at, found, nodes, path[0])


def _idle_turn(subject: Subject, end: Checkpoint) -> Iterator[Problem]:
    history, line = subject.history, subject.run_of(end)
    tasks = [task for at in line for task in history.makers(at) if task.name != START]
    given = opened(turn_at(history, end).input)
    has_input = isinstance(given, dict) and any(given.get(n) for n in history.channels(end))
    is_idle = tasks and all(write.internal for task in tasks for write in task.writes)
    is_idle = is_idle and has_input and not any(map(history.calls, line))
    if is_idle and history.status(end).name == "done" and not subject.conversations(end):
        nodes = list(dict.fromkeys(task.name for task in tasks))
        mend = "Only the keys that a node returns count, and only those that the state declares."
        said = f"The turn changed nothing: {listed(nodes)} wrote no key of the state"
        yield subject.report(end, Finding("no-effect", "info", said, mend), nodes)


def _effects(history: History, leads: list[Checkpoint]) -> Iterator[_Effect]:
    pasts: dict[tuple[str, str], list[tuple[Checkpoint, str, Cell]]] = {}
    seen: Counter[tuple[str, str]] = Counter()
    for at in history.walk(leads, writes=True):
        start = history.parent(at)
        if not start or history.edits(at) or history.children(start)[0] != at:
            continue
        old, new = history.cells(start), history.cells(at)
        # An update's write is stored as a task's, under the checkpoint that it was made on.
        is_update = history.record(at).source == "update"
        tasks = history.tasks(start) if is_update else [t for t in history.makers(at) if t.due]
        for task in tasks if history.record(at).follows(history.record(start)) else ():
            for name, cell, _ in task.writes:
                seen[task.name, name] += 1
                if seen[task.name, name] > MOST_ALIKE and seen[task.name, name].bit_count() > 1:
                    continue  # From here on, ever fewer are looked into.
                values = [each[name].value for each in (old, {name: cell}, new) if name in each]
                if len(values) < 3 or any(isinstance(value, Unreadable) for value in values):
                    continue
                if overwritten_with(cell.value) is MISSING and name not in history.deltas(at):
                    if (at.ns, name) not in pasts:
                        pasts[at.ns, name] = list(_writes_to(history, at.ns, name))
                    before, written, after = values
                    yield _Effect(start, at, task, name, before, written, after, pasts[at.ns, name])


def _writes_to(history: History, ns: str, channel: str) -> Iterator[tuple[Checkpoint, str, Cell]]:
    for at in history.walk((c for c in history.checkpoints if c.ns == ns), writes=True):
        if any(row.channel == channel for row in history.write_rows(at)):
            result = next(iter(history.children(at)), at)
            for t in history.tasks(at):
                yield from ((result, t.name, w.cell) for w in t.writes if w.channel == channel)


def _writes(subject: Subject, leads: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    yield from _idle_turn(subject, history.head) if history.head in leads else ()
    for at in history.walk(leads, writes=True):
        if (start := history.parent(at)) and _share_a_map(history.write_rows(start)):
            yield from _clashes(subject, start, at)
    for effect in _effects(history, leads):
        if subject.cancel.is_set():
            return
        rules = _returned_whole, _added_twice, _ignored, _replaced, _displaced
        if found := next(filter(None, (rule(history, effect) for rule in rules)), None):
            at, node = effect.result, effect.task.name
            is_update = history.record(at).source == "update"
            who = "an update" if is_update else "the input" if node == START else node
            found = found._replace(said=f"{located(at, who)} {found.said}")
            yield subject.report(at, found, [] if is_update else [node], effect.channel)


KINDS = "duplicated-items", "no-effect", "overwritten"
DIAGNOSIS = Diagnosis(KINDS, "steps", _unusual_steps, _writes)
