"""`error` and `cancelled`: why a turn stopped, at the depth where that began."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from inspector.analysis.problems.ends import TaskFailure, failures, one_of_each, told, unfinished
from inspector.analysis.problems.model import Finding, Problem, listed
from inspector.analysis.problems.overflow import overflow_of
from inspector.analysis.problems.subject import Diagnosis, Subject
from inspector.analysis.story.subagents import subagent_name
from inspector.analysis.tool_counts import tool_calls_of
from inspector.history import Checkpoint, History
from inspector.history.channels import INTERRUPT, START
from inspector.history.tasks import UNEXPLAINED
from inspector.history.wording import names
from inspector.values import Value, opened, preview

_KEY_ERROR = re.compile(r"""KeyError\((['"]?)(.{1,80})\1\)""")
_PASSING = re.compile(r"Timeout|RateLimit|Connect(ion)?Error|Overloaded|Error code: (429|5\d\d)")
_RESUME = "then resume: finished tasks are not repeated."
_STOPPED = "Its caller stopped it, as on a disconnect or a timeout. Resume to run on."
_REROUTE = (
    "Then resume with the inspector: invoke(None) takes the task for finished, and skips its route."
)


def _mend(history: History, failure: TaskFailure) -> str:
    missing = _KEY_ERROR.fullmatch(failure.error)
    noted = history.notes.failure(failure.task.id) if missing else None
    # A traceback tells a key that the user's line asked for from one that a library did.
    own_line = noted.frames[-1].users if noted and noted.frames else None
    if failure.task.wrote:
        if missing and not own_line:
            key, doubt = missing[0][9:-1], "Its" if own_line is False else "Most likely its"
            return (
                f"{doubt} router returned {key}, and the path map of add_conditional_edges has no"
                f" such destination. Add it there, or return one that the map has. {_REROUTE}"
            )
        return f"Its router raised, or other code that runs after the node. Mend that. {_REROUTE}"
    if answers := failure.task.has(INTERRUPT) and _answers(history, failure):
        return (
            f"It failed after it got the answer {preview(answers[-1], 80)}. Check that the answer"
            f" has the form that the node reads. If it has, mend the node, {_RESUME}"
        )
    if missing and missing[1] and own_line is not False and not _whose(history, failure):
        return f"{_where_a_key_went(history, failure, missing[2])} Mend that, {_RESUME}"
    if "serializable" in failure.error:
        return "Keep clients, locks and files out of the state: pass them in the run's context."
    if _PASSING.search(failure.error):
        return "A service did not answer. Resume to try again, or give the node a RetryPolicy."
    if "GraphRecursionError" in failure.error:
        return "Check the way out of the cycle that it ran, or raise the recursion_limit."
    return f"Mend the node or the value that it read, {_RESUME}"


def _answers(history: History, failure: TaskFailure) -> list[Value]:
    tasks = [failure.task, *history.tasks(history.stack(failure.checkpoint)[0])]
    return next((task.answers for task in tasks if task.answers), [])


def _where_a_key_went(history: History, failure: TaskFailure, key: str) -> str:
    """Say whether the node's input had a key, and where else in the run that key stands."""
    at, due = failure.checkpoint, failure.task.due
    keys = history.channels(at)
    sent = opened(history.sends(at)[due.send]["arg"]) if due and due.send is not None else None
    if isinstance(sent, dict) and key not in sent:
        return f"A node gets only its Send's argument, and that has no {key!r}."
    if key in keys:
        return f"The state has {key!r}, so the node's input schema lacks it, or another dict does."
    if any(key in history.channels(frame) for frame in history.stack(at)[:-1]):
        return f"Its caller's state has {key!r}, but the subgraph's schema or input does not."
    for call in history.all_calls:
        if call.checkpoints[-1].id < at.id and key in history.channels(call.checkpoints[-1]):
            return f"The subgraph {call.node} wrote {key!r}, but this graph's state did not get it."
    near = "".join(f" Did you mean {name!r}?" for name in get_close_matches(key, keys, 1, 0.8))
    silent = [t.name for t in history.makers(at) if all(write.internal for write in t.writes)]
    near += f" {listed(silent)} ran before it and wrote nothing." if set(silent) - {START} else ""
    return (
        f"If it read the state: nothing has written {key!r}, and the state has"
        f" {f'only {listed(keys)}' if keys else 'no keys yet'}.{near} A TypedDict gives no"
        " defaults, and drops a key that it does not declare."
    )


def _whose(history: History, failure: TaskFailure) -> str:
    """Return the tool and the subagent in which a task failed, in brackets.

    An agent's nodes are all called `model` and `tools`, which says little.
    """
    tools = {call.name for call in tool_calls_of(history, failure.checkpoint, failure.task)}
    parts = [f"the tool {tools.pop()}"] if len(tools) == 1 else []
    call = history.call_of(failure.checkpoint)
    if call and (name := subagent_name(history, call)) != call.node:
        parts.append(f"the subagent {name}")
    return f" (in {' of '.join(parts)})" if parts else ""


def _errors(subject: Subject, ends: list[Checkpoint]) -> Iterator[Problem]:
    history = subject.history
    for end in subject.stops(ends):
        by_owner: dict[str, list[TaskFailure]] = {}
        for failure in failures(subject.ends(end)[0]):
            by_owner.setdefault(_whose(history, failure), []).append(failure)
        for whose, found in by_owner.items():
            for failure, words in one_of_each(found):
                mend, cause = _mend(history, failure), told(failure) + whose
                error = Finding("error", "error", words + whose, mend, "", cause)
                if failure.task.cancelled:
                    error = error._replace(kind="cancelled", severity="info", mend=_STOPPED)
                yield subject.report(failure.checkpoint, error, [failure.task.name], fades=True)
                yield from overflow_of(subject, failure)
        status = history.status(end)
        if not by_owner and status.name == "error" and not status.unapplied:
            noted = status.error
            said = UNEXPLAINED if noted == UNEXPLAINED else f"The run failed: {noted}."
            said += f" {names(status.next)} had not finished." if status.next else ""
            mend = "No task stored an error, so look in the server's log, or resume to see it."
            yield subject.report(end, Finding("error", "error", said, mend, ""), status.next)


DIAGNOSIS = Diagnosis(("cancelled", "context-overflow", "error"), "ends", unfinished, _errors)
