"""Values as expected.json holds them."""

import dataclasses
import datetime as dt
import decimal
import enum
import math
import pathlib
import uuid
from collections import deque

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage
from pydantic import BaseModel


def contains(*parts):
    return {"$contains": [str(p) for p in parts]}


def leaves(value):
    """The scalars inside `value`, for a $contains list."""
    if isinstance(value, dict):
        return leaves(list(value.items()))
    if isinstance(value, (list, tuple, set, frozenset, deque)):
        return [leaf for item in value for leaf in leaves(item)]
    if isinstance(value, bool) or value is None:
        return []
    rendered = plain(value)
    return rendered["$contains"] if isinstance(rendered, dict) else [str(value)]


def plain(value):
    """A value that LangGraph returned, in the form described in README.md."""
    if isinstance(value, enum.Enum):
        return contains(value.value)
    if isinstance(value, float) and not math.isfinite(value):
        return contains("NaN" if math.isnan(value) else "Inf")
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, BaseMessage):
        message = {"type": value.type, "content": plain(value.content), "id": value.id}
        if calls := getattr(value, "tool_calls", None):
            message["tool_calls"] = [
                {k: plain(c[k]) for k in ("name", "args", "id")} for c in calls
            ]
        return message
    if isinstance(value, Document):  # which of its fields are stored differs by release
        return contains(value.page_content, *leaves(value.metadata))
    if isinstance(value, BaseModel):
        return {name: plain(getattr(value, name)) for name in type(value).model_fields}
    if dataclasses.is_dataclass(value):
        return {f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, dict):
        if all(isinstance(k, str) for k in value):
            return {k: plain(v) for k, v in value.items()}
        return contains(*leaves(value))
    if isinstance(value, (set, frozenset)):
        return contains(*sorted(leaves(value)))
    if isinstance(value, deque) or hasattr(value, "_asdict"):
        return contains(*leaves(value))
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dt.datetime):
        return contains(value.strftime("%Y-%m-%d"), value.strftime("%H:%M:%S"))
    if isinstance(value, dt.date):
        return contains(value.year, value.month, value.day)
    if isinstance(value, dt.timedelta):
        return contains(value.days)
    if isinstance(value, uuid.UUID):  # with or without dashes
        return contains(*str(value).split("-"))
    if isinstance(value, decimal.Decimal):
        return contains(value)
    if isinstance(value, pathlib.PurePath):
        return contains(*value.parts)
    if isinstance(value, (bytes, bytearray)):  # hex, base64 and text are all faithful
        return contains()
    if type(value).__name__ == "ndarray":
        return contains(*value.flatten().tolist())
    return contains(*leaves(list(vars(value).values())))
