"""A request's tools and parameters in the form in which they are kept: with no key or header."""

import re
from collections.abc import Iterator
from typing import Any

from .rows import Json

CONNECTION_SETTING = re.compile(
    r"header|secret|passw|credential|authori[sz]ation|cookie|(^|_)(auth|token)$|api[-_]?key"
    r"|(access|private|subscription)[-_]key|^key$|^(base|api)_url$|api_base$|endpoint$|proxy"
    r"|(^|_)client$|^extra_query$|^max_retries$|timeout$",
    re.IGNORECASE,
)
"""The names of settings that say how a model is reached. They are no part of a request."""

_IN_ADDRESS = re.compile(r"(?<=://)[^/@\s]*@|\?.*")
_SCHEMAS = ("parameters", "input_schema", "inputSchema")
_SCHEMAS_OF_GEMINI = ("parameters_json_schema", "parametersJsonSchema")


def without_connection_settings(value: Any) -> Any:
    """Return JSON data less the settings that say how a model, or its tool, is reached."""
    if isinstance(value, list):
        return [without_connection_settings(item) for item in value]
    if isinstance(value, str) and re.match(r"\w+://\S+$", value):
        return _IN_ADDRESS.sub("", value)
    # In a schema, `password` names a field.
    if not isinstance(value, dict) or "properties" in value:
        return value
    kept = (name for name in value if not CONNECTION_SETTING.search(name))
    return {name: without_connection_settings(value[name]) for name in kept}


def read_tools(tools: Any) -> list[Json]:
    """Return the `name`, `description` and `parameters` of each tool, from any provider's form.

    One that the provider runs has its settings as `parameters`.
    """
    return list(_tools(tools))


def _tools(tools: Any) -> Iterator[Json]:
    for tool in tools if isinstance(tools, list) else ():
        if not isinstance(tool, dict) or "cachePoint" in tool:
            continue
        if declared := tool.get("function_declarations") or tool.get("functionDeclarations"):
            yield from _tools(declared)
            continue
        inner = tool.get("function") or tool.get("toolSpec")
        tool = inner if isinstance(inner, dict) else tool
        name = tool.get("name") or tool.get("type") or next(iter(tool), "")
        given = (tool[key] for key in (*_SCHEMAS, *_SCHEMAS_OF_GEMINI) if tool.get(key) is not None)
        if (schema := next(given, None)) is None:
            rest = {key: item for key, item in tool.items() if key not in ("name", "description")}
            schema = without_connection_settings(rest)
        elif isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock's wrapping.
            schema = schema["json"]
        yield {
            "name": str(name),
            "description": tool.get("description") or "",
            "parameters": schema,
        }
