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

OF_NODE_WORKER = ALL_ABILITIES - {"pdb", "lines", "awaited", "written_tests"}
"""Its handshake takes these from `schema.json`, so they are known before it has started."""

IN_WORDS: dict[Ability, str] = {
    "edits": "edit the state",
    "rerouting": "route again after an edit",
    "model_changes": "change a model's prompt, parameters or replies",
    "recorded_replies": "answer model calls from the recording",
    "reuse": "reuse a node's recorded writes",
    "one_task": "run one task by itself",
    "pdb": "stop in Python's debugger",
    "lines": "step through a node line by line",
    "in_memory": "run without storing anything",
    "names": "give a thread the name that you choose",
    "in_place": "change a thread that is no fork",
    "subgraph_start": "start inside a subgraph",
    "awaited": "choose between invoke and ainvoke",
    "written_tests": "write a test",
    "held_calls": "send edited copies of a model's request",
}
