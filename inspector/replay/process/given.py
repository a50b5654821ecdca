"""What a run was given that LangGraph does not store, where its source has kept it."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from typing import Any, NamedTuple

from inspector.errors import Refusal, Remedy
from inspector.history import Checkpoint, History
from inspector.history.forks import MARKER
from inspector.history.secrets import storable_run
from inspector.protocol.code import Given, Setup
from inspector.protocol.rows import Json
from inspector.replay.events import NeedsContext
from inspector.values import MISSING
from inspector.values.traces import with_traces

Paths = Sequence[Sequence[str]]
"""Each begins with `context` or `config`."""


class KeptRun(NamedTuple):
    context: Any = None
    config: Json = {}
    """The `configurable` values that are no text, number or boolean."""
    recursion_limit: int | None = None
    graph: str | None = None
    """As `file.py:name`, where the run was recorded."""
    graph_digest: str | None = None
    """The SHA-256 of that file's bytes."""
    graph_place: str | None = None
    """The SHA-256 of its real path."""
    graph_imported: bool = False
    """Whether that file was imported by the program, and so is loaded as any module is."""
    python: str | None = None
    withheld: Paths = ()
    """Where it had a secret, which was left out."""
    unrecorded: Paths = ()
    """Where it had a value that JSON cannot hold, such as a client."""
    unreadable: str | None = None
    """Why what a recording may have noted is not here."""


def kept_run(history: History, tip: Checkpoint) -> KeptRun:
    """Return what was kept of the newest run before `tip`. An update or a step of ours has none."""
    root = history.stack(tip)[0]
    # Most sources keep none, and a long thread is not read through to learn that.
    line, first = _back_from(history, root), history.checkpoints[0]
    if not _in_metadata(history, first):  # A run on a fork may have been given something.
        inherited = first.owner if first.owner != history.thread else None
        on_forks = takewhile(lambda at: bool(history.origin) and at.owner != inherited, line)
        line = chain([root], on_forks)
    run = next(filter(None, (_in_metadata(history, at) for at in line)), None)
    try:
        run = run or history.notes.run(at.id for at in _back_from(history, root)) or {}
    except Refusal as refusal:
        return KeptRun(unreadable=refusal.cause)
    kept = KeptRun(**{name: run[name] for name in KeptRun._fields if run.get(name) is not None})
    # An update has none of the run's settings.
    own = next(
        (at for at in _back_from(history, root) if history.record(at).source != "update"), root
    )
    settings = [["config", *path] for path in _marker(history, own).get("withheld", ())]
    return kept._replace(withheld=[*kept.withheld, *settings])


def completed(setup: Setup, kept: KeptRun) -> Setup:
    """Return the setup for running a node, or refuse if it lacks a value that was left out.

    What the user gives for such a value is added to the rest, which was kept.
    """
    if not (kept.withheld or kept.unrecorded):
        return setup
    setup = setup._replace(config=_over(kept.config, dict(setup.config)))
    if setup.context:
        setup = setup._replace(context=Given(whole_context(kept, setup.context.value)))
    given = {"config": setup.config, "context": setup.context and setup.context.value}
    lacking = [path for path in kept.withheld if _at(given, path) is MISSING]
    if setup.context and setup.context.value is None:  # The user asks for a run without one.
        lacking = [path for path in lacking if path[0] != "context"]
    if lacking:
        raise (NeedsContext if any(path[0] == "context" for path in lacking) else Refusal)(
            f"The run had a secret in {_named(lacking)}, which was left out of this database.",
            "Give it again.",
            *_remedies(lacking),
        )
    objects = [path for path in kept.unrecorded if path[0] == "context"]
    if objects and not setup.context:
        raise NeedsContext(
            f"The run had an object in {_named(objects)}, which could not be recorded.",
            "Give a value for it, or an empty context to use the default.",
            Remedy("context", "{}"),
        )
    # LangGraph stores a run's config and its metadata as one, so the secret may have been either.
    names = [path[1] for path in kept.withheld if path[0] == "config" and len(path) == 2]
    return setup._replace(
        metadata={**setup.metadata, **{name: setup.config[name] for name in names}}
    )


def whole_context(kept: KeptRun, given: Any) -> Any:
    """Return the context of a run that is given this one, which may be only what was left out."""
    is_partial = any(path[0] == "context" for path in (*kept.withheld, *kept.unrecorded))
    return _over(kept.context, given) if is_partial else given


def run_note(setup: Setup, kept: KeptRun) -> Json | None:
    """Return what to keep of a run that is given what LangGraph does not store, or else None."""
    setup = completed(setup, kept)
    config = {key: each for key, each in setup.config.items() if isinstance(each, dict | list)}
    context = setup.context.value if setup.context else kept.context
    if (context, config) == (kept.context, kept.config):
        return None
    unrecorded = [path for path in kept.unrecorded if path[0] == "config"]
    run = kept._replace(context=context, config=config, withheld=(), unrecorded=unrecorded)
    given = {name: each for name, each in run._asdict().items() if each}
    return with_traces(storable_run(given), given)


def unrecorded_config(setup: Setup, kept: KeptRun) -> str | None:
    """Return a sentence that names the config's objects which the run will lack, if any."""
    given = {"config": setup.config}
    lacking = [p for p in kept.unrecorded if p[0] == "config" and _at(given, p) is MISSING]
    return f"{_named(lacking)} could not be recorded, so this run lacks it." if lacking else None


def _over(kept: Any, given: Any) -> Any:
    if not (isinstance(kept, dict) and isinstance(given, dict)):
        return given
    return kept | {key: _over(kept.get(key), value) for key, value in given.items()}


def _at(value: Any, path: Sequence[str]) -> Any:
    for key in path:
        value = value.get(key, MISSING) if isinstance(value, dict) else MISSING
    return value


def _named(paths: Paths) -> str:
    return ", ".join(dict.fromkeys(".".join(path) for path in paths))


def _remedies(paths: Paths) -> Iterator[Remedy]:
    example: Json = {}
    for path in paths:
        nested: Any = "…"
        for key in reversed(path):
            nested = {key: nested}
        example = _over(example, nested)
    if "context" in example:
        yield Remedy("context", json.dumps(example["context"], ensure_ascii=False))
    yield from (Remedy("config", f"{key}=…") for key in example.get("config", ()))


def _back_from(history: History, at: Checkpoint | None) -> Iterator[Checkpoint]:
    while at:
        yield at
        at = history.parent(at)


def _in_metadata(history: History, checkpoint: Checkpoint) -> Json | None:
    run = _marker(history, checkpoint).get("run")
    return run if isinstance(run, dict) else None


def _marker(history: History, checkpoint: Checkpoint) -> Json:
    ours = history.record(checkpoint).metadata.get(MARKER)
    return ours if isinstance(ours, dict) else {}
