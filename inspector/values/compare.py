"""Whether two values are the same."""

from inspector.values.decode import opened
from inspector.values.model import MAX_DEPTH, Obj, Packed, Value


def same(a: Value, b: Value, depth: int = 0) -> bool:
    """Like `==`, but NaN is itself, True is not 1, and an object's class counts."""
    if a is b or (type(a) is Packed and a == b):
        return True
    if depth > MAX_DEPTH:
        return False
    a, b = opened(a), opened(b)
    if isinstance(a, dict):
        if not isinstance(b, dict) or a.keys() != b.keys():
            return False
        if isinstance(a, Obj) and isinstance(b, Obj) and a.type != b.type:
            return False
        return all(same(item, b[key], depth + 1) for key, item in a.items())
    if isinstance(a, list):
        if not isinstance(b, list) or len(a) != len(b):
            return False
        return all(same(x, y, depth + 1) for x, y in zip(a, b, strict=True))
    if isinstance(a, bool) != isinstance(b, bool):
        return False
    return bool(a == b or (a != a and b != b))
