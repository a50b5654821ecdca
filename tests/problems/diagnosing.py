"""Running a graph into a database, and asking what went wrong."""

from contextlib import suppress

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from inspector.analysis.problems import KINDS, database_problems, thread_problems
from inspector.history import History
from inspector.sources import open_database
from tests.analysis.small_graphs import CONFIG, compiled


def problems_in(target, thread="t"):
    with open_database(str(target)) as db:
        found = list(thread_problems(History(db, thread)))
        # The sweep of a database reads its rows in another way, which must lose nothing.
        swept = [problem for problems, _ in database_problems(db) for problem in problems]
    assert [problem for problem in swept if problem.thread == thread] == found
    assert set(kinds(found)) <= set(KINDS), "a diagnosis reports a kind that it does not declare"
    return found


def run(path, builder, *inputs, durability="sync", limit=12, **options):
    """Each input in turn. What they raise is for the inspector to find."""
    with compiled(path, builder, **options) as graph:
        for given in inputs or [{"count": 0}]:
            with suppress(Exception):
                graph.invoke(given, CONFIG | {"recursion_limit": limit}, durability=durability)
    return path


def kinds(found):
    return [problem.kind for problem in found]


def graded(found):
    return [(problem.kind, problem.severity) for problem in found]


def asks(id, city="Oslo", tool="weather"):
    return AIMessage("", tool_calls=[{"name": tool, "args": {"city": city}, "id": id}])


def result(id, text="sleet", **fields):
    return ToolMessage(text, tool_call_id=id, **fields)


def user():
    return HumanMessage("well?")
