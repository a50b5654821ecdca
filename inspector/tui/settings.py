"""The context and config of a run, as the fields of a form."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from inspector.debugger.answers import template
from inspector.errors import Refusal
from inspector.replay import GraphInfo, RunOptions
from inspector.tui.dialogs import Field
from inspector.values import MISSING
from inspector.values.typed import read_json

_REPLIES = {False: "real", True: "recorded"}
_MODES = {None: "", False: "sync", True: "async"}


def settings_fields(options: RunOptions, graph: GraphInfo | None) -> list[Field]:
    wanted = graph and graph.context_schema
    example = _text(template(wanted)) if wanted else "leave it empty unless your graph needs one"
    return [
        Field("context", "The graph's runtime context, as JSON", _text(options.context), example),
        Field(
            "config",
            "Config values, as JSON",
            _text(options.config or MISSING),
            '{"model": "small"}',
        ),
        Field("limit", "Recursion limit", str(options.recursion_limit or "")),
        reuse_field(options),
        Field("mode", "Run it sync or async", _MODES[options.awaited], "as its nodes need"),
        Field(
            "replies",
            "Where models' replies come from: real or recorded",
            _REPLIES[options.recorded_replies],
        ),
        Field("allow", "Hosts, files and programs that a step may use", ", ".join(options.allow)),
    ]


def reuse_field(options: RunOptions) -> Field:
    label = "Nodes to skip, using what they returned before"
    return Field("reuse", label, ", ".join(options.reuse))


def read_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def read_settings(form: Mapping[str, str], options: RunOptions) -> RunOptions:
    """Return the options with a form's changes. The form may have the context alone."""
    options = replace(options, context=read_json(form["context"]) if form["context"] else MISSING)
    if "config" not in form:
        return options
    config = read_json(form["config"] or "{}")
    if not isinstance(config, dict):
        raise Refusal("The config is not a JSON object.", 'Write it like {"model": "small"}.')
    limit = form["limit"]
    if limit and not (limit.isascii() and limit.isdigit() and 0 < len(limit.lstrip("0")) < 10):
        raise Refusal("The recursion limit is not a number above zero.")
    reuse = read_names(form["reuse"])
    modes = {word: awaited for awaited, word in _MODES.items()}
    if (mode := form["mode"].lower()) not in modes:
        raise Refusal(f"{mode!r} is neither sync nor async.", "Leave it empty to have it chosen.")
    if (replies := form["replies"].lower() or "real") not in _REPLIES.values():
        raise Refusal(f"{replies!r} is neither real nor recorded.")
    allow = read_names(form["allow"])
    options = replace(
        options, allow=allow, config=config, recursion_limit=int(limit) if limit else None
    )
    return replace(options, reuse=reuse, awaited=modes[mode], recorded_replies=replies != "real")


def _text(value: Any) -> str:
    return "" if value is MISSING else json.dumps(value, ensure_ascii=False)
