"""What a run is given, checked before anything is stored: input, context and answers."""

import dataclasses
import json
from collections.abc import Sequence
from typing import Any

from langgraph.types import Command
from pydantic import BaseModel

from ...protocol.channels import (
    INTERRUPT,
    RESUME,
    ROOT,
)
from ...protocol.refusal import Refusal, Remedy, suggest
from ...protocol.requests import Answers
from .. import internals
from ..edit.coercion import ABSENT, Mismatch, coerce, fields_of, reasons
from ..graph.structure import all_graphs
from ..scene import Scene


def typed_input(scene: Scene, value: Any) -> Any:
    graph = scene.root.graph
    if value is None:
        raise Refusal("The input is null, which LangGraph takes for no input.", "Give a value.")
    builder = getattr(graph, "builder", None)
    channels = builder.schemas[builder.input_schema] if builder else {}
    if not builder or ROOT in channels:
        return value
    if not isinstance(value, dict):
        example = json.dumps(dict.fromkeys(list(channels)[:3], "…"), ensure_ascii=False)
        raise Refusal("The graph's input is a JSON object.", f"Write it like {example}.")

    typed = {}
    for name, item in value.items():
        if name not in channels:
            raise Refusal(f"The graph's input has no key {name!r}.", suggest(name, channels))
        try:
            typed[name] = coerce(item, channels[name].ValueType, ABSENT)
        except Mismatch as mismatch:
            # A reducer may take another type than it keeps, as add_messages does.
            if not internals.reducer_of(channels[name]):
                raise Refusal(f"The input's {name} {mismatch}") from None
            typed[name] = item
    if not scene.saver.rows and issubclass(builder.input_schema, BaseModel):
        try:
            builder.input_schema(**typed)
        except Exception as error:
            raise Refusal(f"The input is not valid: {reasons(error)}.") from None
    return typed


def choose_context(scene: Scene, *, required: bool) -> Any:
    """Return the run's context. LangGraph stores none, and hands nodes None without one."""
    graph, setup = scene.root.graph, scene.setup
    fields = fields_of(graph.context_schema)
    if setup.context:
        context = setup.context.value
    elif fields is None:
        return setup.kept_context
    else:
        # The server, too, leaves out what the schema has no field for.
        kept = setup.kept_context if isinstance(setup.kept_context, dict) else {}
        given = {key: value for key, value in setup.config.items() if key not in setup.metadata}
        known = {**setup.config, **kept, **given}
        context = {name: known[name] for name in fields if name in known}
        if missing := [name for name in _required(graph.context_schema) if name not in context]:
            if not required:
                return None
            example = json.dumps(dict.fromkeys(missing, "…"), ensure_ascii=False)
            raise Refusal(
                "The graph takes a context, which LangGraph does not store.",
                "Give it, or null to run without one.",
                Remedy("context", example),
            )
        if required and setup.kept_context is None:
            scene.link.notice("LangGraph stores no context: this run has its default values.")
    if context is None or fields is None:
        return context
    try:
        return coerce(context, graph.context_schema)
    except Mismatch as mismatch:
        raise Refusal(f"The context {mismatch}") from None


def _required(schema: Any) -> list[str]:
    if issubclass(schema, BaseModel):
        return [name for name, field in schema.model_fields.items() if field.is_required()]
    if dataclasses.is_dataclass(schema):
        unset = dataclasses.MISSING
        fields = dataclasses.fields(schema)
        return [f.name for f in fields if f.default is unset and f.default_factory is unset]
    return sorted(getattr(schema, "__required_keys__", ()))


def known_nodes(scene: Scene, named: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the nodes for `Ready`. Finding the process's other graphs is slow."""
    root = scene.root.graph
    graphs = [root, *(graph for _, graph in root.get_subgraphs(recurse=True))] if named else []
    own = [node for graph in graphs for node in graph.nodes]
    others = () if set(named) <= set(own) else all_graphs()
    return own, [node for graph in others for node in graph.nodes]


def answering(scene: Scene, answers: Answers) -> Any:
    """Return the command that answers by id, and forget earlier answers to those questions.

    LangGraph would use the earlier answer again without a word.
    """
    saver = scene.saver
    for place in saver.newest().items():
        writes = [write for write in saver.writes_at(place) if write.task in answers.askers]
        given = {write.task: write for write in writes if write.channel == RESUME}
        for asked in (w for w in writes if w.channel == INTERRUPT and w.task in given):
            task = asked.task
            earlier = saver.value(given[task])
            for question in (q for q in saver.value(asked) if q.id in answers.answered_before):
                kept = internals.answers_before(question.id, answers.askers[task], len(earlier))
                blob = saver.serde.dumps_typed(earlier[: -1 if kept is None else kept])
                saver.add(writes=[given[task].holding(blob)])
    # Always by id: a bare answer cannot be None or {}, and stays stored to be used again.
    return Command(resume=dict(answers.by_id))
