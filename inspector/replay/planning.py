"""Deciding, before anything runs, what will run and where it will be stored."""

import re
import secrets
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import count
from typing import Any, NamedTuple

from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History, Origin, graph_path
from inspector.history.channels import START
from inspector.replay.forks.in_memory import MemoryAddress
from inspector.replay.forks.selection import check_runnable
from inspector.replay.job import RunOptions, Start, Where
from inspector.storage import Address, Database, place_of_forks
from inspector.storage.writing import NameTaken
from inspector.values import MISSING

_LANGGRAPHS_KEYS = re.compile(
    r"(source|step|parents|writes|run_id|thread_id|checkpoint_(id|ns|map)|inspector"
    r"|counters_since_delta_snapshot|delta_writes_versioned"
    r"|ls_integration|(langgraph_(step|node|triggers|path)|__).*)"
)


class Plan(NamedTuple):
    thread: str
    """A name that we chose may still change, if another program takes it first."""
    destination: Address
    origin: Origin | None = None
    """None for a new thread, and for one that is continued in place."""
    next: tuple[str, ...] = ()
    """What runs first, unless an input or `as_node` decides otherwise."""
    keep: bool = True
    """False where the destination is memory."""


def plan_start(start: Start, options: RunOptions | None, *, keep: bool = True) -> Plan:
    """Plan a run from `start`; or without `options`, a fork that does not run."""
    history, where = start.history, start.where
    tip = start.at or history.head
    check_runnable(history, history.stack(tip))
    if options:
        check_options(options, start)
    upcoming = history.step(tip).next if start.at else history.status().next
    first = tuple("/".join([*graph_path(tip.ns), node]) for node in upcoming if node != START)
    if not keep:
        name = choose_name(history.db.address, None, history.thread, history.db)
        return Plan(name, MemoryAddress(history.db), Origin(history.thread, tip.id), first, keep)
    if options and _stays_in_place(start):
        return Plan(history.thread, history.db.address, None, first)
    destination = choose_destination(history.db.address, where)
    if destination != history.db.address:
        destination.check_destination()
    name = choose_name(destination, where.name, history.thread, history.db)
    return Plan(name, destination, Origin(history.thread, tip.id), first)


def plan_new(address: Address, options: RunOptions, where: Where) -> Plan:
    check_options(options)
    if options.input is MISSING:
        raise Refusal("A new thread needs an input.", "Give it.", Remedy("input"))
    if options.answer is not MISSING or options.answers or options.reuse:
        raise Refusal("A new thread has nothing to answer or reuse yet.", "Use `resume` for that.")
    destination = choose_destination(address, where)
    destination.check_destination()
    name = new_thread_name() if where.name is None else where.name
    return Plan(choose_name(destination, name, ""), destination)


def new_thread_name() -> str:
    return f"run-{secrets.token_hex(3)}"


def check_options(options: RunOptions, start: Start | None = None) -> None:
    answers = options.answer is not MISSING or options.answers
    if start and answers and options.input is not MISSING:
        raise Refusal("An input starts a new turn, which drops the question.", "Give only one.")
    if start and answers and start.as_node:
        raise Refusal(
            "Routing again starts a new step, which drops the question.", "Give only one."
        )
    if start and start.at and start.at.ns and options.input is not MISSING:
        raise Refusal(
            "A new turn starts in the root graph.", "Choose a root checkpoint.", Remedy("at")
        )
    for key in options.config:
        if not key or re.fullmatch(r"thread_id|checkpoint_(id|ns|map)|inspector|__.*", key):
            raise Refusal(
                f"The config key {key!r} cannot be set.",
                "The thread's name and the checkpoint decide it.",
                Remedy("name"),
                Remedy("at"),
            )


def _stays_in_place(start: Start) -> bool:
    where = start.where
    elsewhere = start.at or where.name is not None or where.into
    address = start.history.db.address
    writable = address.takes_threads(where.write)
    if not start.in_place:
        return start.continues_a_fork and writable and not elsewhere
    if elsewhere:
        raise Refusal(
            "A run in place continues the thread's own head.",
            "Leave out the checkpoint, the name and the other database.",
        )
    if not address.writable:
        raise Refusal(f"{address.label} is only ever read.", "Run it on a fork, in a local file.")
    if not writable:
        raise Refusal(
            f"A run in place would write to {start.history.db.label}.", "Allow it.", Remedy("write")
        )
    return True


def choose_destination(source: Address, where: Where) -> Address:
    chosen = where.into or place_of_forks(source, where.write)
    if chosen.writable and not chosen.takes_threads(where.write):
        raise Refusal(
            f"{chosen.label} is a server, and nothing is written to one unasked.",
            "Allow it.",
            Remedy("write"),
        )
    return chosen


def choose_name(
    destination: Address, wanted: str | None, origin: str, open_db: Database | None = None
) -> str:
    if wanted is not None and not (wanted.strip() and wanted.isprintable()):
        raise Refusal(
            f"{wanted!r} cannot name a thread.", "Give some visible text.", Remedy("name")
        )
    stem = re.sub(r"-fork-\d+$", "", origin)
    names = iter([wanted]) if wanted else (f"{stem}-fork-{n}" for n in count(1))
    if not destination.exists():
        return next(names)
    reusable = open_db if open_db and open_db.address == destination else None
    with nullcontext(reusable) if reusable else destination.open() as db:
        if free := next((name for name in names if not db.links(name, 1)), None):
            return free
    raise NameTaken(str(wanted), destination.label)


def recorded_settings(history: History, tip: Checkpoint) -> Mapping[str, Any]:
    """Return the config values and metadata that a run was given and LangGraph kept."""
    at: Checkpoint | None = history.stack(tip)[0]
    # A checkpoint made by `update_state` has none.
    while at and history.record(at).source == "update" and history.parent(at):
        at = history.parent(at)
    stored = history.record(at).metadata if at else {}
    return {
        key: value
        for key, value in stored.items()
        if isinstance(value, str | int | float) and not _LANGGRAPHS_KEYS.fullmatch(key)
    }
