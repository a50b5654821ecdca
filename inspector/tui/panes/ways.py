"""The ways that a step can take, as the rows of a choice."""

from inspector.analysis.story.subagents import subagent
from inspector.analysis.story.summary import describe
from inspector.debugger import stepping
from inspector.debugger.position import Position
from inspector.history import Checkpoint
from inspector.history.wording import step_number, what_happened
from inspector.tui.spans import Spans

TO_HEAD = ("  → head", "accent")


def describe_way(origin: Position, place: Checkpoint) -> Spans:
    history = origin.history
    call = history.call_of(place)
    if (
        call
        and call is not history.call_of(origin.checkpoint)
        and len(place.ns) > len(origin.checkpoint.ns)
    ):
        when = "runs next" if call.caller == origin.checkpoint.id else "just ran"
        # Calls that ran at once are told apart by name and task; those of two steps by when.
        parent = history.parent(origin.checkpoint)
        both = history.calls(origin.checkpoint) and parent and history.calls(parent)
        return [(f"{when}  " if both else "", "dim"), *describe(subagent(history, call))]
    step = history.step(place)
    leads_to_head = stepping.branch_through(history, place)[-1] == history.head
    facts = f"  step {step_number(step.number)}  {place.short}  {' '.join(step.changed)}"
    return [(what_happened(step), "node"), (facts, "dim"), *[TO_HEAD] * leads_to_head]
