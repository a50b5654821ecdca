"""The tool calls of a thread: which task had them, and how often each tool failed or repeated."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass

from inspector.history import Checkpoint, History, Task
from inspector.values import Value, opened
from inspector.values.messages import Message, ToolCall, messages_in
from inspector.values.tools import results_in, says_it_failed, was_held_back


@dataclass(frozen=True, slots=True)
class ToolCount:
    tool: str
    calls: int
    failed: int
    """Those that raised, or whose result says that they failed."""
    repeated: int
    """Those whose arguments an earlier call of the same turn and agent had too."""
    threads: int


Tally = Counter[tuple[str, str]]
"""By a tool's name and a field of `ToolCount`. Those of several threads add up."""


def tool_counts(tally: Tally) -> tuple[ToolCount, ...]:
    """Return a row for each tool, the one that fails most first."""
    fields = "calls", "failed", "repeated", "threads"
    rows = [ToolCount(t, *(tally[t, f] for f in fields)) for t, field in tally if field == "calls"]
    return tuple(sorted(rows, key=lambda row: (-row.failed, -row.calls, row.tool)))


class ToolCounter:
    """Counts the calls of one thread, each once however often its message is handed on."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._message_ids: dict[Hashable, set[str | None]] = defaultdict(set)
        self._made: set[Hashable] = set()
        self._tools: set[str] = set()
        self._open: dict[str | None, str] = {}
        """By id, the tool of each call that has not been seen to end."""

    def add(self, message: Message, run: Hashable, *, is_own: bool) -> None:
        """Count a message of a turn or subgraph `run`. One that is not its own is only noted."""
        for call in message.tool_calls if message.role == "ai" else ():
            arguments = repr(opened(call.args))
            if self._is_new((call.id, call.name, arguments), message) and is_own:
                self._open[call.id] = call.name
                self._tally[call.name, "calls"] += 1
                self._tally[call.name, "repeated"] += (run, call.name, arguments) in self._made
                self._tally[call.name, "threads"] += call.name not in self._tools
                self._made.add((run, call.name, arguments))
                self._tools.add(call.name)
        for result in results_in(message):
            is_new = self._is_new((result.answers, hash(result.text)), message)
            if is_new and (tool := self._open.pop(result.answers, None)):
                self._tally[tool, "failed"] += says_it_failed(result) and not was_held_back(result)

    def raised(self, calls: Iterable[ToolCall]) -> None:
        """Count the failure of a task that was given these calls, if it can only be one tool's."""
        waiting = [call for call in calls if call.id in self._open]
        if len({call.name for call in waiting}) == 1:
            self._tally[self._open.pop(waiting[0].id), "failed"] += 1

    def _is_new(self, key: Hashable, message: Message) -> bool:
        """Whether a call or a result is seen for the first time.

        Some models use one call id again, and a message may get its own id only later.
        """
        known = self._message_ids[key]
        is_new = not known or not (message.id is None or {message.id, None} & known)
        known.add(message.id)
        return is_new


def tool_calls_of(history: History, start: Checkpoint, task: Task) -> Iterator[ToolCall]:
    """Yield the calls that a task of an agent's tool node was given to carry out."""
    if not task.due:
        return
    if task.due.send is not None:
        yield from _sent_calls(history.sends(start)[task.due.send]["arg"])
    elif "tool" in task.name.lower() and "." not in task.name:  # With a dot it is middleware.
        conversation = history.value_at(start, ("messages",))
        for message in messages_in(conversation[-1:] if isinstance(conversation, list) else []):
            yield from message.tool_calls


def _sent_calls(sent: Value) -> Iterator[ToolCall]:
    """Yield the calls in a Send's argument: a list of them, or one beside the state."""
    sent = opened(sent)
    if isinstance(sent, dict):
        sent = [sent.get("tool_call") or sent.get("lg_tool_call") or sent]
    for item in map(opened, sent) if isinstance(sent, list) else ():
        if isinstance(item, dict) and isinstance(item.get("name"), str) and "args" in item:
            yield ToolCall(item["name"], item["args"], item.get("id"))
