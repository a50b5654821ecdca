"""The ids that LangGraph gives to tasks, computed again to put names on stored writes."""

import json
from collections.abc import Iterator

from xxhash import xxh3_128_hexdigest

from inspector.history.channels import SENDS, START
from inspector.history.record import Record
from inspector.history.wiring import Due, Wiring

PULL = "__pregel_pull"
PUSH = "__pregel_push"
HANDLING = "node_error_handler"


def possible_ids(record: Record, due: Due, wiring: Wiring) -> Iterator[str]:
    """Yield the ids that this task has under each release's rule, the likeliest first."""
    if (salt := _salt(record)) is None:
        return
    ns, step = _ns(record, due.name), _step(record)
    fired = sorted(due.triggers)
    own_edge = set() if START in fired else {f"branch:to:{due.name}"}
    every = sorted({*fired, *own_edge, *wiring.triggers(due.name)})

    def python() -> Iterator[str]:
        orders = (fired, every) if record.v == 1 else (every, fired)
        tails = [[PULL, *order] for order in orders] if fired else [[PUSH, str(due.send)]]
        for tail in tails:
            data = salt + "".join([ns, str(step), due.name, *tail]).encode(errors="replace")
            if record.v > 1:
                yield _dashed(xxh3_128_hexdigest(data))
            if record.v < 3:  # LangGraph 0.2 writes format 2 with a newer checkpoint package.
                yield _dashed(_sha1(data))

    def javascript() -> Iterator[str]:
        tails = [[PULL, [trigger]] for trigger in fired] or [[PUSH, str(due.send)]]
        for tail in tails:
            text = json.dumps(
                [ns, str(step), due.name, *tail], separators=(",", ":"), ensure_ascii=False
            )
            yield _uuid5(salt, text)

    for rule in (javascript, python) if is_javascript(record) else (python, javascript):
        yield from rule()


def earliest_id(record: Record, due: Due, place: int) -> str | None:
    """Return a task's id by the rule of August 2024, given its `place` in its step."""
    if (salt := _salt(record)) is None:
        return None
    about = {
        "langgraph_step": _step(record),
        "langgraph_node": due.name,
        "langgraph_triggers": sorted(due.triggers) or [SENDS],
        "langgraph_task_idx": place,
    }
    return _uuid5(salt, json.dumps((_ns(record, due.name), about)))


def handler_id(record: Record, handler: str, node: str, failed_task: str) -> str | None:
    if (salt := _salt(record)) is None:
        return None
    ns = f"{_ns(record, node)}:{failed_task}|{handler}"
    parts = [ns, str(_step(record)), handler, PUSH, HANDLING, failed_task]
    return _dashed(xxh3_128_hexdigest(salt + "".join(parts).encode(errors="replace")))


def call_ids(record: Record, function: str, caller: Due, caller_id: str, most: int) -> set[str]:
    """Return the ids that a node's first calls of a `@task` function have."""
    if (salt := _salt(record)) is None:
        return set()
    paths = [f"~{PULL}, {caller.name}"]
    if caller.send is not None:
        paths = [f"~{PUSH}, {caller.send:010}{end}" for end in ("", ", 0000000000")]
    ns = f"{_ns(record, caller.name)}:{caller_id}|{function}"
    start = "".join([ns, str(_step(record)), function, PUSH])
    texts = (f"{start}{path}{number}" for path in paths for number in range(most))
    return {_dashed(xxh3_128_hexdigest(salt + text.encode(errors="replace"))) for text in texts}


def question_number(id: str | None, task_ns: str, most: int) -> int | None:
    """Return how many questions a task asked before the one with this id, if the id tells.

    Older releases give each of a task's questions the id of its first.
    """
    names = (f"{task_ns}|{number}" if number else task_ns for number in range(most + 1))
    ids = [xxh3_128_hexdigest(name.encode(errors="replace")) for name in names]
    return ids.index(id) if id in ids else None


def _salt(record: Record) -> bytes | None:
    try:
        return bytes.fromhex(record.id.replace("-", ""))
    except ValueError:
        return None


def _ns(record: Record, node: str) -> str:
    return f"{record.ns}|{node}" if record.ns else node


def _step(record: Record) -> int:
    return (record.step or 0) + 1


def _uuid5(salt: bytes, text: str) -> str:
    digits = _sha1(salt + text.encode(errors="replace"))
    variant = "89ab"[int(digits[16], 16) & 3]
    return _dashed(f"{digits[:12]}5{digits[13:16]}{variant}{digits[17:]}")


def is_javascript(record: Record) -> bool:
    return is_javascript_time(record.time)


def is_javascript_time(time: str) -> bool:
    """Whether LangGraph.js wrote a time. It ends them in Z, and Python writes an offset."""
    return time.endswith("Z")


def _sha1(data: bytes) -> str:
    from hashlib import sha1  # Only old and JavaScript files need it, and it is slow to import.

    return sha1(data, usedforsecurity=False).hexdigest()


def _dashed(digits: str) -> str:
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"
