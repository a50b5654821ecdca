"""The options that the commands which fork or run a graph share, and how they are read."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from inspector.cli.options import F, allow_option
from inspector.cli.output import notice
from inspector.errors import Refusal
from inspector.replay import (
    Assignment,
    Effect,
    Event,
    Job,
    LocalRunner,
    ModelChanges,
    Notice,
    OnEvent,
    RunOptions,
    Steps,
    Where,
)
from inspector.sources import parse_address
from inspector.values import MISSING, parse_path
from inspector.values.typed import split_assignment, strict_json

Flags = dict[str, Any]


def _group(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _option(name: str, metavar: str, text: str, **settings: Any) -> Any:
    return click.option(*name.split(), metavar=metavar, help=text, **settings)


code_options = _group(
    _option("--graph", "GRAPH", "file.py:name, module:name, or a name in langgraph.json."),
    _option("--python", "PATH", "The interpreter to run it in; by default the project's .venv."),
    _option("--context", "VALUE", "The run's context, which LangGraph does not store."),
    _option("--config", "KEY=VALUE", "A configurable value. Repeatable.", multiple=True),
    allow_option,
    click.option(
        "--async/--sync",
        "awaited",
        default=None,
        help="Run it as ainvoke or invoke would; by default as its parts need.",
    ),
)
where_options = _group(
    _option("--name", "THREAD", "The new thread's name."),
    _option("--into", "DB", "Store it in another database."),
    click.option("--write", is_flag=True, help="Allow writing to a PostgreSQL or Agent Server."),
)
edit_options = _group(
    _option("--set sets", "PATH=VALUE", "Set a value exactly. Repeatable.", multiple=True),
    _option("--unset unsets", "PATH", "Remove a value. Repeatable.", multiple=True),
    _option("--as-node", "NODE", "Count the edits as this node's output, and route again."),
)
change_options = _group(
    _option("--system", "VALUE", "Replace the system prompt of the first node that calls a model."),
    _option("--param params", "KEY=VALUE", "Set a model's parameter. Repeatable.", multiple=True),
    _option("--reply replies", "VALUE", "Stand in for the next call. Repeatable.", multiple=True),
    _option("--for model_node", "NODE", "Make those three changes to this node's calls alone."),
)
model_options = _group(
    change_options,
    click.option(
        "--recorded-replies", is_flag=True, help="Answer model calls from the recording: send none."
    ),
)
answer_options = _group(
    _option("--answer", "VALUE", "Answer the question that the thread waits at."),
    _option("--answer-to", "ID VALUE", "Answer one of several.", nargs=2, multiple=True),
)
limit_options = _group(
    _option("--steps", "N", "Stop after N steps of the root graph.", type=click.IntRange(min=1)),
    _option("--until", "NODE", "Stop when this node is next."),
    _option("--recursion-limit", "N", "LangGraph's limit on steps.", type=click.IntRange(min=1)),
)


def read_value(text: str, only: tuple[type, ...] = (object,)) -> Any:
    """JSON of one of those types, or else plain text. `@FILE` is the file's content."""
    file = text[1:] if text.startswith("@") else None
    if file is not None:
        try:
            text = Path(file).expanduser().read_text(encoding="utf-8-sig").removesuffix("\n")
        except UnicodeDecodeError:
            raise Refusal(f"{file} is not UTF-8 text.", "Save it as UTF-8.") from None
        except (OSError, RuntimeError) as error:
            raise Refusal(
                f"{file} cannot be read: {getattr(error, 'strerror', error)}.",
                "@ names a file. For text that begins with @, write it in double quotes.",
            ) from None
    try:
        return value if isinstance(value := strict_json(text), only) else text
    except RecursionError:
        raise Refusal("The value is nested too deeply.") from None
    except ValueError as error:
        if file and file.lower().endswith(".json"):
            raise Refusal(f"{file} is not JSON: {error}.", "It must be strict JSON.") from None
        if text.lstrip().startswith(("{", "[")) and only != (str,):
            notice(f"A value is not JSON ({error}), so it is taken as plain text.")
        return text


def _pair(text: str, form: str) -> tuple[str, Any]:
    name, value = split_assignment(text, form)
    return name, read_value(value)


def read_edits(flags: Flags) -> list[Assignment]:
    pairs = [_pair(text, "--set PATH=VALUE") for text in flags["sets"]]
    edits = [Assignment(parse_path(path), value) for path, value in pairs]
    return edits + [Assignment(parse_path(path)) for path in flags["unsets"]]


def read_model_changes(flags: Flags) -> ModelChanges:
    changes = ModelChanges(
        system=None if flags["system"] is None else read_value(flags["system"], (str,)),
        parameters=dict(_pair(text, "--param KEY=VALUE") for text in flags["params"]),
        replies=[read_value(text, (str, dict)) for text in flags["replies"]],
        node=flags["model_node"],
    )
    if changes.node is not None and not changes:
        raise Refusal("--for says whose calls to change.", "Add --system, --param or --reply.")
    return changes


def read_where(flags: Flags) -> Where:
    into = None if flags["into"] is None else parse_address(flags["into"])
    return Where(flags["name"], into, flags["write"])


def read_run_options(flags: Flags) -> RunOptions:
    def given(name: str) -> Any:
        return MISSING if flags.get(name) is None else read_value(flags[name])

    answers = flags.get("answer_to", ())
    if len(dict(answers)) < len(answers):
        raise Refusal("One question is answered twice.", "Give each id once.")
    return RunOptions(
        answer=given("answer"),
        answers={id: read_value(value) for id, value in answers},
        input=given("input"),
        context=given("context"),
        config=dict(_pair(text, "--config KEY=VALUE") for text in flags["config"]),
        recursion_limit=flags.get("recursion_limit"),
        awaited=flags["awaited"],
        reuse=flags.get("reuse", ()),
        allow=flags["allow"],
        recorded_replies=flags.get("recorded_replies", False),
    )


def read_job(flags: Flags, on_event: OnEvent) -> Job:
    return Job(read_run_options(flags), on_event)


def read_reach(flags: Flags) -> Steps:
    return Steps(flags["steps"], flags["until"])


def open_runner(flags: Flags) -> LocalRunner:
    """Return the runner for `--graph` and `--python`. Its child ends when the command does."""
    return click.get_current_context().with_resource(LocalRunner(flags["graph"], flags["python"]))


def once(report: OnEvent) -> OnEvent:
    """Reports each notice once, though every task gives it."""
    said: set[Notice | Effect] = set()

    def report_once(event: Event) -> None:
        if not isinstance(event, Notice | Effect):
            report(event)
        elif event not in said:
            said.add(event)
            report(event)

    return report_once
