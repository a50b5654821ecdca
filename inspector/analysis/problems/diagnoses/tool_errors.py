"""`swallowed-error`: a tool that failed into a result for the model, and never worked later."""

import re
from collections.abc import Iterator

from inspector.analysis.problems.conversations import tool_of
from inspector.analysis.problems.diagnoses.caught_interrupts import is_caught_interrupt
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Page, Stored, last_checkpoints
from inspector.analysis.problems.subject import Subject
from inspector.analysis.problems.suspects import Suspect, settled_source, suspects
from inspector.history import Checkpoint
from inspector.values import one_line
from inspector.values.messages import Message

# ToolNode's words, which in its early releases come with no status.
_TOOL_NODE = "\n Please fix your mistakes."
_SIGNS = re.compile(rb'status(?:\xa5|": ?")error'), re.compile(rb" Please fix your mistakes")
# A reviewer or a limit kept the tool from running, and middleware says so in an error's form.
_HELD_BACK = re.compile(
    r"User rejected the tool call|Tool call limit exceeded|Execution stopped before this tool call"
    r"|Tool call \S+ with id \S+ (?:did not complete|was cancelled|could not be executed)"
)
_HOOKS = (".before_agent", ".before_model", ".after_model")
# An agent finds its way by trying names and paths, and takes another when one is not there.
_WRONG_NAME = "is not a valid tool"
_FILE_TOOLS = frozenset({"ls", "glob", "grep", "read_file"})


def _with_failed_results(page: Page) -> list[Stored]:
    return [end for end in page if any(map(end.may_hold, _SIGNS))]


def _is_error(message: Message) -> bool:
    return message.failed or (message.role == "tool" and message.text.endswith(_TOOL_NODE))


def _is_failure(message: Message) -> bool:
    return _is_error(message) and not (
        _HELD_BACK.match(message.text) or is_caught_interrupt(message.text)
    )


def _worked(messages: list[Message]) -> set[str]:
    """The tools that were called in these messages, and gave a sound result."""
    called = {call.id: call.name for message in messages for call in message.tool_calls}
    return {called[m.answers] for m in messages if m.answers in called and not _is_error(m)}


def _worked_in_a_later_call(
    subject: Subject, after: Checkpoint, suspect: Suspect, tool: str
) -> bool:
    """A subagent that is asked again starts a conversation of its own."""
    earlier = {message.answers for message in suspect.conversation}
    for end in reversed(last_checkpoints(subject.history, inherited=True)):
        for _, messages in subject.conversations(end) if end.id > after.id else ():
            if end.ns and tool in _worked(
                [m for m in messages if m.answers not in earlier - {None}]
            ):
                return True
    return False


def _tool_errors(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    judged = set()
    for suspect in reversed(list(suspects(subject, ends, _is_failure))):
        result = suspect.message
        tool = tool_of(result, suspect.conversation)
        if tool in judged or tool in _worked(suspect.later):
            continue
        source = settled_source(subject, suspect)
        if not source or (source.node or "").endswith(_HOOKS):
            continue
        judged.add(tool)
        is_slip = tool in _FILE_TOOLS or _WRONG_NAME in result.text
        if is_slip and _worked(suspect.rest_of_turn):
            continue
        if _worked_in_a_later_call(subject, source.checkpoint, suspect, tool):
            continue
        # A person may be looking at the next try now.
        is_open = subject.history.status().name == "interrupted"
        yield subject.problem(
            source.checkpoint,
            "swallowed-error",
            "info"
            if tool in _FILE_TOOLS or (is_open and subject.in_latest_turn(source.checkpoint))
            else "warning",
            f"The tool {tool} failed, and no later call of it succeeded:"
            f" {one_line(result.text.removesuffix(_TOOL_NODE), 200)}",
            "The error went to the model as a result, so check what the model made of it. Mend the"
            " tool; to stop the run at such an error, let it raise: handle_tool_errors=False.",
            nodes=source.nodes,
            channels=[suspect.channel],
        )


DIAGNOSIS = Diagnosis(("swallowed-error",), "ends", _with_failed_results, _tool_errors)
