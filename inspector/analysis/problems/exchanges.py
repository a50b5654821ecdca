"""The loose ends in what one run added to a conversation, judged by the messages alone.

A user's message should get a reply, a reply should be whole, a call should run, and its result
should be of use. The same rules are the sign in a sweep, and the explanation afterwards.
"""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from inspector.analysis.problems.conversations import as_messages
from inspector.analysis.problems.model import Severity
from inspector.analysis.problems.repetition import repeated_call, same_call
from inspector.history.wording import counted
from inspector.values import Value, call_line, one_line, preview
from inspector.values.conversation import message_at
from inspector.values.messages import Ending, Message
from inspector.values.tools import (
    TOOL_NODE_ADVICE,
    ToolUse,
    call_in_text,
    failed_summary,
    is_object_text,
    reports_failure,
    says_it_failed,
    tool_uses,
    was_held_back,
)

PLACE = "\0"
"""In a loose end's words, it stands for where the message came from, such as `from model`."""

# The exception as Python's str or repr gives it, or JavaScript's, after a few words at most.
CAUGHT_INTERRUPT = re.compile(r"[^`{]{0,160}?(?:\(Interrupt\(value=|GraphInterrupt: \[)")
CAUGHT = "caught an interrupt as if it were an error, so nobody was asked"
LET_THROUGH = (
    "interrupt() works by raising. Call it outside the try, or let it through first with"
    " `except GraphBubbleUp: raise`, from langgraph.errors."
)

_BAD_ENDINGS: dict[Ending, tuple[str, str]] = {
    "cut off": (
        "was cut off",
        "Raise the model's max_tokens, which its reasoning also uses up, or ask for less.",
    ),
    "filtered": (
        "was stopped by the provider's filter",
        "Reword the request or change the provider's safety settings, and have the graph check the"
        " finish reason.",
    ),
    "refused": ("is a refusal", "Reword the request, or have the graph handle a refusal."),
    "malformed": (
        "was a tool call that the provider could not read",
        "Simplify the tools' schemas, and route a reply with this finish reason back to the model.",
    ),
}
# With these words a prebuilt agent gives up, and raises nothing.
_OUT_OF_STEPS = "Sorry, need more steps to process this request."
_MODEL_FAILED = "Model call failed after "
_STOCK = re.compile(
    rf"{_OUT_OF_STEPS}$|{_MODEL_FAILED}\d+ attempt|Model call limits exceeded: "
    r"|(?:Tool|'.+' tool) call limit reached: "
)
# An agent finds its way by trying names and paths, and takes another when one is not there.
_NO_PATH = re.compile(r"not.found|already exists|does not exist", re.IGNORECASE)
_FILE_TOOLS = frozenset({"ls", "glob", "grep", "read_file", "write_file", "edit_file"})
# A model may be given a tool whose call is its way to answer, or to say that it is done.
_LAST_WORD = re.compile(r"(?i)answer|respon[ds]|final|finish|complete|done|submit|output")
_ACTS = re.compile(r"(?:save|send|set|log|write|update|delete|store|record|notify)(?![a-z])")
_ONLY_NEW = (
    "The thread remembers. Send only the new message, or give each message an id that stays the"
    " same from turn to turn and merge them with add_messages."
)


class LooseEnd(NamedTuple):
    message: Message
    kind: str
    """One of those that `diagnoses/messages.py` declares."""
    said: str
    """The cause, with no full stop."""
    mend: str
    detail: str = "."
    severity: Severity = "warning"
    retry: Message | None = None
    """The next reply. If the same node made it, that node has tried again."""
    tool: str | None = None
    """The tool that failed."""
    by_client: bool | None = False
    """Whether it holds only for a message from the input, only for a node's, or (None) for both."""


def loose_ends(held: list[Value], added: list[Message]) -> Iterator[LooseEnd]:
    """Yield what went wrong among the messages that a run added after those still `held`."""
    for at, message in enumerate(added):
        if message.role == "ai":
            yield from _of_reply(added, at)
        elif message.role == "human" and at and _is_echo(added[at - 1], message):
            said = f"A message {PLACE} repeats the user's, so the conversation has it twice"
            mend = "The input is in the state already. Return only new messages, or keep its id."
            yield LooseEnd(message, "duplicated-items", said, mend)
        elif message.role == "human" and (failure := failed_summary(message)):
            said = f"The summary {PLACE} is an error, so the messages that it replaced are lost"
            mend = "Mend the summary's model call. A placeholder means that it was sent nothing."
            yield LooseEnd(message, "swallowed-error", said, mend, f": {one_line(failure, 160)}")
        elif message.role == "system" and any(_is_echo(m, message) for m in as_messages(held[:3])):
            said = "The system prompt was added to a conversation that has it already"
            loose = LooseEnd(message, "duplicated-items", said, _ONLY_NEW, severity="info")
            yield loose._replace(by_client=None)
        elif message.role == "remove":
            said = f"A RemoveMessage {PLACE} was stored as an item, and removed nothing"
            mend = "Only add_messages acts on it: make that the channel's reducer."
            yield LooseEnd(message, "no-effect", said, mend)
    if any(message.role != "ai" for message in added[1:]):
        yield from _of_results(tool_uses(added), added[-1].role == "tool")
        if all(message.role == "human" and not message.name for message in added):
            said = f"The last message {PLACE} is stored as the user's, and the turn has no reply"
            mend = "A bare text becomes a HumanMessage. Return the model's message itself."
            yield LooseEnd(added[-1], "no-reply", said, mend, severity="info")
    if held and (again := _sent_again(held, added)):
        said = "The input sent the conversation again"
        detail = f", so {counted(again, 'message')} came twice."
        yield LooseEnd(added[again], "duplicated-items", said, _ONLY_NEW, detail, by_client=True)


def _is_echo(earlier: Message, later: Message) -> bool:
    return earlier.role == later.role and earlier.text == later.text != ""


def _of_reply(added: list[Message], at: int) -> Iterator[LooseEnd]:
    reply = added[at]
    text, ending, invalid = reply.text, reply.ending, reply.invalid_calls
    later = added[at + 1 :] if ending or invalid else []
    for call in invalid:
        if all(other.name != call.name for message in later for other in message.tool_calls):
            said = f"A call of {call.name} {PLACE} did not parse, so the tool never ran"
            mend = "Routers look only at tool_calls. Answer each of invalid_tool_calls with a"
            mend += " ToolMessage and route back to the model, or bind the tools with strict=True."
            if ending == "cut off":
                mend = "The reply was cut off in the middle of the call: raise the max_tokens."
            loose = LooseEnd(reply, "invalid-tool-call", said, mend, f": {preview(call.args, 80)}")
            is_told = call.id and any(message.answers == call.id for message in later)
            yield loose._replace(severity="info") if is_told else loose
    if ending and not invalid:
        (what, mend), reason = _BAD_ENDINGS[ending], reply.finish_reason or ""
        if "context" in reason:
            mend = "The conversation filled the context window: trim or summarise it."
        why = f" (finish reason: {reason})" if ending != "refused" else ""
        retry = next((message for message in later if message.role == "ai"), None)
        yield LooseEnd(reply, "bad-reply", f"A reply {PLACE} {what}{why}", mend, retry=retry)
    several = type(raw := reply.fields.get("tool_calls")) is list and len(raw) > 1
    if several and (twice := [a.name for a, b in pairwise(reply.tool_calls) if same_call(a, b)]):
        said = f"A reply {PLACE} makes the same call of {twice[0]} twice"
        mend = "Unless that is meant, drop the copy before the tools run."
        yield LooseEnd(reply, "duplicated-items", said, mend, severity="info")
    if _STOCK.match(text):
        yield _gave_up(reply, added[:at])
    elif CAUGHT_INTERRUPT.match(text):
        said = f"The code behind a reply {PLACE} {CAUGHT}"
        yield LooseEnd(reply, "swallowed-error", said, LET_THROUGH, f": {one_line(text, 120)}")


def _gave_up(reply: Message, earlier: list[Message]) -> LooseEnd:
    detail = f": {one_line(reply.text, 200)}"
    if reply.text.startswith(_MODEL_FAILED):
        said = f"The model failed, and the reply {PLACE} is its error{detail}"
        mend = "Mend the cause. To stop the run at it, give the middleware on_failure='error'."
        return LooseEnd(reply, "swallowed-error", said, mend, "")
    said = f"The agent ran out of steps, and the reply {PLACE} is a stock one{detail}"
    limit = "recursion_limit" if reply.text == _OUT_OF_STEPS else "limit in the middleware"
    if (again := repeated_call(earlier)) and again.in_vain:
        mend = f"Make the tool's result say what to try instead. A higher {limit} only repeats it."
        detail = f" It had called {call_line(again.call, 120)} {again.times:,} times."
        return LooseEnd(reply, "step-limit", said, mend, detail)
    return LooseEnd(reply, "step-limit", said, f"If it needs more steps, raise the {limit}.", "")


def _of_results(uses: list[ToolUse], is_unread: bool) -> Iterator[LooseEnd]:
    """Judge each tool by its last result, since a later success makes a failure good."""
    judged, others_worked = set(), False
    for use in reversed(uses):
        if not (result := use.result) or was_held_back(result):
            continue
        tool, text, is_last = use.tool, result.text, use.tool not in judged
        judged.add(tool)
        if CAUGHT_INTERRUPT.match(text):
            said, detail = f"The tool {tool} {CAUGHT}", f": {one_line(text, 120)}"
            yield LooseEnd(result, "swallowed-error", said, LET_THROUGH, detail)
        elif is_object_text(text):
            said, detail = f"The tool {tool} gave the model an object's name", f": {text[:80]}"
            mend = "Await it or read it out. A Command acts only if the node returns it as it is."
            yield LooseEnd(result, "lost-result", said, mend, detail)
        elif not says_it_failed(result):
            others_worked = True
            is_empty = text.strip() in ("", "null") and not (result.artifact or _ACTS.match(tool))
            if is_last and is_empty and use.request and not _LAST_WORD.search(tool):
                said = f"The tool {tool} returned nothing for the model to go on"
                mend = "If it has something to report, check that it returns that on every path."
                yield LooseEnd(result, "lost-result", said, mend, severity="info")
        elif is_last:
            is_path = tool in _FILE_TOOLS and TOOL_NODE_ADVICE not in text and _NO_PATH.search(text)
            if others_worked and (is_path or "is not a valid tool" in text):
                continue
            said = f"The tool {tool} failed, and no later call of it in that turn succeeded:"
            said += f" {one_line(text.removesuffix(TOOL_NODE_ADVICE), 200)}"
            severity: Severity = "info" if is_path else "warning"
            mend = _after_failure(result, is_unread and use.request is uses[-1].request)
            yield LooseEnd(result, "swallowed-error", said, mend, "", severity, tool=tool)


def _after_failure(result: Message, is_unread: bool) -> str:
    if "structured output" in result.text[:60]:
        return "Loosen or explain the schema. To raise, give ToolStrategy handle_errors=False."
    if is_unread:
        return "No model has read the error. Mend the tool or its arguments."
    how = ": handle_tool_errors=False in a ToolNode, or on_failure='error' in ToolRetryMiddleware."
    raised = result.failed or result.text.endswith(TOOL_NODE_ADVICE)
    how = how if raised else " in place of returning it."
    mend = "The error went to the model as a result, so check what the model made of it, and mend"
    return f"{mend} the tool or its arguments. To stop the run at such an error, let it raise{how}"


def _sent_again(held: list[Value], added: list[Message]) -> int:
    """Count the messages that came in again, ahead of the user's new one."""
    asked = [at for at, message in enumerate(added) if message.role == "human"]
    if len(asked) < 2:
        return 0
    known = {(m.role, m.text) for m in (message_at(held, at) for at in range(len(held)))}
    new = next((at for at in asked if ("human", added[at].text) not in known), asked[-1])
    # Nodes may speak as the user too, and a client may word the replies its own way.
    return new if new > asked[0] else 0


def missing_reply(added: list[Message]) -> LooseEnd | None:
    """Return why a run that finished on these messages has not answered its user."""
    last = added[-1]
    is_users = last.role == "human" and not (last.name and added[1:])  # Workers sign theirs.
    if is_users and all(message.role in ("human", "system") for message in added):
        said = "The turn finished with no reply to the user's message"
        mend = "Check the route that it took, and that a node returns its reply under that key."
        return LooseEnd(last, "no-reply", said, mend, f": {preview(last.text, 80)}", by_client=True)
    if last.role == "tool" and not _LAST_WORD.search(last.name or last.text[:40]):
        said = f"The run finished on a result {PLACE}, which no model read"
        mend = "Unless that is meant, as with return_direct, add an edge back to the model."
        return LooseEnd(last, "no-reply", said, mend, f": {preview(last.text, 80)}", "info")
    if last.role != "ai":
        return None
    if calls := last.tool_calls:
        said = f"The run finished on a call of {calls[0].name} {PLACE}, so the tool never ran"
        mend = "Route a reply that has tool_calls to a tool node, as tools_condition does."
        is_meant = any(_LAST_WORD.search(call.name) for call in calls)
        # A class that is bound as a tool may be there only to give the answer its form.
        severity: Severity = "info" if re.fullmatch("([A-Z][a-z]+)+", calls[0].name) else "warning"
        loose = LooseEnd(last, "unanswered-tool-call", said, mend, severity=severity)
        return None if is_meant else loose
    if tool := call_in_text(text := last.text):
        said = f"The reply {PLACE} is a call of {tool} written as text, so the tool never ran"
        mend = "Bind the tools to the model, and check that it and its server support tool calls."
        return LooseEnd(last, "invalid-tool-call", said, mend, f": {one_line(text, 80)}")
    is_by_hand = not (last.fields.get("response_metadata") or last.fields.get("usage_metadata"))
    is_refusal = text.startswith(("Unable", "Could")) and ":" not in text
    if is_by_hand and reports_failure(text) and not (is_refusal or _STOCK.match(text)):
        said = f"The reply {PLACE} is an error message that no model wrote: {one_line(text, 160)}"
        return LooseEnd(last, "swallowed-error", said, "Mend its cause, or let it raise.", "")
    spoke_just_before = any(m.role == "ai" and m.text and not m.tool_calls for m in added[-2:-1])
    if text.strip() or spoke_just_before or last.ending or last.invalid_calls:
        return None
    said = f"The last reply {PLACE} is empty{' but for its reasoning' if last.reasoning else ''}"
    mend = "Look at what the model was sent, and route an empty reply back to it for another try."
    return LooseEnd(last, "no-reply", said, mend)
