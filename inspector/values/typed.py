"""Values as a user types them: JSON, a looser form for dialogs and consoles, and `PATH=VALUE`."""

import ast
import json
import re
from typing import Any, NoReturn

from inspector.errors import Refusal
from inspector.values.model import MISSING, Value
from inspector.values.text import preview

# The first `=` that is not inside a quoted key.
_ASSIGNMENT = re.compile(
    r"""((?:\[\s*"(?:[^"\\]|\\.)*"\s*\]|\['[^']*'\]|[^=])*+)=(.*)""", re.DOTALL
)
_ONE_LINE = 60


def strict_json(text: str) -> Any:
    """Parse JSON. `NaN` and `Infinity` raise ValueError like any other word."""

    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is no number")

    return json.loads(text, parse_constant=refuse)


def read_json(text: str) -> Any:
    """Parse JSON, or refuse and say what is wrong with it."""
    try:
        return strict_json(text)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"That is not JSON ({error}).", "Put text in double quotes.") from None


def read_typed(text: str, instead_of: Value = MISSING) -> Any:
    """Parse JSON, or a literal as Python writes it.

    Bare words are text, unless they would replace a value of another kind: a slip in a number or
    a list must not turn it into text.
    """
    text = text.strip()
    for read in (strict_json, lambda t: strict_json(json.dumps(ast.literal_eval(t)))):
        try:
            value = read(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        # To Python, `1,5` is a pair.
        if not isinstance(value, list) or text.startswith(("[", "(")):
            return value
    if text.endswith("…") and text.startswith(("{", "[", '"')):
        raise Refusal("That is only the start of the value.", "Type all of it, or set a part.")
    if text.startswith(("{", "[", '"')):
        return read_json(text)
    if not (instead_of is MISSING or instead_of is None or isinstance(instead_of, str)):
        raise Refusal(f"{preview(text, 40)} is not JSON.", "Put text in double quotes.")
    return text


def split_assignment(text: str, form: str) -> tuple[str, str]:
    """Split `PATH=VALUE` into its two texts. `form` shows how to write it, for the refusal."""
    if not (match := _ASSIGNMENT.fullmatch(text)):
        raise Refusal(f"{text!r} has no `=`.", f"Write {form}.")
    return match[1].strip(), match[2]


def editable(value: Any) -> str:
    """Return JSON to offer for editing: on one line if it is short, and else indented."""
    short = json.dumps(value, ensure_ascii=False)
    return short if len(short) <= _ONE_LINE else json.dumps(value, ensure_ascii=False, indent=2)
