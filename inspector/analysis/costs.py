"""What runs cost: visits, time, tokens and dollars by node, calls by tool, bytes by channel."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from functools import cached_property, partial
from itertools import groupby
from operator import add, attrgetter
from typing import Any

from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.prices import dollars, price
from inspector.analysis.sizes import Sizes
from inspector.analysis.stored import StoredStep, short_threads, stored_at
from inspector.analysis.sweep import Progress, history_if_there, sweep, view_of
from inspector.analysis.tool_counts import Tally, ToolCount, ToolCounter, tool_calls_of, tool_counts
from inspector.cancel import NEVER, Cancel
from inspector.errors import Refusal
from inspector.history import Call, Checkpoint, History, Record, Task, graph_path
from inspector.history.channels import START
from inspector.history.forks import origin_of
from inspector.history.tasks import INPUT, is_one_plain_task
from inspector.history.times import seconds_between
from inspector.history.wiring import nodes_that_ran
from inspector.storage import Database
from inspector.storage.sql.call_places import call_files
from inspector.values import Cell
from inspector.values.messages import Message, messages_in

UNATTRIBUTED = "(several nodes)"
"""Stands for nodes whose writes were not recorded, and so cannot be told apart."""

_UNNAMED = "(unnamed)"
_THREADS_PER_REPORT = 500
# A count of tokens, in snake case or camel case, or a tool's call or result.
_USAGE, _TOOL = b"okens", re.compile(rb'tool_(?:call_id|result|use|calls(?!\x90|": ?\[\]))')
_EIGHTHS = " ▏▎▍▌▋▊▉"

_Place = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class NodeCost:
    path: tuple[str, ...]
    """The subgraphs that it is in, and then its name."""
    visits: int
    seconds: float
    """Of the steps that it had to itself. A subgraph's includes its nodes'."""
    shared_seconds: float
    """Of the steps that it shared with other nodes. Each of them shows that time in full."""
    waiting_seconds: float
    """Of the steps that stopped for an answer or a retry."""
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    """Among its input tokens."""
    cost: float | None
    """In US dollars, of the calls whose price is known. None if there is no such call."""

    @property
    def label(self) -> str:
        return " › ".join(self.path)

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True, slots=True)
class ChannelCost:
    channel: str
    bytes: int


@dataclass(frozen=True, slots=True)
class Costs:
    """The totals count each step and each message once."""

    threads: int
    checkpoints: int
    seconds: float
    waiting_seconds: float
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cost: float | None
    unpriced: tuple[str, ...]
    """The models whose price is not known, and which `cost` therefore leaves out."""
    bytes: int
    nodes: tuple[NodeCost, ...]
    """In the order in which they first ran, a subgraph before its nodes."""
    channels: tuple[ChannelCost, ...]
    """Largest first."""
    tools: tuple[ToolCount, ...]

    @property
    def cost_text(self) -> str:
        """The cost as `$1.20`, or `at least $1.20` if some model has no price.

        Empty if none has.
        """
        is_part = self.unpriced and self.cost is not None
        return f"{'at least ' if is_part else ''}{dollars(self.cost)}"

    @property
    def unpriced_text(self) -> str:
        names = ("a model that gave no name" if n == _UNNAMED else n for n in self.unpriced)
        return f"No price is known for {', '.join(names)}."

    @property
    def other_bytes(self) -> int:
        """The bytes of LangGraph's bookkeeping, and of rows that cannot be read."""
        return self.bytes - sum(channel.bytes for channel in self.channels)


def thread_costs(history: History, cancel: Cancel = NEVER) -> Costs:
    """Return the costs of every branch of a thread.

    A fork counts only the steps that it ran itself.
    """
    ledger = _Ledger()
    _read_thread(history, ledger, cancel)
    return ledger.settled().costs()


def database_costs(db: Database, cancel: Cancel = NEVER) -> Iterator[tuple[Costs, Progress]]:
    """Yield the sums so far, now and then. The last covers every thread."""
    ledger, progress, reported = _Ledger(), Progress(0, 0), 0
    for parts, progress in sweep(db, _page_costs, cancel):
        for part in parts:
            ledger.add(part)
        if cancel.is_set():
            return
        if progress.done - reported >= _THREADS_PER_REPORT:
            reported = progress.done
            yield ledger.costs(), progress
    yield ledger.costs(), progress


def _page_costs(db: Database, page: list[str], cancel: Cancel) -> list["_Ledger"]:
    ledger, view = _Ledger(), view_of(db, page)
    # Forks and captured calls need a history from the start. Most threads never need one.
    steps = () if call_files(db.address) else short_threads(view, page)[0].steps
    at_hand = {thread: list(own) for thread, own in groupby(steps, attrgetter("thread"))}
    for thread in page:
        if (own := at_hand.get(thread)) and not origin_of(own[0].record.meta):
            _ThreadReader(partial(History, view, thread), ledger).read(own, cancel)
        elif history := history_if_there(view, thread, inherit=False):
            _read_thread(history, ledger, cancel)
    return [ledger.settled()]


def _read_thread(history: History, ledger: "_Ledger", cancel: Cancel) -> None:
    """Add a thread to a ledger. A fork's past is counted with its origin."""
    own = [c for c in history.checkpoints if c.owner == history.thread]
    inherited = history.copied()
    if origin := history.origin:  # Ids sort by time.
        inherited.update(c.id for c in own if c.id <= origin.checkpoint)
    _ThreadReader(lambda: history, ledger, inherited).read_line(own, cancel)


def call_tokens(history: History, call: Call) -> int:
    """Return the tokens of one subgraph run, with the runs inside it."""
    members = list(call.checkpoints)
    seen = {member.id for member in members}
    for member in members:  # Grows as it goes.
        inner = [c for run in history.calls(member) for c in run.checkpoints if c.id not in seen]
        seen.update(c.id for c in inner)
        members += inner
    ledger = _Ledger(pricing=False)
    _ThreadReader(lambda: history, ledger).read_line(sorted(members), NEVER)
    return sum(sums.input_tokens + sums.output_tokens for sums in ledger.nodes.values())


def costs_document(costs: Costs) -> dict[str, Any]:
    document = asdict(costs)
    document["nodes"] = [{"node": node.path[-1], **asdict(node)} for node in costs.nodes]
    return document


def bar(amount: float, most: float, width: int) -> str:
    """Return a bar of up to `width` cells. Any amount above zero shows."""
    if amount <= 0 or most <= 0:
        return ""
    whole, eighths = divmod(max(1, round(8 * width * min(amount / most, 1))), 8)
    return ("█" * whole + _EIGHTHS[eighths]).rstrip()


@dataclass(slots=True)
class _Sums:
    visits: int = 0
    seconds: float = 0
    shared_seconds: float = 0
    waiting_seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class _Ledger:
    def __init__(self, *, pricing: bool = True) -> None:
        self._pricing = pricing
        self.dollars: defaultdict[_Place, float] = defaultdict(float)
        self.unpriced: set[str] = set()
        self.tools: Tally = Counter()
        self.threads = self.checkpoints = self.bytes = 0
        self.seconds = self.waiting_seconds = 0.0
        self.nodes: defaultdict[_Place, _Sums] = defaultdict(_Sums)
        self.channels: Counter[str] = Counter()
        self.sizes = Sizes()
        """Of the rows that are not yet in `bytes` and `channels`: see `settled`."""

    def settled(self) -> "_Ledger":
        self.bytes += self.sizes.total
        self.channels.update({name: size.stored for name, size in self.sizes.channels().items()})
        self.sizes = Sizes()
        return self

    def add(self, other: "_Ledger") -> None:
        for name in ("threads", "checkpoints", "bytes", "seconds", "waiting_seconds"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        for place, sums in other.nodes.items():
            self.nodes[place] = _Sums(*map(add, astuple(self.nodes[place]), astuple(sums)))
        self.channels.update(other.channels)
        self.tools.update(other.tools)
        self.unpriced |= other.unpriced
        for place, cost in other.dollars.items():
            self.dollars[place] += cost

    def pay(self, place: _Place, reply: Message, asked_for: str | None, time: str) -> None:
        sums, usage = self.nodes[place], reply.usage
        sums.input_tokens += usage.read
        sums.output_tokens += usage.written
        sums.cached_tokens += usage.cached
        if self._pricing and (cost := price(reply, asked_for, time)) is not None:
            self.dollars[place] += cost
        else:
            self.unpriced.add(reply.model or asked_for or _UNNAMED)

    def costs(self) -> Costs:
        order: dict[_Place, int] = {}
        for place in self.nodes:
            for depth in range(len(place)):
                order.setdefault(place[: depth + 1], len(order))
        places = sorted(self.nodes, key=lambda p: [order[p[: n + 1]] for n in range(len(p))])
        nodes = tuple(
            NodeCost(p, **asdict(self.nodes[p]), cost=self.dollars.get(p)) for p in places
        )
        return Costs(
            self.threads,
            self.checkpoints,
            self.seconds,
            self.waiting_seconds,
            sum(node.input_tokens for node in nodes),
            sum(node.output_tokens for node in nodes),
            sum(node.cached_tokens for node in nodes),
            sum(self.dollars.values()) if self.dollars else None,
            tuple(sorted(self.unpriced)),
            self.bytes,
            nodes,
            tuple(ChannelCost(*item) for item in self.channels.most_common() if item[1]),
            tool_counts(self.tools),
        )


def _has_messages_to_count(data: bytes) -> bool:
    return _USAGE in data or ((at := data.find(b"tool_")) >= 0 and bool(_TOOL.search(data, at)))


class _ThreadReader:
    """Adds one thread to a ledger. It opens the thread's history only for an unusual step."""

    def __init__(
        self, history: Callable[[], History], ledger: _Ledger, inherited: Container[str] = ()
    ) -> None:
        self._open_history, self._ledger, self._inherited = history, ledger, inherited
        self._turn = 0
        self._counted_messages: set[tuple[str, tuple[int, int]]] = set()
        self._waited: dict[str, float] = {}
        """By the first checkpoint of each subgraph call."""
        self._captured_tasks: set[str] = set()
        self._unmatched: dict[tuple[int, int], int] = {}
        """By their tokens, how many captured replies have not yet been met in the state."""

    @cached_property
    def _history(self) -> History:
        return self._open_history()

    @cached_property
    def _tools(self) -> ToolCounter:
        return ToolCounter(self._ledger.tools)

    def read_line(self, line: Sequence[Checkpoint], cancel: Cancel) -> None:
        history = self._history
        if call_files(history.db.address):
            # Without that file the stored replies still count, and `calls` says what is wrong.
            with suppress(Refusal), CapturedCalls(history) as captured:
                for checkpoint in line:
                    self._count_captured(captured, checkpoint)
        self.read(map(self._beside_parent, history.walk(line, writes=True)), cancel)

    def _beside_parent(self, checkpoint: Checkpoint) -> StoredStep:
        history, step = self._history, stored_at(self._history, checkpoint)
        if parent := history.parent(checkpoint):
            step.before, step.made_by = history.record(parent), history.write_rows(parent)
            step.previous = parent.id if history.children(parent)[0] == checkpoint else None
        return step

    def read(self, steps: Iterable[StoredStep], cancel: Cancel) -> None:
        ledger, inherited, ends = self._ledger, self._inherited, dict[str | None, None]()
        for step in steps:
            if cancel.is_set():
                return
            record = step.record
            ledger.sizes.add(step)
            ledger.checkpoints += 1
            if not record.takes_input(step.before):
                ends.pop(step.parent, None)
            elif not record.ns:
                self._turn += 1
            if step.writes:
                ends[record.id] = None
            if record.id in inherited:
                self._pass_over(self._history.by_id[record.id])
            elif record.meta.source == "loop":
                self._read_step(step)
        # A task that finished beside one that failed or waits has spent its tokens too.
        left = [self._history.by_id[id] for id in ends if id]
        for end in sorted(left, key=lambda end: -len(graph_path(end.ns))):
            self._count_tasks(end, self._history.tasks(end), free=end.id in inherited)
        ledger.threads += 1

    def _pass_over(self, copy: Checkpoint) -> None:
        """Note the messages that a fork begins with, which its origin has paid for."""
        history = self._history
        if any(child.id not in self._inherited for child in history.children(copy)):
            self._count_messages(history.record(copy), "", history.cells(copy).values(), free=True)

    def _count_captured(self, captured: CapturedCalls, at: Checkpoint) -> None:
        """Count the calls that were captured. Their replies in the state are then free."""
        origin = self._history.copied_from if at.id in self._inherited else None
        for call in captured.replies_at(at, unless_in=origin):
            if (reply := call.message) and any(reply.tokens):
                self._captured_tasks.add(call.task)
                self._unmatched[reply.tokens] = self._unmatched.get(reply.tokens, 0) + 1
                if not call.replayed:
                    self._ledger.pay(call.path, reply, call.model, self._history.record(at).time)

    def _read_step(self, step: StoredStep) -> None:
        record, before = step.record, step.before
        is_next = before and before.readable and record.readable and record.follows(before)
        ran = nodes_that_ran(record, before) if is_next else []
        if is_next and len(ran) == 1 and is_one_plain_task(step.made_by):
            cells = [Cell(w.type, w.value) for w in step.made_by if _has_messages_to_count(w.value)]
            if cells and before:
                is_paid = step.made_by[0].task in self._captured_tasks
                self._count_messages(before, ran[0], cells, free=ran[0] == START, paid=is_paid)
            tasks: list[Task] = []
        else:
            ran, tasks = self._read_tasks(self._history.by_id[record.id])
        path, nodes = graph_path(record.ns), self._ledger.nodes
        for node in (ran := [name for name in ran if name != START]):
            nodes[*path, node].visits += 1
        # No row says when a replay or a fork began, or a turn that stored only its last step.
        if (
            ran
            and before
            and is_next
            and step.previous == before.id
            and before.id not in self._inherited
        ):
            seconds = seconds_between(before.time, record.time) or 0
            self._count_time(before, set(ran), tasks, max(seconds, 0))

    def _read_tasks(self, checkpoint: Checkpoint) -> tuple[list[str], list[Task]]:
        """Count the messages of a step task by task. Return the nodes that ran, and the tasks."""
        history = self._history
        ran, parent = history.ran(checkpoint), history.parent(checkpoint)
        tasks = history.tasks(parent) if parent else []
        self._count_tasks(parent or checkpoint, tasks, free=False)
        if silent := set(ran) - {START, *(task.name for task in tasks if task.finished)}:
            node = silent.pop() if len(silent) == 1 else UNATTRIBUTED
            cells = history.cells(checkpoint).values()
            self._count_messages(history.record(checkpoint), node, cells, free=False)
        return ran, tasks

    def _count_time(
        self, start: Record, nodes: set[str], tasks: list[Task], seconds: float
    ) -> None:
        ledger, path, waiting = self._ledger, graph_path(start.ns), 0.0
        stopped = {t.name for t in tasks if t.interrupts or (t.error is not None and not t.handled)}
        if stopped:
            # A subgraph's steps tell how much of its time was the wait. A plain node's cannot.
            history, at = self._history, self._history.by_id[start.id]
            inner = [self._waited.get(call.checkpoints[0].id, 0) for call in history.calls(at)]
            waiting = min(max(inner, default=0) or seconds, seconds)
            if call := history.call_of(at):
                first = call.checkpoints[0].id
                self._waited[first] = self._waited.get(first, 0) + waiting
        for node in nodes:
            sums = ledger.nodes[*path, node]
            if stopped and (node in stopped or not stopped & nodes):
                sums.waiting_seconds += waiting
            if len(nodes) == 1:
                sums.seconds += seconds - waiting
            else:
                sums.shared_seconds += seconds - waiting
        if not start.ns or start.ns == self._top:
            ledger.seconds += seconds - waiting
            ledger.waiting_seconds += waiting

    @cached_property
    def _top(self) -> str:
        return self._history.head.ns

    def _count_tasks(self, start: Checkpoint, tasks: list[Task], *, free: bool) -> None:
        record = self._history.record(start)
        for task in tasks:
            cells = (write.cell for write in task.writes if not write.internal)
            is_given, is_captured = task.name in (START, INPUT), task.id in self._captured_tasks
            self._count_messages(record, task.name, cells, free=free or is_given, paid=is_captured)
            if task.failed and not task.cancelled and not free:
                self._tools.raised(tool_calls_of(self._history, start, task))

    def _count_messages(
        self, at: Record, node: str, cells: Iterable[Cell], *, free: bool, paid: bool = False
    ) -> None:
        """Count the tokens and tool calls of the messages in these cells.

        A message is paid for where it first appears, however often it is handed on.
        """
        for cell in cells:
            if (payload := cell.payload) and not _has_messages_to_count(bytes(payload[1])):
                continue
            for message in messages_in(cell.value):
                self._tools.add(message, (at.ns, self._turn), is_own=not free)
                tokens = message.tokens
                key = message.id or f"{hash(message.text)}", tokens
                if any(tokens) and key not in self._counted_messages:
                    self._counted_messages.add(key)
                    # A captured reply that no task is known to have written is told by its tokens.
                    if unmatched := self._unmatched.get(tokens):
                        self._unmatched[tokens] = unmatched - 1
                    elif not free and not paid:
                        self._ledger.pay((*graph_path(at.ns), node), message, None, at.time)
