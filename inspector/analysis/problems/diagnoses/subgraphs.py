"""Each subgraph's result beside what reached its caller: nothing, or only a part."""

from collections.abc import Iterator
from itertools import chain

from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.stored import Page, StoredStep
from inspector.analysis.story.subagents import subagent_name
from inspector.history import Call, Checkpoint, History, Task
from inspector.history.channels import SENDS, START
from inspector.history.wording import located
from inspector.values import Value, same
from inspector.values.messages import messages_in

_LONGEST_FLAG = 12
_Loss = tuple[Finding, list[str]]


def _that_returned(ends: Page) -> list[StoredStep]:
    return [end for end in ends if end.record.ns and not end.writes and not end.head]


def _says_something(value: Value) -> bool:
    if messages := list(messages_in(value)):
        return any(message.text.strip() or message.artifact for message in messages)
    return value not in (None, "", [], {})


def _lost(history: History, call: Call, caller: Task) -> Iterator[_Loss]:
    """Yield what a subgraph made and its caller never got."""
    returned = {write.channel: write.cell.value for write in caller.writes if not write.internal}
    replies = [value for value in returned.values() if any(messages_in(value))]
    is_tool = any(m.role == "tool" for value in replies for m in messages_in(value))
    first, held = call.checkpoints[0], history.values(call.checkpoints[-1])
    # A subgraph that is itself the node hands on its values as they are.
    is_node = returned and all(same(value, held.get(name)) for name, value in returned.items())
    news = (v for n, v in returned.items() if not same(v, history.value_at(first, (START, n))))
    if any(map(_says_something, replies if is_tool else news)) and not is_node:
        return
    # No node of its own has read what its last step wrote, so that was meant for the caller.
    steps = [history.step(at) for at in call.checkpoints]
    changes = [step.changed for step in steps if step.ran != [START] and step.changed]
    last = dict.fromkeys(chain(*changes[0 if is_tool and not is_node else -1 :]))
    made = [n for n in last if _says_something(held.get(n)) and not (is_node and n in returned)]
    if is_node:  # Flags and counts are for its routers, and middleware has its own keys.
        made = [n for n in made if n[0] != "_" and len(str(held[n])) > _LONGEST_FLAG]
        made = [n for n in made if not any(same(held[n], value) for value in returned.values())]
    if made and is_tool and not is_node:
        said = f"wrote {listed(made)}, and its caller got an empty result"
        mend = "A subagent hands back the text of its last reply. Have it end on one, not on a"
        yield Finding("lost-result", "warning", said, f"{mend} tool's result."), made
    elif made:
        said = f"wrote {listed(made)}, and none of it reached its caller"
        mend = "A subgraph hands back only the keys that its caller's state has too. Add the key"
        mend += " there, or have the node that calls it return the value."
        yield Finding("lost-result", "info", said, mend), made


def _not_removed(history: History, call: Call, start: Checkpoint) -> Iterator[_Loss]:
    def ids(at: Checkpoint) -> set[str]:
        return {m.id for m in messages_in(history.value_at(at, ("messages",))) if m.id}

    writes = (w for at in call.checkpoints for task in history.makers(at) for w in task.writes)
    if any(m.role == "remove" for w in writes for m in messages_in(w.cell.value)):
        gone = ids(call.checkpoints[:2][-1]) - ids(call.checkpoints[-1])
        said = "removed messages that its caller still has"
        mend = "A subgraph hands back its list, and not the removal. Remove them in the caller."
        if any(gone & ids(after) for after in history.children(start)):
            yield Finding("no-effect", "info", said, mend), ["messages"]


def _results(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in ends:
        call, start = history.call_of(end), history.caller(end)
        caller = call and history.calling_task(call)
        # A subgraph that keeps its state between calls has no task, and a use for that state.
        if not (call and call.task and start and caller and caller.finished):
            continue
        hands_off = any(task.handed_off for task in history.tasks(end))
        sends = any(write.channel == SENDS for write in caller.writes)
        if hands_off or sends or history.status(end).name != "done":
            continue
        for loss, keys in chain(_lost(history, call, caller), _not_removed(history, call, start)):
            said = f"{located(start, subagent_name(history, call))} {loss.said}"
            yield subject.report(end, loss._replace(said=said), [caller.name], *keys, fades=True)


DIAGNOSIS = Diagnosis(("lost-result", "no-effect"), "ends", _that_returned, _results)
