"""Paths into values."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.errors import Refusal
from inspector.values import MISSING, format_path, lookup, parse_path


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.text() | st.integers(-(10**9), 10**9), min_size=1).map(tuple))
def test_a_printed_path_can_be_typed_back(path):
    assert parse_path(format_path(path)) == path


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("order.items[0].qty", 2),
        ("order.items[-1].qty", 5),
        ('scores["a b"]', 1),
        ("scores['a b']", 1),
        ("scores[404]", "by number"),
        ("scores.404", "by number"),
        ("scores.null", "by None"),
        ("order.items[2]", MISSING),
        ("order.items.qty", MISSING),
        ("order.items[0].qty.more", MISSING),
    ],
)
def test_lookup(text, found):
    state = {
        "order": {"items": [{"qty": 2}, {"qty": 5}]},
        "scores": {"a b": 1, 404: "by number", None: "by None"},
    }
    assert lookup(state, parse_path(text)) == found


@pytest.mark.parametrize("text", ["", ".a", "a.", "a..b", "a[", "a[x]", "a[0]b", 'a["\\x"]'])
def test_what_is_no_path_is_refused(text):
    with pytest.raises(Refusal, match="is not a path"):
        parse_path(text)
