"""What runs cost: visits, time, tokens and dollars by node, calls by tool, bytes by channel."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from operator import add
from typing import Any

from inspector.analysis.calls.captured import CapturedCalls
from inspector.analysis.prices import dollars, price
from inspector.analysis.sizes import Sizes
from inspector.analysis.story.subagents import tool_calls_of
from inspector.analysis.sweep import (
    Cancelled,
    Progress,
    Rows,
    history_if_there,
    never,
    sweep,
    view_of,
)
from inspector.analysis.tool_counts import Tally, ToolCount, ToolCounter, tool_counts
from inspector.errors import Refusal
from inspector.history import NULL_TASK, Call, Checkpoint, History, Task, graph_path
from inspector.history.channels import ERROR, INTERRUPT, RETURN, START
from inspector.history.tasks import INPUT
from inspector.history.times import seconds_between
from inspector.storage import Database, WriteRow
from inspector.storage.sql.call_places import call_files
from inspector.values import Cell
from inspector.values.messages import Message, messages_in

UNATTRIBUTED = "(several nodes)"
"""Stands for nodes whose writes were not recorded, and so cannot be told apart."""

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
        """`$1.20`, or `at least $1.20` if some model has no price. Empty if none has."""
        is_part = self.unpriced and self.cost is not None
        return f"{'at least ' if is_part else ''}{dollars(self.cost)}"

    @property
    def other_bytes(self) -> int:
        """LangGraph's bookkeeping, and rows that cannot be read."""
        return self.bytes - sum(channel.bytes for channel in self.channels)


def thread_costs(history: History, cancelled: Cancelled = never) -> Costs:
    """Of every branch. A fork counts only the steps that it ran itself."""
    ledger = _Ledger()
    _read_thread(history, ledger, cancelled, bool(call_files(history.db.address)))
    return ledger.costs()


def database_costs(db: Database, cancelled: Cancelled = never) -> Iterator[tuple[Costs, Progress]]:
    """The sums so far, now and then. The last covers every thread."""
    ledger, progress, reported = _Ledger(), Progress(0, 0), 0
    for parts, progress in sweep(db, _page_costs, cancelled):
        for part in parts:
            ledger.add(part)
        if cancelled():
            return
        if progress.done - reported >= _THREADS_PER_REPORT:
            reported = progress.done
            yield ledger.costs(), progress
    yield ledger.costs(), progress


def _page_costs(db: Database, page: list[str], cancelled: Cancelled) -> list["_Ledger"]:
    ledger, view, has_calls = _Ledger(), view_of(db, page), bool(call_files(db.address))
    for thread in page:
        if history := history_if_there(view, thread, inherit=False):
            _read_thread(history, ledger, cancelled, has_calls)
    return [ledger]


def _read_thread(
    history: History, ledger: "_Ledger", cancelled: Cancelled, has_calls: bool
) -> None:
    """A fork's past is counted with its origin."""
    own = [c for c in history.checkpoints if c.owner == history.thread]
    inherited = history.copied()
    if origin := history.origin:  # Ids sort by time.
        inherited.update(c.id for c in own if c.id <= origin.checkpoint)
    _ThreadReader(history, ledger, inherited).read(own, cancelled, has_calls)


def call_tokens(history: History, call: Call) -> int:
    """Of one subgraph run, with the runs inside it."""
    members = list(call.checkpoints)
    seen = {member.id for member in members}
    for member in members:  # Grows as it goes.
        inner = [c for run in history.calls(member) for c in run.checkpoints if c.id not in seen]
        seen.update(c.id for c in inner)
        members += inner
    ledger, has_calls = _Ledger(pricing=False), bool(call_files(history.db.address))
    _ThreadReader(history, ledger, set()).read(sorted(members), never, has_calls)
    return sum(sums.input_tokens + sums.output_tokens for sums in ledger.nodes.values())


def costs_document(costs: Costs) -> dict[str, Any]:
    document = asdict(costs)
    document["nodes"] = [{"node": node.path[-1], **asdict(node)} for node in costs.nodes]
    return document


def bar(amount: float, most: float, width: int) -> str:
    """Up to `width` cells. Any amount above zero shows."""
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
            self.unpriced.add(reply.model or asked_for or "(unnamed)")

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


def _is_plain(rows: Sequence[WriteRow], ran: int) -> bool:
    """Whether a step's tasks all finished at once, with no tokens or tools. Most need no names."""
    for row in rows:
        is_opaque = "+" in row.type or row.channel in (ERROR, INTERRUPT, RETURN)
        if is_opaque or _has_messages_to_count(row.value):
            return False
    return len({row.task for row in rows} - {NULL_TASK}) >= ran


class _ThreadReader:
    def __init__(self, history: History, ledger: _Ledger, inherited: set[str]) -> None:
        self._history, self._ledger = history, ledger
        self._inherited = inherited
        self._counted_messages: set[tuple[str, tuple[int, int]]] = set()
        self._waited: dict[str, float] = defaultdict(float)
        """By the first checkpoint of each subgraph call."""
        self._tools = ToolCounter(ledger.tools)
        self._captured_tasks: set[str] = set()
        self._unmatched: Counter[tuple[int, int]] = Counter()
        """The tokens of each captured reply that has not yet been met in the state."""

    def read(self, line: Sequence[Checkpoint], cancelled: Cancelled, has_calls: bool) -> None:
        history, ledger = self._history, self._ledger
        sizes, ends = Sizes(history.thread), []
        if has_calls:
            # Without that file the stored replies still count, and `calls` says what is wrong.
            with suppress(Refusal), CapturedCalls(history) as captured:
                for checkpoint in line:
                    self._count_captured(captured, checkpoint)
        for checkpoint in history.walk(line, writes=True):
            if cancelled():
                return
            writes = history.write_rows(checkpoint)
            sizes.add(Rows(checkpoint, history.record(checkpoint), writes))
            ledger.checkpoints += 1
            if checkpoint.id not in self._inherited:
                self._read_step(checkpoint)
            elif any(child.id not in self._inherited for child in history.children(checkpoint)):
                self._count_messages(checkpoint, "", history.cells(checkpoint).values(), free=True)
            if writes and not history.goes_on(checkpoint):
                ends.append(checkpoint)
        # A task that finished beside one that failed or waits has spent its tokens too.
        for end in sorted(ends, key=lambda end: -len(graph_path(end.ns))):
            self._count_tasks(end, history.tasks(end), free=end.id in self._inherited)
        ledger.threads += 1
        ledger.bytes += sizes.total
        ledger.channels.update({name: usage.stored for name, usage in sizes.channels().items()})

    def _count_captured(self, captured: CapturedCalls, at: Checkpoint) -> None:
        """Count the calls that were captured. Their replies in the state are then free."""
        origin = self._history.copied_from if at.id in self._inherited else None
        for call in captured.replies_at(at, unless_in=origin):
            if (reply := call.message) and any(reply.tokens):
                self._captured_tasks.add(call.task)
                self._unmatched[reply.tokens] += 1
                if not call.replayed:
                    self._ledger.pay(call.path, reply, call.model, self._history.record(at).time)

    def _read_step(self, checkpoint: Checkpoint) -> None:
        history = self._history
        record, parent = history.record(checkpoint), history.parent(checkpoint)
        if record.source != "loop":
            return
        ran = [n for n in history.ran(checkpoint) if n != START]
        is_plain = (
            parent
            and record.follows(history.record(parent))
            and _is_plain(history.write_rows(parent), len(ran))
        )
        tasks = history.tasks(parent) if parent and not is_plain else []
        path = graph_path(checkpoint.ns)
        for node in ran:
            self._ledger.nodes[*path, node].visits += 1
        self._count_tasks(parent or checkpoint, tasks, free=False)
        silent = set() if is_plain else set(ran) - {t.name for t in tasks if t.finished}
        if silent:
            node = silent.pop() if len(silent) == 1 else UNATTRIBUTED
            self._count_messages(checkpoint, node, history.cells(checkpoint).values(), free=False)
        if parent and ran and self._followed_at_once(parent, checkpoint):
            seconds = seconds_between(history.record(parent).time, record.time) or 0
            self._count_time(parent, set(ran), tasks, max(seconds, 0))

    def _followed_at_once(self, parent: Checkpoint, child: Checkpoint) -> bool:
        """No row says when a replay or a fork began, or a turn that stored only its last step."""
        history = self._history
        is_next = history.record(child).follows(history.record(parent))
        return is_next and parent.id not in self._inherited and history.children(parent)[0] == child

    def _count_time(
        self, start: Checkpoint, nodes: set[str], tasks: list[Task], seconds: float
    ) -> None:
        history, ledger = self._history, self._ledger
        stopped = {t.name for t in tasks if t.interrupts or (t.error is not None and not t.handled)}
        waiting = 0.0
        if stopped:
            # A subgraph's steps tell how much of its time was the wait. A plain node's cannot.
            inner = [self._waited[call.checkpoints[0].id] for call in history.calls(start)]
            waiting = min(max(inner, default=0) or seconds, seconds)
        for node in nodes:
            sums = ledger.nodes[*graph_path(start.ns), node]
            if node in stopped or not stopped & nodes:
                sums.waiting_seconds += waiting
            if len(nodes) == 1:
                sums.seconds += seconds - waiting
            else:
                sums.shared_seconds += seconds - waiting
        if call := history.call_of(start):
            self._waited[call.checkpoints[0].id] += waiting
        else:
            ledger.seconds += seconds - waiting
            ledger.waiting_seconds += waiting

    def _count_tasks(self, start: Checkpoint, tasks: list[Task], *, free: bool) -> None:
        for task in tasks:
            cells = (write.cell for write in task.writes if not write.internal)
            is_given, is_captured = task.name in (START, INPUT), task.id in self._captured_tasks
            self._count_messages(start, task.name, cells, free=free or is_given, paid=is_captured)
            if task.failed and not task.cancelled and not free:
                self._tools.raised(tool_calls_of(self._history, start, task))

    def _count_messages(
        self, at: Checkpoint, node: str, cells: Iterable[Cell], *, free: bool, paid: bool = False
    ) -> None:
        """A message is paid for where it first appears, however often it is handed on."""
        history = self._history
        for cell in cells:
            if (payload := cell.payload) and not _has_messages_to_count(bytes(payload[1])):
                continue
            run = at.ns, history.turn_number(at)
            for message in messages_in(cell.value):
                self._tools.add(message, run, is_own=not free)
                tokens = message.tokens
                key = message.id or f"{hash(message.text)}", tokens
                if any(tokens) and key not in self._counted_messages:
                    self._counted_messages.add(key)
                    # A message that no task is known to have written is told by its tokens.
                    was_captured = paid or self._unmatched[tokens] > 0
                    self._unmatched[tokens] -= was_captured
                    if not free and not was_captured:
                        place = *graph_path(at.ns), node
                        self._ledger.pay(place, message, None, history.record(at).time)
