"""Changing a call before it is made: its system prompt, its parameters or its reply."""

import contextlib
import json
import uuid
from typing import Any

from langchain_core.messages import AIMessage, SystemMessage
from pydantic import AliasChoices, BaseModel, ValidationError

from ...protocol.calls import Sent, forces_a_tool
from ...protocol.rows import Json
from ..internals.models import ChatCall, made_up_id


def replace_system(call: ChatCall, text: str) -> None:
    """Replace the system messages at a call's start by one, or by none for an empty text."""
    messages = call.messages
    start = next((i for i, each in enumerate(messages) if not _is_system(each)), len(messages))
    call.messages = [*([SystemMessage(text)] if text else []), *messages[start:]]


def _is_system(message: Any) -> bool:
    return getattr(message, "role", message.type) in ("system", "developer")


def set_parameters(call: ChatCall, parameters: Json) -> None:
    """Set a call's parameters; None unsets one. Raises ValueError for a value that is invalid.

    The model is copied, since the next run in this process has it too.
    """
    model, fields = call.model, {}
    for name, value in parameters.items():
        field = next((f for f in type(model).model_fields if name in _names(model, f)), None)
        if field is None and name in ("model", "model_name"):
            field = next((f for f in ("model", "model_id") if hasattr(model, f)), None)
        for bound in _names(model, field) if field else [name]:
            call.options.pop(bound, None)
        if field:
            fields[field] = value
        elif value is not None:
            call.options[name] = value
    if fields:
        call.model = model.model_copy(update=fields)
    if fields and call.has_http_client():
        call.model = _validated(call.model, {name for name in fields if fields[name] is None})


def _validated(model: Any, unset: set[str]) -> Any:
    """Make a provider's model anew, as if the code had these values: one may rule out another."""
    kind = type(model)
    # Ollama's would ask its server.
    given = model.model_fields_set - unset - {"validate_model_on_init"}
    try:
        return kind(**{name: getattr(model, name) for name in given & kind.model_fields.keys()})
    except TypeError:  # A subclass takes other arguments.
        return model


def invalid_parameters(call: ChatCall, error: ValueError) -> str:
    """Say why a model turned down its parameters, without quoting them: a key is among them."""
    reasons = [str(error)]
    if isinstance(error, ValidationError):
        reasons = [" ".join([*map(str, each["loc"][:1]), each["msg"]]) for each in error.errors()]
    return f"{type(call.model).__name__} does not take your parameters: {reasons[0]}."


def _names(model: Any, field: str) -> list[Any]:
    alias = getattr(type(model).model_fields.get(field), "validation_alias", None)
    return [field, *(alias.choices if isinstance(alias, AliasChoices) else filter(None, [alias]))]


def give_reply(call: ChatCall, sent: Sent, fields: Json, choices: Json | None) -> None:
    """Have a message of these fields stand in for the model's reply."""
    call.stand_in = _message(call, sent, fields)
    if choices:
        call.other_choices = [_message(call, sent, each) for each in choices["others"]]
        call.llm_output = choices["llm_output"]


def _message(call: ChatCall, sent: Sent, fields: Json) -> AIMessage:
    """Return the reply that the user wrote by hand, as a message.

    An object as `content` is structured output, in whichever way the call asks for it.
    """
    fields = {
        name: value for name, value in fields.items() if name not in ("type", "$type", "role")
    }
    content, calls = fields.get("content") or "", fields.get("tool_calls") or []
    # Some models cannot be forced to call the tool that stands for the schema.
    has_schema = isinstance(content, dict) and "ls_structured_output_format" in call.options
    if not calls and len(sent.tools) == 1 and (has_schema or forces_a_tool(sent.parameters)):
        with contextlib.suppress(ValueError, TypeError):
            arguments = content if isinstance(content, dict) else json.loads(content)
            content, calls = "", [{"name": sent.tools[0]["name"], "args": dict(arguments)}]
    fields["content"] = json.dumps(content) if isinstance(content, dict) else content
    fields["tool_calls"] = [
        {"args": {}, **each, "id": each.get("id") or f"call_{uuid.uuid4().hex[:24]}"}
        for each in calls
    ]
    reply = AIMessage(**{**fields, "id": fields.get("id") or made_up_id()})
    schema = call.options.get("response_format")
    if isinstance(schema, type) and issubclass(schema, BaseModel) and reply.text and not calls:
        # OpenAI's client does this, and LangChain's parser reads nothing else.
        reply.additional_kwargs["parsed"] = schema.model_validate_json(reply.text)
    return reply
