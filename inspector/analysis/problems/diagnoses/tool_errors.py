"""`swallowed-error`: a tool that failed into a result for the model, and never worked later."""

import re
from collections.abc import Iterator
from itertools import groupby

from inspector.analysis.problems.diagnoses.caught_interrupts import is_caught_interrupt
from inspector.analysis.problems.diagnosis import Diagnosis
from inspector.analysis.problems.model import Problem
from inspector.analysis.problems.stored import Mention, Page, Stored, last_checkpoints
from inspector.analysis.problems.subject import Subject
from inspector.analysis.problems.suspects import Suspect, settled_source, suspects
from inspector.history import Checkpoint
from inspector.values import one_line
from inspector.values.content import text_field
from inspector.values.messages import Message

# ToolNode's words, which in its early releases come with no status.
_TOOL_NODE = "\n Please fix your mistakes."
_SIGNS = Mention(b"status", rb'(?:\xa5|": ?")error'), Mention(b"Please fix your mistakes")
# A reviewer or a limit kept the tool from running, and middleware says so in an error's form.
_HELD_BACK = re.compile(
    r"User rejected the tool call|Tool call limit exceeded|Execution stopped before this tool call"
    r"|Tool call \S+ with id \S+ (?:did not complete|was cancelled|could not be executed)"
)
_HOOKS = (".before_agent", ".before_model", ".after_model")
# An agent finds its way by trying names and paths, and takes another when one is not there.
_NO_SUCH_TOOL = "is not a valid tool"
_WRONG_PATH = re.compile(r"not.found|already exists|does not exist", re.IGNORECASE)
_FILE_TOOLS = frozenset({"ls", "glob", "grep", "read_file", "write_file", "edit_file"})


def _with_failed_results(page: Page) -> list[Stored]:
    return [end for end in page if end.may_hold(_SIGNS)]


def _is_error(message: Message) -> bool:
    return message.failed or (message.role == "tool" and message.text.endswith(_TOOL_NODE))


def _is_failure(message: Message) -> bool:
    return _is_error(message) and not (
        _HELD_BACK.match(message.text) or is_caught_interrupt(message.text)
    )


def _is_wrong_path(tool: str, result: Message) -> bool:
    raised = result.text.endswith(_TOOL_NODE)
    return tool in _FILE_TOOLS and not raised and _WRONG_PATH.search(result.text) is not None


def _tools(messages: list[Message]) -> dict[str | None, str]:
    """By the id of its call. One tool stands for all the subagents of a deep agent."""
    return {
        call.id: f"{call.name} ({to})"
        if (to := text_field(call.args, "subagent_type"))
        else call.name
        for message in messages
        for call in message.tool_calls
    }


def _worked(messages: list[Message]) -> set[str]:
    """The tools that were called in these messages, and gave a sound result."""
    tools = _tools(messages)
    results = (m for m in messages if m.answers and m.answers in tools and not _is_error(m))
    return {tools[result.answers] for result in results}


def _worked_elsewhere(subject: Subject, after: Checkpoint, suspect: Suspect, tool: str) -> bool:
    """A subagent that is asked again starts a conversation of its own."""
    known = {message.answers for message in suspect.conversation if message.answers}
    return any(
        tool in _worked([message for message in messages if message.answers not in known])
        for end in last_checkpoints(subject.history)
        if end.ns and end.id > after.id
        for _, messages in subject.conversations(end)
    )


def _last_failures(subject: Subject, ends: list[Checkpoint]) -> Iterator[tuple[str, Suspect]]:
    judged = set()
    for _, group in groupby(suspects(subject, ends, _is_failure), lambda s: (s.end, s.channel)):
        found = list(group)
        tools = _tools(found[0].conversation)
        for suspect in found:
            tool = tools.get(suspect.message.answers) or suspect.message.name or "a tool"
            if (suspect.end, tool) not in judged:
                judged.add((suspect.end, tool))
                if tool not in _worked(suspect.later):
                    yield tool, suspect


def _tool_errors(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    judged = set()
    for tool, suspect in _last_failures(subject, ends):
        result = suspect.message
        wrong_path = _is_wrong_path(tool, result)
        is_slip = wrong_path or _NO_SUCH_TOOL in result.text
        if tool in judged or (is_slip and _worked(suspect.rest_of_turn)):
            continue
        source = settled_source(subject, suspect)
        if not source or (source.node or "").endswith(_HOOKS):
            continue
        judged.add(tool)
        if _worked_elsewhere(subject, source.checkpoint, suspect, tool):
            continue
        # A person may be looking at the next try now.
        waits = subject.history.status().name == "interrupted"
        is_open = waits and subject.in_latest_turn(source.checkpoint)
        yield subject.problem(
            source.checkpoint,
            "swallowed-error",
            "info" if wrong_path or is_open else "warning",
            f"The tool {tool} failed, and no later call of it succeeded:"
            f" {one_line(result.text.removesuffix(_TOOL_NODE), 200)}",
            "The error went to the model as a result, so check what the model made of it, and mend"
            " the tool. To stop the run at such an error, let it raise: handle_tool_errors=False"
            " in a ToolNode, or on_failure='error' in ToolRetryMiddleware.",
            nodes=source.nodes,
            channels=[suspect.channel],
        )


DIAGNOSIS = Diagnosis(("swallowed-error",), "ends", _with_failed_results, _tool_errors)
