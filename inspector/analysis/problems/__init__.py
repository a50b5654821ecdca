"""What went wrong in a thread, told from the database alone."""

from inspector.analysis.problems.model import KINDS, MARKS, Problem, problem_document
from inspector.analysis.problems.scan import database_problems, thread_problems

__all__ = [
    "KINDS",
    "MARKS",
    "Problem",
    "database_problems",
    "problem_document",
    "thread_problems",
]
