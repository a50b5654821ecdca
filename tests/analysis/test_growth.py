"""Cost follows what is stored. It is counted in function calls, which no other process disturbs."""

import sys

import pytest

from tests.analysis import shapes
from tests.support.commands import run_command

SMALL, LARGE = 10, 40
COMMANDS = [
    ("threads",),
    ("history", "t"),
    ("diff", "t", "--from=0"),
    ("blame", "t", "value"),
    ("eval", "t", "not value"),
    ("search", "no-such-text"),
    ("problems",),
    ("stats",),
]


def calls_of(command, path, *words):
    made = 0

    def count(frame, event, _):
        nonlocal made
        made += event == "call"

    sys.setprofile(count)
    try:
        outcome = run_command(command, path, *words)
    finally:
        sys.setprofile(None)
    assert outcome.status in (0, 1), outcome.stderr
    return made


@pytest.mark.parametrize(
    "shape",
    [
        shapes.steps,
        shapes.forks,
        shapes.forks_of_forks,
        shapes.branches,
        shapes.appends,
        shapes.turns,
        shapes.subgraph_calls,
        shapes.fan_out,
        shapes.mishaps,
    ],
)
def test_four_times_as_much_costs_about_four_times_as_much(shape, tmp_path):
    small, large = tmp_path / "small.db", tmp_path / "large.db"
    shape(small, SMALL)
    shape(large, LARGE)
    growth = {}
    for command, *words in COMMANDS:
        run_command(command, small, *words)  # Imports are not counted.
        growth[command] = calls_of(command, large, *words) / calls_of(command, small, *words)
    assert {command: times for command, times in growth.items() if times > 5} == {}
