"""The first message of every worker, in which it says what it is and what it can do."""

from collections.abc import Mapping
from typing import NamedTuple

from .abilities import Ability

PROTOCOL_VERSION = 1


class Hello(NamedTuple):
    protocol: int
    language: str
    """Its name as users write it, such as `Python`."""
    libraries: Mapping[str, str]
    """The versions of its runtime and of LangGraph's packages, by name."""
    takes: frozenset[Ability]
    """What it can do. The parent refuses the rest by name."""
