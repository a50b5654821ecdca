"""An app whose one node adds a line to a ledger, for the tests of each front end's offer."""

ACTING = """\
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    n: int

def pay(state):
    with open({ledger!r}, "a") as ledger:
        ledger.write("paid ")
    return {{"n": 2}}

builder = StateGraph(State).add_node(pay).add_edge(START, "pay")
"""
