"""`inspector calls`."""

from collections.abc import Iterable, Iterator
from typing import Any

import click

from inspector.analysis.calls import (
    ContextPart,
    ModelCall,
    call_document,
    calls_of,
    context_parts,
    previous_call,
    request_changes,
)
from inspector.cli import run_options as shared
from inspector.cli.diff import change_lines
from inspector.cli.options import (
    REF_HELP,
    database_argument,
    open_thread,
    output_options,
    thread_argument,
)
from inspector.cli.output import exit_failing, notice, paint, print_json_list, print_lines
from inspector.history import Checkpoint, History, resolve
from inspector.values import message_line, one_line, preview, printable
from inspector.values.messages import as_message

_WIDTH = 84
_LAST_MESSAGES = 4


@click.command("calls")
@database_argument
@thread_argument
@click.option("--node", "nodes", metavar="NODE", multiple=True, help="Only its calls. Repeatable.")
@click.option("--at", metavar="REF", help=f"Only the step that starts here, in full: {REF_HELP}.")
@click.option("--rebuild", is_flag=True, help="Run each task up to its call. Nothing is sent.")
@click.option("--diff", is_flag=True, help="What differs from the node's previous request.")
@shared.code_options
@output_options
def command(target: str, thread: str, at: str | None, as_json: bool, **flags: Any) -> None:
    """Show what each model was sent, and what it replied.

    A checkpoint stores only the reply. The request is captured in runs that the inspector makes,
    and --rebuild gets it for any other from today's code.

    \b
    Examples:
      inspector calls state.db latest
      inspector calls state.db latest --at 2 --rebuild
    """
    history = open_thread(target, thread)
    checkpoint = None if at is None else resolve(history, at)
    failed = False
    if flags["rebuild"]:
        calls, failed = _rebuilt(history, checkpoint, flags)
    else:
        calls = list(calls_of(history, flags["nodes"], checkpoint))
    for warning in dict.fromkeys(warning for call in calls for warning in call.warnings):
        notice(warning)
    if as_json:
        print_json_list(map(call_document, calls), batch=1)
    elif flags["diff"]:
        print_lines(_differences(history, calls))
    else:
        print_lines(line for call in calls for line in _lines(call, whole=at is not None))
    if not (as_json or flags["rebuild"]) and not (calls and all(call.request for call in calls)):
        known = "Of a stored call only the reply is known." if calls else "No call is on record."
        notice(f"{known} Today's code can make the request: --rebuild")
    if failed:
        exit_failing()


def _rebuilt(
    history: History, at: Checkpoint | None, flags: dict[str, Any]
) -> tuple[list[ModelCall], bool]:
    from inspector.cli.run_output import report
    from inspector.replay.calls.rebuilding import rebuild_all

    runner, job = shared.open_runner(flags), shared.read_job(flags, shared.once(report))
    notice(
        "Rebuilding with today's code. Each task runs up to its call, which is not sent; a node"
        " that uses a provider's own client is not stopped."
    )
    tasks = list(rebuild_all(runner, history, flags["nodes"], at, job))
    calls = [call for task in tasks for call in task.calls]
    if not (calls or flags["nodes"]):
        notice("No node was seen to have a chat model. Name one to run it: --node NODE")
    return calls, any(task.failure for task in tasks)


def _heading(call: ModelCall) -> str:
    usage = call.usage
    facts = [
        call.agent,
        call.purpose,
        call.model,
        f"{usage.read:,} in, {usage.written:,} out" if usage.read or usage.written else None,
        None if call.seconds is None else f"{call.seconds:.1f} s",
        "rebuilt from today's code" if call.source == "rebuilt" else call.source,
        f"{' and '.join(call.changed)} by you" if call.changed else None,
        "recorded reply" if call.replayed else None,
    ]
    place = paint(printable(f"{call.node}  from step {call.step}"), bold=True)
    return f"{place} ({call.checkpoint.short})  {printable('  '.join(filter(None, facts)))}"


def _lines(call: ModelCall, *, whole: bool) -> Iterator[str]:
    yield _heading(call)
    if request := call.request:
        if request.parameters:
            yield _row("with", preview(request.parameters, _WIDTH))
        yield from _request_lines(context_parts(call), whole=whole)
    if message := call.message:
        yield _row("reply", message_line(message, _WIDTH))
        yield from _text(message.text) if whole and len(message.text) > _WIDTH else ()
    elif call.reply is not None:
        yield _row("reply", preview(call.reply, _WIDTH))
    if call.error:
        yield _row("error", paint(printable(call.error), "red"))


def _request_lines(parts: list[ContextPart], *, whole: bool) -> Iterator[str]:
    tools = [part for part in parts if part.kind == "tool"]
    messages = [part for part in parts if part.kind == "message"]
    for part in (part for part in parts if part.kind == "system"):
        yield from _message_lines(part, whole=whole)
    for part in tools if whole else ():
        yield _row("tool", printable(part.value["name"]), part.tokens)
        yield from _text(part.value["description"])
    if tools and not whole:
        names = ", ".join(part.value["name"] for part in tools)
        yield _row("tools", one_line(names, _WIDTH), sum(part.tokens for part in tools))
    if earlier := [] if whole else messages[:-_LAST_MESSAGES]:
        yield _row("…", f"{len(earlier):,} earlier", sum(part.tokens for part in earlier))
    for part in messages[len(earlier) :]:
        yield from _message_lines(part, whole=whole)


def _message_lines(part: ContextPart, *, whole: bool) -> Iterator[str]:
    if (message := as_message(part.value)) is None:
        yield _row("?", preview(part.value, _WIDTH))
    elif whole and (len(message.text) > _WIDTH or "\n" in message.text):
        calls = message_line(message, _WIDTH) if message.tool_calls else ""
        yield _row(message.role, calls, part.tokens)
        yield from _text(message.text)
    else:
        yield _row(message.role, message_line(message, _WIDTH), part.tokens)


def _row(label: str, text: str, tokens: int | None = None) -> str:
    count = "" if tokens is None else f"~{tokens:,}"
    return f"  {paint(f'{label:6} {count:>8}', dim=True)}  {text}".rstrip()


def _text(text: str) -> Iterable[str]:
    return (f"{'':19}{line}" for line in printable(text, lines=True).splitlines())


def _differences(history: History, calls: list[ModelCall]) -> Iterator[str]:
    last: dict[object, ModelCall] = {}
    for call in calls:
        key = call.checkpoint.ns, call.path, call.purpose
        previous, last[key] = last.get(key) or previous_call(history, call), call
        yield _heading(call)
        if previous is None:
            yield "  its first call"
        elif not (call.request and previous.request):
            yield f"  {'the previous' if call.request else 'its'} request is not known"
        elif changes := request_changes(previous.request, call.request):
            yield from change_lines(changes, depth=1)
        else:
            yield "  the same request"
