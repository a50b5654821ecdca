"""What went wrong in a thread, told from the database alone."""

from inspector.analysis.problems.groups import Groups, ProblemGroup, group_document
from inspector.analysis.problems.model import MARKS, Problem, problem_document
from inspector.analysis.problems.scan import (
    KINDS,
    database_problems,
    thread_problems,
    worst_problems,
)

__all__ = [
    "KINDS",
    "MARKS",
    "Groups",
    "Problem",
    "ProblemGroup",
    "database_problems",
    "group_document",
    "problem_document",
    "thread_problems",
    "worst_problems",
]
