"""What a runner or a worker may be able to do, beyond running a thread on."""

from typing import Literal, get_args

Ability = Literal[
    "edits",
    "rerouting",
    "model_changes",
    "recorded_replies",
    "reuse",
    "one_task",
    "pdb",
    "lines",
    "in_memory",
    "names",
    "in_place",
    "subgraph_start",
    "awaited",
    "written_tests",
    "held_calls",
]

ALL_ABILITIES: frozenset[Ability] = frozenset(get_args(Ability))
