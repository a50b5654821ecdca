"""Changing a call before it is made: its system prompt, its parameters or its reply."""

import contextlib
import json
import uuid
from typing import Any

from langchain_core.messages import AIMessage, SystemMessage
from pydantic import AliasChoices, BaseModel

from ...protocol.calls import Sent, forces_a_tool
from ...protocol.rows import Json
from ..internals.models import ChatCall, made_up_id


def replace_system(call: ChatCall, text: str) -> None:
    """The system messages at its start become one, or none for an empty text."""
    messages = call.messages
    start = next((i for i, each in enumerate(messages) if not _is_system(each)), len(messages))
    call.messages = [*([SystemMessage(text)] if text else []), *messages[start:]]


def _is_system(message: Any) -> bool:
    return getattr(message, "role", message.type) in ("system", "developer")


def set_parameter(call: ChatCall, name: str, value: Any) -> None:
    """None unsets it. The model is copied, since the next run in this process has it too."""
    field = next((f for f in type(call.model).model_fields if name in _names(call.model, f)), None)
    if field is None and name in ("model", "model_name"):
        field = next((f for f in ("model", "model_id") if hasattr(call.model, f)), None)
    for bound in _names(call.model, field) if field else [name]:
        call.options.pop(bound, None)
    if field:
        call.model = call.model.model_copy(update={field: value})
    elif value is not None:
        call.options[name] = value


def _names(model: Any, field: str) -> list[Any]:
    alias = getattr(type(model).model_fields.get(field), "validation_alias", None)
    return [field, *(alias.choices if isinstance(alias, AliasChoices) else filter(None, [alias]))]


def give_reply(call: ChatCall, sent: Sent, fields: Json) -> None:
    """An object as `content` is structured output, in whichever way the call asks for it."""
    fields = {
        name: value for name, value in fields.items() if name not in ("type", "$type", "role")
    }
    content, calls = fields.get("content") or "", fields.get("tool_calls") or []
    if not calls and len(sent.tools) == 1 and forces_a_tool(sent.parameters):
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
    call.stand_in = reply
