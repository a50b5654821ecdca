"""One line on what happened in a step."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from inspector.analysis.story.news import LARGE, News, Phrase, Span
from inspector.analysis.story.subagents import Subagent, calls_that_made, subagent
from inspector.history import Call, Checkpoint, History, Record, Step
from inspector.history.channels import INTERRUPT, START
from inspector.history.titles import opening_of
from inspector.history.wording import STATUS_MARKS, STATUS_ROLES, duration, what_happened
from inspector.values import Cell, message_line, one_line
from inspector.values.messages import Message
from inspector.values.questions import question_line

WIDTH = 200
_MOST_PHRASES = 6
_NARROWEST = 40
_SMALL = 100


class Summary(NamedTuple):
    who: str
    """Printable: the nodes that ran, `human`, or a source such as `(update)`."""
    spans: Sequence[Span]
    """What they did. Empty where nothing changed."""

    @property
    def text(self) -> str:
        """The line, such as `model → look_up(order=4812)` or `price: order.total 120 → 96`."""
        did = "".join([text for text, _ in self.spans])
        return f"{self.who}{' ' if did[0] in '→←' else ': '}{did}" if did else self.who


def walk_to_summarize(history: History, line: Iterable[Checkpoint]) -> Iterator[Checkpoint]:
    """Yield `History.walk`, with the writes too in a thread whose summaries need them."""
    head = history.record(history.head)
    is_plain = head.size < LARGE and head.readable and not _has_handled(head)
    return history.walk(line, writes=not is_plain or bool(history.all_calls))


def summarize(history: History, checkpoint: Checkpoint, step: Step | None = None) -> Summary:
    """Return one line on the step that made a checkpoint. Give its `step` if that is at hand."""
    step = step or history.step(checkpoint)
    who = what_happened(step)
    if not history.record(checkpoint).readable:
        return Summary(who, [(one_line(f"[{step.problem}]", WIDTH), "bad")])
    if step.source == "input":
        return Summary(
            who, _nonempty([(one_line(opening_of(history, [checkpoint]), WIDTH), "dim")])
        )
    news = News(history, checkpoint, _notable(history, checkpoint, step))
    messages, phrases = news.messages, []
    if calls := calls_that_made(history, checkpoint):
        agents = [subagent(history, call) for call in calls[:_MOST_PHRASES]]
        answered = {agent.tool.id for agent in agents if agent.tool}
        phrases = [_outcome(agent) for agent in agents] + _more(len(calls) - len(agents))
        messages = [m for m in messages if m.failed or not m.answers or m.answers not in answered]
    if step.ran == [START] and messages and messages[-1].role == "human":
        who, messages = "human", messages[-1:]
    if messages:
        phrases += _told(messages)
    return Summary(who, _joined([*phrases, *news.phrases, *_troubles(history, checkpoint)]))


def summarize_calls(history: History, calls: Sequence[Call]) -> list[Span]:
    """Return one line on subagents whose step made no checkpoint, as at a run's end."""
    agents = [subagent(history, call) for call in calls]
    agents.sort(key=lambda agent: agent.status.name == "done")
    shown = agents[:_MOST_PHRASES]
    return _joined([*map(_outcome, shown), *_more(len(agents) - len(shown))])


def describe(agent: Subagent) -> list[Span]:
    """Return a subagent's heading, such as `researcher ✓  8.1 s, 14,744 tok  Find the cause`."""
    costs = [duration(agent.seconds)] if agent.seconds is not None else []
    costs += [f"{agent.tokens:,} tok"] if agent.tokens else []
    spent = f"  {', '.join(costs)}" if costs else ""
    return _nonempty([*_named(agent), (spent, "dim"), (agent.task and f"  {agent.task}", "")])


def changed_nothing(history: History, checkpoint: Checkpoint, step: Step | None = None) -> bool:
    """Whether a reader may pass over it. The end of a branch and a branching point are kept."""
    if len(history.children(checkpoint)) != 1:
        return False
    step = step or history.step(checkpoint)
    if step.problem or step.source not in ("loop", "input") or history.edits(checkpoint):
        return False
    if step.source == "input":  # The next step shows it.
        return True
    return not (
        _notable(history, checkpoint, step)
        or calls_that_made(history, checkpoint)
        or _troubles(history, checkpoint)
    )


def _notable(history: History, checkpoint: Checkpoint, step: Step) -> list[str]:
    """Return the changed channels, but for those that were only cleared or set to nothing anew."""
    record, parent = history.record(checkpoint), history.parent(checkpoint)
    before = history.record(parent) if parent else None
    notable = []
    for name in step.changed:
        if name in record.held:
            is_new = not before or name not in before.held
        elif name in history.deltas(checkpoint):
            is_new = not before or name not in before.versions
        else:
            continue
        if not (is_new and _is_empty(history.cell(checkpoint, name))):
            notable.append(name)
    return notable


def _is_empty(cell: Cell | None) -> bool:
    return not cell or (cell.size < _SMALL and cell.value in (None, [], {}))


def _troubles(history: History, checkpoint: Checkpoint) -> list[Phrase]:
    """Return the questions that the step asked, and the errors that it left behind."""
    parent, record = history.parent(checkpoint), history.record(checkpoint)
    if not parent or record.source != "loop":
        return []
    # LangGraph notes each resumption, so most steps' writes need not be read.
    was_resumed = record.seen.get(INTERRUPT) != history.record(parent).seen.get(INTERRUPT)
    if not was_resumed and not _has_handled(record):
        return []
    phrases = []
    for task in history.tasks(parent):
        if task.failed and not task.cancelled:
            phrases.append([(f"✗ {one_line(task.error or '', _NARROWEST * 2)}", "bad")])
        elif task.interrupts and task.due:
            asked = question_line(task.interrupts[0].value, _NARROWEST * 2)
            phrases.append([(f"‖ asked {asked}", "warn")])
    return phrases


def _has_handled(record: Record) -> bool:
    return "error_handler__" in "".join(record.seen)


def _told(messages: Sequence[Message]) -> list[Phrase]:
    """Return a phrase for each of a step's last messages. A failure is never left out."""
    kept = sorted(range(len(messages)), key=lambda at: (messages[at].failed, at))[-_MOST_PHRASES:]
    shown = [messages[at] for at in sorted(kept)]
    width = max(WIDTH // (len(shown) or 1), _NARROWEST)
    if len(shown) > 1 and all(message.role == "tool" for message in shown):
        width = _NARROWEST
    phrases = [_message(m, width, is_alone=len(shown) == 1) for m in shown]
    return _more(len(messages) - len(shown)) + phrases


def _message(message: Message, width: int, *, is_alone: bool) -> Phrase:
    line = message_line(message, width)
    role = "bad" if message.failed else "warn" if message.ending or message.invalid_calls else ""
    if message.role == "tool":
        name = f"{one_line(message.name, _NARROWEST)}: " if message.name else ""
        return _nonempty([("← ", "dim"), (name, "key"), (line, role)])
    if line.startswith("→"):
        return [(line, role or "key")]
    if message.is_summary:
        return [("summary: ", "warn"), (line, "")]
    if message.role == "ai" or (is_alone and message.role == "human"):
        return [(line, role)]
    return [(f"{message.role}: ", "dim"), (line, role)]


def _outcome(agent: Subagent) -> Phrase:
    tool = agent.tool.name if agent.tool and agent.tool.name != agent.name else ""
    return [(f"{one_line(tool, _NARROWEST)} ▸ ".lstrip(), "dim"), *_named(agent)]


def _named(agent: Subagent) -> Phrase:
    status = agent.status
    error = (
        f" {one_line(status.error, _NARROWEST * 2)}"
        if status.name == "error" and status.error
        else ""
    )
    return [
        (agent.name, "node"),
        (f" {STATUS_MARKS[status.name]}{error}", STATUS_ROLES[status.name]),
    ]


def _more(count: int) -> list[Phrase]:
    return [[(f"{count:,} more", "dim")]] if count > 0 else []


def _joined(phrases: Sequence[Phrase]) -> list[Span]:
    if len(phrases) == 1:
        return phrases[0]
    shown = [*phrases[: 2 * _MOST_PHRASES], *_more(len(phrases) - 2 * _MOST_PHRASES)]
    return [span for phrase in shown for span in (("; ", "dim"), *phrase)][1:]


def _nonempty(spans: list[Span]) -> list[Span]:
    return [span for span in spans if span[0]]
