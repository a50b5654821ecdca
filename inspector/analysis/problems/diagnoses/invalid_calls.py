"""`invalid-tool-call`: a call whose arguments did not parse, which no tool node runs."""

from collections.abc import Iterator

from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Mention, Page, Stored
from inspector.analysis.problems.subject import Subject
from inspector.analysis.problems.suspects import settled_source, suspects
from inspector.history import Checkpoint
from inspector.values import preview

_SIGNS = (
    Mention(b"invalid_tool_calls", rb'(?!\x90|": ?\[\])'),
    Mention(b"arguments"),  # A provider's own form keeps them as text, whether or not they parse.
)


def _with_unparsed_calls(page: Page) -> list[Stored]:
    return [end for end in page if end.may_hold(_SIGNS)]


def _invalid_calls(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    judged = set()
    for suspect in suspects(subject, ends, lambda message: message.invalid_calls):
        for call in suspect.message.invalid_calls:
            if call.name in judged:
                continue
            judged.add(call.name)
            later = (other.name for message in suspect.later for other in message.tool_calls)
            if call.name in later or not (source := settled_source(subject, suspect)):
                continue
            said = f"A call of {call.name} {source.place(suspect.channel)} did not parse"
            is_told = any(message.answers == call.id for message in suspect.later if call.id)
            cut_off = suspect.message.ending == "cut off"
            yield subject.problem(
                source.checkpoint,
                "invalid-tool-call",
                "info" if is_told else "warning",
                f"{said}, so the tool never ran: {preview(call.args, 80)}",
                "The reply was cut off in the middle of the call: raise the model's max_tokens."
                if cut_off
                else "Routers look only at tool_calls. Answer each of invalid_tool_calls with a"
                " ToolMessage and route back to the model, or bind the tools with strict=True.",
                nodes=source.nodes,
                channels=[suspect.channel],
                cause=f"{said}.",
            )


DIAGNOSIS = Diagnosis(("invalid-tool-call",), "ends", _with_unparsed_calls, _invalid_calls)
